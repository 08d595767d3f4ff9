package eks

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/eks/eksboot"
	"github.com/planner/planner/tasks/aws"
)

// ErrNoControlPlane marks a cluster that EKS does not serve.
var ErrNoControlPlane = errors.New("EKS has no working cluster of this name; `planner apply` makes it")

// A ControlPlane is what EKS chooses for a cluster as it makes it.
type ControlPlane struct {
	eksboot.Cluster
	Issuer        string
	SecurityGroup engine.ID[aws.SecurityGroup]
}

// FindControlPlane returns the cluster's.
func FindControlPlane(ctx context.Context, c *aws.Client) (ControlPlane, error) {
	found, err := describeEKS(ctx, c)
	if found == nil || !isServing(found) {
		return ControlPlane{}, cmp.Or(err, ErrNoControlPlane)
	}
	return ControlPlane{
		Cluster: eksboot.Cluster{
			Name: c.Cluster, Endpoint: sdk.ToString(found.Endpoint), CA: sdk.ToString(awsapi.OrZero(found.CertificateAuthority).Data),
			Services: awsapi.Prefix(awsapi.OrZero(found.KubernetesNetworkConfig).ServiceIpv4Cidr),
		},
		Issuer: sdk.ToString(awsapi.OrZero(awsapi.OrZero(found.Identity).Oidc).Issuer), SecurityGroup: awsapi.IDOf[aws.SecurityGroup](awsapi.OrZero(found.ResourcesVpcConfig).ClusterSecurityGroupId),
	}, nil
}

// Service is the value of aws.Client.EKS for a cluster on EKS.
type Service struct{}

// APIConfig implements aws.ManagedControlPlane.
func (Service) APIConfig(ctx context.Context, c *aws.Client) (*rest.Config, error) {
	plane, err := FindControlPlane(ctx, c)
	if err != nil {
		return nil, err
	}
	ca, err := base64.StdEncoding.DecodeString(plane.CA)
	return kubeapi.ConfigWithTokens(plane.Endpoint, ca, Login{c.Config, c.Cluster}), err
}

// An Login makes tokens for one cluster. Each is a signed request to STS, which the API server sends on to learn who signed it.
type Login struct {
	Config  sdk.Config
	Cluster string
}

// tokenLife leaves a margin within the 15 minutes that EKS takes one for.
const tokenLife = 10 * time.Minute

// Token implements oauth2.TokenSource.
func (l Login) Token() (*oauth2.Token, error) {
	ctx, expiry := context.Background(), time.Now().Add(tokenLife)
	signed, err := sts.NewPresignClient(sts.NewFromConfig(l.Config)).PresignGetCallerIdentity(ctx, nil, sts.WithPresignClientFromClientOptions(
		sts.WithAPIOptions(smithyhttp.SetHeaderValue("X-K8s-Aws-Id", l.Cluster), smithyhttp.SetHeaderValue("X-Amz-Expires", "60"))))
	if err != nil {
		return nil, err
	}
	if credentials, err := l.Config.Credentials.Retrieve(ctx); err == nil && credentials.CanExpire && credentials.Expires.Before(expiry) {
		expiry = credentials.Expires
	}
	return &oauth2.Token{AccessToken: "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed.URL)), Expiry: expiry}, nil
}

// CheckOwner refuses a cluster of the same name that planner did not make.
func (Service) CheckOwner(ctx context.Context, c *aws.Client) error {
	found, err := describeEKS(ctx, c)
	switch {
	case found == nil:
		return err
	case found.Tags[awsapi.ClusterTag] == c.Cluster: // whether it is this store's is judged later
		return nil
	case found.Tags["alpha.eksctl.io/cluster-name"] == "" && found.Tags["eksctl.cluster.k8s.io/v1alpha1/cluster-name"] == "":
		return fmt.Errorf("EKS has a cluster named %s in %s that planner did not make, and planner does not take one over; nothing was changed. Choose another name", c.Cluster, c.Region)
	}
	return fmt.Errorf(`eksctl runs a cluster named %s in %s, and planner does not take one over; nothing was changed. To move, run the two side by side:
1. planner import -f EKSCTL-FILE --name NEW-NAME >cluster.yaml
2. planner apply
3. move the workloads and their data, and then run eksctl delete cluster`, c.Cluster, c.Region)
}
