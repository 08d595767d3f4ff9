package ec2node

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"

	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/environment"
)

// Registries returns the images that RegistryLogin has logins for, as patterns that the kubelet matches.
func (*Instance) Registries() []string {
	return []string{"*.dkr.ecr.*.amazonaws.com", "*.dkr.ecr.*.amazonaws.com.cn"}
}

// registryHost matches a host of ECR, and captures its region.
var registryHost = regexp.MustCompile(`^\d{12}\.dkr\.ecr\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?$`)

// RegistryLogin returns a login for an image in ECR.
func (Cloud) RegistryLogin(ctx context.Context, image string) (user, password string, err error) {
	host, _, _ := strings.Cut(image, "/")
	match := registryHost.FindStringSubmatch(host)
	if match == nil {
		return "", "", fmt.Errorf("%s is not in ECR", image)
	}
	config, err := awsapi.Load(ctx, environment.Variables{}, match[1])
	if err != nil {
		return "", "", err
	}
	answer, err := ecr.NewFromConfig(config).GetAuthorizationToken(ctx, nil)
	if err != nil {
		return "", "", err
	}
	if len(answer.AuthorizationData) == 0 {
		return "", "", errors.New("ECR gave no login")
	}
	login, err := base64.StdEncoding.DecodeString(aws.ToString(answer.AuthorizationData[0].AuthorizationToken))
	if err != nil {
		return "", "", err
	}
	user, password, _ = strings.Cut(string(login), ":")
	return user, password, nil
}
