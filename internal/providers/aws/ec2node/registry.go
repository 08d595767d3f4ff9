package ec2node

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	providerv1 "k8s.io/kubelet/pkg/apis/credentialprovider/v1"

	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/environment"
)

// Registries are the images that AnswerKubelet has logins for, as the kubelet matches them.
var Registries = []string{"*.dkr.ecr.*.amazonaws.com", "*.dkr.ecr.*.amazonaws.com.cn"}

var registryHost = regexp.MustCompile(`^\d{12}\.dkr\.ecr\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?$`)

// AnswerKubelet is its credential provider for ECR.
func AnswerKubelet(ctx context.Context, in io.Reader, out io.Writer) error {
	var request providerv1.CredentialProviderRequest
	if err := json.NewDecoder(in).Decode(&request); err != nil {
		return fmt.Errorf("reading the kubelet's request: %w", err)
	}
	host, _, _ := strings.Cut(request.Image, "/")
	match := registryHost.FindStringSubmatch(host)
	if match == nil {
		return fmt.Errorf("%s is not in ECR", request.Image)
	}
	config, err := awsapi.Load(ctx, environment.Variables{}, match[1])
	if err != nil {
		return err
	}
	answer, err := ecr.NewFromConfig(config).GetAuthorizationToken(ctx, nil)
	if err != nil {
		return err
	} else if len(answer.AuthorizationData) == 0 {
		return errors.New("ECR gave no login")
	}
	login, err := base64.StdEncoding.DecodeString(aws.ToString(answer.AuthorizationData[0].AuthorizationToken))
	if err != nil {
		return err
	}
	user, password, _ := strings.Cut(string(login), ":")
	return json.NewEncoder(out).Encode(providerv1.CredentialProviderResponse{
		TypeMeta:     metav1.TypeMeta{APIVersion: request.APIVersion, Kind: "CredentialProviderResponse"},
		CacheKeyType: providerv1.RegistryPluginCacheKeyType, Auth: map[string]providerv1.AuthConfig{host: {Username: user, Password: password}},
	})
}
