// Package aws turns a spec into the tasks of the aws provider, or of the eks one.
package aws

import (
	"path"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/aws"
)

// Options are what a model needs beyond the spec.
type Options struct {
	// Client is nil for an offline plan, in which nothing exists and nothing is looked up.
	Client *aws.Client
	// Store is where machines find the store. Offline it may be nil.
	Store *store.Address
	nodes.Host
	// CloudOnly leaves out what is inside the cluster.
	CloudOnly bool
}

// A builder makes a cluster whose control plane is kubeadm's.
type builder struct {
	*site
	spec        *models.AWS
	initialised engine.Value[bool]

	firewall
	balancers
	identities
	keyPair engine.Value[engine.ID[aws.KeyPair]]
	images  engine.Value[map[string]aws.Image]
	archs   map[string]engine.Value[[]string] // by group
	assets  nodes.Assets
}

// Empty returns the model in which nothing is wanted, whose plan destroys the cluster.
func Empty(cluster *models.Cluster, client *aws.Client) models.Model {
	return newSite(cluster, Options{Client: client}).Model
}

// Build returns the model of a spec whose provider is aws or eks.
func Build(cluster *models.Cluster, options Options) (models.Model, error) {
	if cluster.Spec.Provider.EKS != nil {
		return buildEKS(newSite(cluster, options))
	}
	b := &builder{site: newSite(cluster, options), spec: cluster.Spec.Provider.AWS}
	b.AddKeysets(b.lookUpProgress())
	b.addNetwork()
	b.addFirewall()
	b.addBalancers()
	b.addKeyPair()
	b.addImages()
	b.addAssets()
	if err := b.addIdentities(); err != nil {
		return models.Model{}, err
	}
	record := tasks.Cluster{Provider: "aws", Issuer: b.issuer}
	if address := options.Store; address != nil {
		record.Store = "s3://" + path.Join(address.Bucket, address.Prefix)
	}
	groups, err := b.addGroups(b.AddRecord(record))
	if err != nil {
		return models.Model{}, err
	}
	// Only the contents of the cluster take this client from here on.
	b.client = nodes.AfterRestore(b.rollouts, b.client)
	err = b.addContents(groups)
	return b.Model, err
}

// lookUpProgress finds how far the cluster has come, and returns whether any machine may have its keys.
func (b *builder) lookUpProgress() engine.Value[bool] {
	b.initialised = engine.Lookup(b.Builder.Store, "initialisation", rollout.Initialised)
	b.addRollouts()
	return engine.Map2(b.initialised, b.scaling, func(initialised bool, groups []scalingGroup) (bool, error) {
		return initialised || slices.ContainsFunc(groups, func(g scalingGroup) bool { return g.Spec.Role != nodeconfig.Bastion }), nil
	})
}

const awsPath = "spec.provider.aws"
