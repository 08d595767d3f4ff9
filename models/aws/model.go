// Package aws turns a spec into the tasks of the aws provider. Its [Base] builds what the eks provider has too.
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
	// Boundary is the ARN of the permissions boundary of roles for which the spec names none. It may be empty.
	Boundary string
	nodes.Host
	// CloudOnly leaves out what is inside the cluster.
	CloudOnly bool
	// Occupied is zero offline.
	Occupied aws.OccupiedZones
}

// A builder makes a cluster whose control plane is kubeadm's.
type builder struct {
	*Base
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
	return NewBase(cluster, Options{Client: client}).Model
}

// Build returns the model of a spec whose provider is aws.
func Build(cluster *models.Cluster, options Options) (models.Model, error) {
	b := &builder{Base: NewBase(cluster, options), spec: cluster.Spec.Provider.AWS}
	b.initialised = engine.Lookup(b.Builder.Store, "initialisation", rollout.Initialised)
	b.FindScalingGroups()
	b.AddKeysets(engine.Map2(b.initialised, b.scaling, keysetsInUse))
	// The join service is part of the control planes' nodeup, which only an upgrade moves.
	cluster.SafeDefault("limiting each worker's join token to its own node's certificate")
	b.AddNetwork(NetworkOptions{WarnOfUntagged: true})
	b.addFirewall()
	b.addBalancers()
	b.keyPair = b.AddKeyPair("ssh", b.Path+".ssh", b.spec.SSH.KeyName, b.spec.SSH.PublicKey)
	b.addImages()
	b.addAssets()
	if err := b.addIdentities(); err != nil {
		return models.Model{}, err
	}
	b.checkControllersMoved()
	groups, err := b.addGroups(b.addRecord())
	if err != nil {
		return models.Model{}, err
	}
	err = b.addContents(groups)
	return b.Model, err
}

// keysetsInUse reports whether any machine may have the cluster's keys.
func keysetsInUse(initialised bool, groups []foundGroup) (bool, error) {
	return initialised || slices.ContainsFunc(groups, func(g foundGroup) bool { return g.Spec.Role != nodeconfig.Bastion }), nil
}

func (b *builder) addRecord() engine.Task {
	record := tasks.Cluster{Provider: "aws", Issuer: b.issuer}
	if address := b.Options.Store; address != nil {
		record.Store = "s3://" + path.Join(address.Bucket, address.Prefix)
	}
	return b.AddRecord(record, engine.Origins{"issuer": engine.At(b.Path + ".issuer.bucket")})
}
