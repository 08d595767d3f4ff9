package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/tasks/aws"
)

// A SecurityGroupID is the ID of a security group that planner makes, or of one that exists.
type SecurityGroupID = engine.Value[engine.ID[aws.SecurityGroup]]

// SSHPort is the port that machines take logins on.
const SSHPort = 22

// TCP returns the range of one TCP port.
func TCP(port int32) aws.Ports { return aws.Ports{Protocol: "tcp", From: port, To: port} }

// NodePorts returns the range of ports that the API server gives to Services.
func (b *Base) NodePorts(protocol string) aws.Ports {
	first, last, _ := strings.Cut(b.Cluster.Spec.Kubernetes.APIServer.Args["service-node-port-range"], "-")
	from, _ := strconv.ParseInt(first, 10, 32) // The API server checks its own flags.
	to, _ := strconv.ParseInt(last, 10, 32)
	return aws.Ports{Protocol: protocol, From: cmp.Or(int32(from), 30000), To: cmp.Or(int32(to), 32767)}
}

// CheckSecurityGroups fails the plan unless each security group that the spec names is in the cluster's VPC.
// It takes the provider's lists of them, by their paths, and finds the node groups' lists itself.
func (b *Base) CheckSecurityGroups(lists map[string][]string) {
	paths := map[string]string{} // by ID
	for _, path := range slices.Sorted(maps.Keys(lists)) {
		for _, id := range lists[path] {
			paths[id] = path
		}
	}
	for path, group := range b.Groups {
		for _, id := range group.SecurityGroups {
			paths[id] = path + ".securityGroups"
		}
		if group.SecurityGroup != "" {
			paths[group.SecurityGroup] = path + ".securityGroupOverride"
		}
	}
	b.Check("security groups", func(ctx context.Context, c *aws.Client) error { return b.checkInVPC(ctx, c, paths) })
}

func (b *Base) checkInVPC(ctx context.Context, c *aws.Client, paths map[string]string) error {
	if len(paths) == 0 {
		return nil
	}
	ids := slices.Sorted(maps.Keys(paths))
	vpcs, err := aws.FindSecurityGroups(ctx, c, ids)
	if err != nil {
		return err
	}
	vpc, err := b.currentVPC(ctx, c)
	if err != nil {
		return err
	}
	var errs []error
	for _, id := range ids {
		switch {
		case vpcs[id] == "":
			errs = append(errs, b.Cluster.ErrorAt(paths[id], fmt.Errorf("there is no security group %s in %s", id, c.Region)))
		case vpcs[id] != vpc:
			errs = append(errs, b.Cluster.ErrorAt(paths[id], fmt.Errorf("%s is in %s, which is not the cluster's VPC", id, vpcs[id])))
		}
	}
	return errors.Join(errs...)
}

// currentVPC returns the ID of the cluster's VPC, or "" if planner has yet to make it.
func (b *Base) currentVPC(ctx context.Context, c *aws.Client) (string, error) {
	vpc, err := b.findVPC(ctx, c)
	if err != nil || vpc != "" {
		return vpc, err
	}
	own, err := aws.VPC{}.List(ctx, c)
	if err != nil || len(own) == 0 {
		return "", err
	}
	return string(own[0].ID), nil
}
