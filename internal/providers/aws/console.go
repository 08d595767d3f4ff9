package aws

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Console implements cluster.ConsoleReader.
func (a *Account) Console(ctx context.Context, machine string) (string, error) {
	instances, err := a.Client.Machines(ctx)
	if err != nil {
		return "", err
	}
	if !slices.ContainsFunc(instances, func(i types.Instance) bool { return *i.InstanceId == machine }) {
		return "", fmt.Errorf("the cluster %s has no machine %q; `planner status` lists their IDs", a.Client.Cluster, machine)
	}
	output, err := a.Client.Console(ctx, machine)
	if err == nil && output == "" {
		return "", fmt.Errorf("EC2 has no console output of %s yet; that can take some minutes after a launch", machine)
	}
	return output, err
}
