package eks

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"sync"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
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

// FindControlPlane looks up the cluster's control plane. The error is ErrNoControlPlane if EKS serves none.
func FindControlPlane(ctx context.Context, c *aws.Client) (ControlPlane, error) {
	found, err := findCluster(ctx, c)
	if err != nil {
		return ControlPlane{}, err
	}
	if !isServing(found) {
		return ControlPlane{}, ErrNoControlPlane
	}
	return ControlPlane{
		Cluster: eksboot.Cluster{
			Name:     c.Cluster,
			Endpoint: sdk.ToString(found.Endpoint),
			CA:       sdk.ToString(awsapi.OrZero(found.CertificateAuthority).Data),
			Services: awsapi.Prefix(awsapi.OrZero(found.KubernetesNetworkConfig).ServiceIpv4Cidr),
		},
		Issuer:        sdk.ToString(awsapi.OrZero(awsapi.OrZero(found.Identity).Oidc).Issuer),
		SecurityGroup: awsapi.IDOf[aws.SecurityGroup](awsapi.OrZero(found.ResourcesVpcConfig).ClusterSecurityGroupId),
	}, nil
}

// Service is the value of aws.Client.EKS for a cluster on EKS.
type Service struct {
	// first, if set, keeps EKS's first description of the cluster.
	first *description
}

type description struct {
	mutex   sync.Mutex
	isRead  bool
	cluster *types.Cluster
}

// NewReadingService returns the Service of a run that only reads. It describes the cluster once, where each kind would otherwise ask.
func NewReadingService() Service { return Service{first: &description{}} }

// APIConfig implements aws.ManagedControlPlane.
func (Service) APIConfig(ctx context.Context, c *aws.Client) (*rest.Config, error) {
	plane, err := FindControlPlane(ctx, c)
	if err != nil {
		return nil, err
	}
	ca, err := base64.StdEncoding.DecodeString(plane.CA)
	if err != nil {
		return nil, err
	}
	config := kubeapi.ConfigWithTokens(plane.Endpoint, ca, Login{Config: c.Config, Cluster: c.Cluster})
	config.Dial = c.Environment.Dial()
	return config, nil
}

const otherOwnerMessage = "EKS has a cluster named %[1]s in %[2]s that %[3]s; nothing was changed. " +
	"Choose another name, or take it over:\n1. planner adopt %[1]s --region %[2]s >cluster.yaml\n2. planner adopt -f cluster.yaml"

// CheckOwner implements aws.ManagedControlPlane.
func (Service) CheckOwner(ctx context.Context, c *aws.Client) error {
	found, err := findCluster(ctx, c)
	if err != nil || found == nil {
		return err
	}
	c.Adopted = found.Tags[aws.AdoptedTag] != ""
	if found.Tags[awsapi.ClusterTag] == c.Cluster && found.Tags[awsapi.NameTag] != "" {
		// An adopted cluster may have no other object that would say early on that it is another store's.
		_, err := c.IsOwned(Cluster{}.Kind(), c.Cluster, found.Tags)
		return err
	}
	if found.Tags[awsapi.StoreTag] != "" && cmp.Or(found.Tags[awsapi.ClusterTag], c.Cluster) == c.Cluster {
		return c.LostTagsError(Cluster{}.Kind(), c.Cluster, c.Cluster, found.Tags)
	}
	switch {
	case c.Adopting:
		return nil
	case found.Tags["alpha.eksctl.io/cluster-name"] != "" || found.Tags["eksctl.cluster.k8s.io/v1alpha1/cluster-name"] != "":
		return fmt.Errorf(otherOwnerMessage, c.Cluster, c.Region, "eksctl runs")
	}
	return fmt.Errorf(otherOwnerMessage, c.Cluster, c.Region, "planner did not make")
}

// StoreID implements aws.ManagedControlPlane.
func (Service) StoreID(ctx context.Context, c *aws.Client) (string, error) {
	found, err := findCluster(ctx, c)
	return awsapi.OrZero(found).Tags[awsapi.StoreTag], err
}
