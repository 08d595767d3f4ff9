package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks/aws"
)

// firstHopLimit is what the first release gave the control planes of a cluster with no issuer. It lets every pod reach their role.
const firstHopLimit = 3

// listTimeout bounds the wait for an API server that a firewall hides.
const listTimeout = 30 * time.Second

// hopLimit returns the hop limit of a group's metadata service. With 1, only the host's own network gets an answer.
func (b *builder) hopLimit(group models.NodeGroup) int32 {
	if group.HasFirstHopLimit && b.Cluster.SafeDefault("keeping pods from the control planes' role") {
		return 1
	}
	return group.MetadataHopLimit
}

// checkControllersMoved refuses to lower the hop limit under controllers that still reach the role from the pod network.
// An apply changes them only after it has replaced the machines, and a drain may need them to move a volume or to add a node.
func (b *builder) checkControllersMoved() {
	// Only these two can lower the limit of a cluster whose controllers the first release installed.
	mayLower := b.Upgrade || b.Cluster.OldDefaults
	var closed []string
	for _, group := range b.Groups {
		if group.Role == nodeconfig.ControlPlane && b.hopLimit(group) == 1 {
			closed = append(closed, group.Name)
		}
	}
	if !mayLower || len(closed) == 0 || b.spec.Issuer != nil {
		return
	}
	var addons []string
	for _, c := range b.controllers() {
		addons = append(addons, c.addon)
	}
	if len(addons) == 0 {
		return
	}
	b.Check("the controllers' network", func(ctx context.Context, c *aws.Client) error {
		isOpen, err := servesWithOpenRole(ctx, c, closed)
		if err != nil || !isOpen {
			return err
		}
		return b.Cluster.ErrorAt(b.Path, checkOnHostNetwork(ctx, c, addons))
	})
}

// servesWithOpenRole reports whether the cluster is running, and the template of one of the groups lets pods reach its role.
func servesWithOpenRole(ctx context.Context, c *aws.Client, groups []string) (bool, error) {
	serving, err := rollout.Serving(ctx, c.Store)
	if err != nil || !serving {
		return false, err
	}
	templates, err := aws.LaunchTemplate{}.List(ctx, c)
	return slices.ContainsFunc(templates, func(t engine.Object[aws.LaunchTemplate, int64]) bool {
		return slices.Contains(groups, t.Name) && t.Spec.Metadata.HopLimit > 1
	}), err
}

func checkOnHostNetwork(ctx context.Context, c *aws.Client, addons []string) error {
	deployments, err := systemDeployments(ctx, c)
	if err != nil {
		// The cause is not wrapped, since an unreachable API server would otherwise only make the plan incomplete.
		return errors.New("the control planes' hop limit falls only once the controllers are seen on the host's network: " + err.Error())
	}
	var waiting []string
	for _, deployment := range deployments {
		addon := deployment.Annotations["meta.helm.sh/release-name"]
		if slices.Contains(addons, addon) && !deployment.Spec.Template.Spec.HostNetwork {
			waiting = append(waiting, addon)
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	return fmt.Errorf("with a hop limit of 1, the pods of %s would lose the control planes' role unless they are on the host's network; "+
		"first apply without --upgrade, --cloud-only or a lower metadataHopLimit, which moves them there",
		strings.Join(SortedSet(waiting), " and "))
}

func systemDeployments(ctx context.Context, c *aws.Client) ([]appsv1.Deployment, error) {
	config, err := c.APIConfig(ctx)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := client.AppsV1().Deployments(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}
