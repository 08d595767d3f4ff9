// Package cluster is a cluster's lifecycle: plan, apply, destroy, rotate, snapshot and restore.
//
// It knows no terminal and no cloud, and keeps no state outside a [Cluster]. A caller gives it the providers and the
// credentials in [Options], follows it through events, and agrees to plans through an [Approval]. So one process can
// work on any number of clusters at once.
package cluster

import (
	"slices"

	"github.com/planner/planner/models"
)

// A Cluster is a spec that has been read, together with the provider that it names.
// Each method connects afresh, so a Cluster can be kept, and used from several goroutines.
type Cluster struct {
	// Spec has its defaults filled in. It must not be changed.
	Spec *models.Cluster

	sources  []models.Source
	options  Options
	provider Provider
}

// Open reads a spec and the objects beside it. It reaches no store and no cloud.
func Open(sources []models.Source, options Options) (*Cluster, error) {
	spec, err := options.Loader("").Load(sources)
	if err != nil {
		return nil, err
	}
	spec.RunOptions = options.Rollout
	if err := spec.UseEnvironment(options.Environment); err != nil {
		return nil, err
	}
	options.Environment = spec.Environment

	// The loader has refused a spec that names none of the providers.
	i := slices.IndexFunc(options.Providers, func(p Provider) bool { return p.Name() == spec.ProviderName() })
	c := &Cluster{Spec: spec, sources: sources, options: options, provider: options.Providers[i]}
	if err := c.checkRolloutOptions(); err != nil {
		return nil, err
	}
	if err := c.checkCloudOptions(); err != nil {
		return nil, err
	}
	return c, nil
}

// Name returns the name in the spec.
func (c *Cluster) Name() string { return c.Spec.Metadata.Name }

// Advice returns a sentence on what to do about an error from one of the cluster's methods, or "".
func (c *Cluster) Advice(err error) string {
	advisor, ok := c.provider.(Advisor)
	if !ok || c.options.Offline {
		return ""
	}
	return advisor.Advise(err)
}
