package cluster

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/savedplan"
	"github.com/planner/planner/models"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/tasks/kube"
)

// Save returns the plan as a file that OpenSaved can apply later, from any folder. It holds no secret.
func (p *Plan) Save(ctx context.Context) (savedplan.File, error) {
	saved := savedplan.File{Changes: p.Plan.Changes, Deferred: p.Plan.Deferred}
	if p.run.Offline {
		return saved, errors.New("an offline plan has not looked at the cluster, so it cannot be saved")
	}
	err := cloud.Approval{Plan: p.Plan, Destructive: true}.Check()
	if err != nil {
		return saved, err
	}
	if saved.Input, err = p.run.savedInput(); err != nil {
		return saved, err
	}
	saved.Seals, err = savedplan.Seal(ctx, p.Plan, p.sealKeys())
	return saved, err
}

func (r *run) savedInput() (savedplan.Input, error) {
	input := savedplan.Input{
		Store:             cmp.Or(r.location.Store, r.Store),
		Assets:            r.Assets,
		Nodeup:            r.Nodeup,
		Upgrade:           r.Upgrade,
		IgnoreUnsupported: r.IgnoreUnsupported,
		CloudOnly:         r.CloudOnly,
		Only:              r.Rollout.Only,
		NoRollout:         r.Rollout.NoRollout,
		Replace:           r.Rollout.Replace,
		ForceDrain:        r.Rollout.ForceDrain,
		Revision:          savedplan.Revision,
		Server:            r.location.Server,
		Digest:            r.Spec.Digest,
	}
	sources, err := r.Spec.WithoutSecrets(r.cluster.sources)
	if err != nil {
		return input, err
	}
	errs := []error{makeAbsolute(&input.Assets), makeAbsolute(&input.Nodeup)}
	for _, source := range sources {
		errs = append(errs, makeAbsolute(&source.Dir))
		input.Sources = append(input.Sources, savedplan.Source(source))
	}
	return input, errors.Join(errs...)
}

func makeAbsolute(path *string) (err error) {
	if *path != "" {
		*path, err = filepath.Abs(*path)
	}
	return err
}

func (p *Plan) sealKeys() savedplan.Keys {
	keys := savedplan.Keys{Given: p.run.Environment.Get(savedplan.KeyVariable), FS: p.run.FS}
	if client, known := engine.ClientOf(p.result, kube.Object{}); known {
		keys.Cluster = client.Objects
	}
	return keys
}

// A Saved is a saved plan, with the cluster that its own input describes.
type Saved struct {
	Cluster *Cluster
	file    savedplan.File
}

// OpenSaved opens the input of a saved plan. What decides a plan comes from the file.
// options may still move the store, the assets and nodeup, and force the drains.
func OpenSaved(file savedplan.File, options Options) (*Saved, error) {
	input := file.Input
	if len(input.Sources) == 0 {
		return nil, errors.New("the saved plan holds no input")
	}
	sources := make([]models.Source, len(input.Sources))
	for i, source := range input.Sources {
		sources[i] = models.Source(source)
	}
	if err := models.RereadSources(options.FS, sources); err != nil {
		return nil, err
	}

	options.Store = cmp.Or(options.Store, input.Store)
	options.Assets = cmp.Or(options.Assets, input.Assets)
	options.Nodeup = cmp.Or(options.Nodeup, input.Nodeup)
	options.Upgrade = input.Upgrade
	options.IgnoreUnsupported = input.IgnoreUnsupported
	options.CloudOnly = input.CloudOnly
	options.Server = input.Server
	options.Rollout = rollout.RunOptions{
		Only:       input.Only,
		NoRollout:  input.NoRollout,
		Replace:    input.Replace,
		ForceDrain: input.ForceDrain || options.Rollout.ForceDrain,
	}
	c, err := Open(sources, options)
	if err != nil {
		return nil, err
	}
	// A plan shows no value that depends on an unknown one, so its changes alone would not tell.
	if c.Spec.Digest != input.Digest {
		return nil, errors.New("the saved plan is stale: a spec that it extends, or a values file, has changed; make a new plan")
	}
	c.Spec.OldSavedPlan = input.Revision == 0
	return &Saved{Cluster: c, file: file}, nil
}

// Verify fails unless a fresh plan of the saved input is the same as the saved one, down to its secrets.
func (s *Saved) Verify(ctx context.Context, fresh *Plan) error {
	if err := s.file.Verify(fresh.Plan); err != nil {
		return err
	}
	return s.file.Seals.Verify(ctx, fresh.Plan, fresh.sealKeys())
}

// Apply makes exactly the saved changes, or none if the plan has gone stale. It never goes on to a second plan.
func (s *Saved) Apply(ctx context.Context, approval Approval) error {
	r := s.Cluster.newRun()
	if err := r.connect(ctx); err != nil {
		return err
	}
	return r.locked(ctx, Applying, func() error {
		if err := r.backend.CheckClaim(ctx); err != nil {
			return err
		}
		fresh, err := r.plan(ctx)
		if err != nil {
			return err
		}
		if err := s.Verify(ctx, fresh); err != nil {
			return err
		}
		return r.applyPlan(ctx, fresh, approval, nil)
	})
}
