package aws

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/eks"
)

const roleAnnotation = "eks.amazonaws.com/role-arn"

// addContents puts the bootstrap add-ons between the control plane and the groups, and the other add-ons after both.
func (b *eksBuilder) addContents(groups eksGroups) error {
	cluster := *b.Cluster
	cluster.Manifests = slices.Clone(cluster.Manifests)
	options := contents.Options{
		FS: b.FS, Offline: b.Client == nil, Upgrade: b.Upgrade, Workers: groups.settled, NoClusterYet: b.beforeCreating,
		Values: map[string]engine.Value[json.RawMessage]{}, Accounts: map[objects.Key]map[string]engine.Value[string]{},
	}
	if len(groups.karpenter) > 0 {
		options.Values[models.KarpenterAddon] = b.karpenterValues(groups)
	}
	if err := errors.Join(b.addServiceAccounts(&cluster, options), b.addKarpenter(groups.karpenter, &cluster, &options)); err != nil || b.CloudOnly {
		return err
	}
	server := contents.FindServer(b.Graph, engine.NewScope(b.Graph, "aws", engine.After(b.client, b.cluster)), b.apiConfig)
	b.addSystem(server, &cluster, groups.settledByGroup())
	bootstrap, err := contents.Add(server.Scope(&cluster), &cluster, options)
	for _, dependsOn := range groups.dependsOn {
		for _, addon := range bootstrap {
			dependsOn(addon)
		}
	}
	return err
}

// apiConfig takes a login that is turned away for no way in, since the plan may make the access entry that lets it in.
func (b *eksBuilder) apiConfig(ctx context.Context) (*rest.Config, error) {
	config, err := b.Client.APIConfig(ctx)
	if errors.Is(err, eks.ErrNoControlPlane) {
		return nil, engine.ErrNotYet
	}
	if err != nil {
		return nil, err
	}
	err = kubeapi.Probe(ctx, config)
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		err = engine.Unreachable(err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; network.apiAccess and an access entry must let this run in, or else pass --cloud-only", err)
	}
	return config, nil
}

func (g eksGroups) settledByGroup() map[string][]engine.Value[struct{}] {
	settled := map[string][]engine.Value[struct{}]{}
	for i, task := range g.tasks {
		group := path.Base(string(task.(addressed).Address()))
		settled[group] = append(settled[group], g.settled[i])
	}
	return settled
}

// An addressed task is an engine.Ref of any kind.
type addressed interface{ Address() engine.Address }

// beforeCreating makes a first plan fail on a chart that cannot be fetched, before a cluster is made for it.
func (b *eksBuilder) beforeCreating(addon string, check func() error) {
	b.check("the chart of "+addon, func(ctx context.Context, c *aws.Client) error {
		_, err := eks.FindControlPlane(ctx, c)
		if errors.Is(err, eks.ErrNoControlPlane) {
			return check()
		}
		return err
	})
}

func (b *eksBuilder) addServiceAccounts(cluster *models.Cluster, options contents.Options) (err error) {
	for i, account := range b.spec.ServiceAccounts {
		at := fmt.Sprintf("%s.serviceAccounts[%d]", b.path, i)
		role := b.addServiceAccount(at, account)
		if !*account.Create {
			continue
		}
		o := &objects.Object{}
		o.SetAPIVersion("v1")
		o.SetKind("ServiceAccount")
		o.SetNamespace(account.Namespace)
		o.SetName(account.Name)
		o.SetLabels(account.Labels)
		o.SetAnnotations(account.Annotations)
		key := objects.KeyOf(o)
		if j := slices.IndexFunc(cluster.Manifests, func(m models.Manifest) bool { return objects.KeyOf(m.Object) == key }); j >= 0 {
			err = errors.Join(err, cluster.Blame(at, fmt.Errorf("this ServiceAccount is at %s too; remove that, or have planner make only its role", cluster.Manifests[j].Position)))
			continue
		}
		cluster.Manifests = append(cluster.Manifests, models.Manifest{Object: o, Position: cluster.Locate(at)})
		if options.Accounts[key] = nil; !account.PodIdentity {
			options.Accounts[key] = map[string]engine.Value[string]{roleAnnotation: role}
		}
	}
	return err
}

func (b *eksBuilder) karpenterValues(groups eksGroups) engine.Value[json.RawMessage] {
	role := b.addServiceAccount(b.path, models.EKSServiceAccount{Namespace: metav1.NamespaceSystem, Name: "karpenter", PodIdentity: true},
		b.karpenterPolicy(func(g models.NodeGroup) engine.Value[string] { return groups.roles[g.Name] }),
		engine.Known(iampolicy.Policy{"KarpenterCluster": allow("eks", "DescribeCluster", b.arn("eks", "cluster/"+b.names.Cluster))}))
	// Its two replicas keep to a node each.
	var hosts int
	for _, group := range b.groups {
		if !isKarpenter(group) {
			hosts += *group.Count
		}
	}
	// A pod gets its identity only if that is there when it starts.
	return engine.Map(role, func(string) (json.RawMessage, error) {
		return values(`{"replicas": %d, "dnsPolicy": "Default", "settings": {"clusterName": %q, "eksControlPlane": true, "interruptionQueue": %q, "featureGates": {"staticCapacity": true}}}`,
			min(max(hosts, 1), 2), b.names.Cluster, aws.QueueName(b.names, models.KarpenterAddon)), nil
	})
}
