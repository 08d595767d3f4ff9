package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/savedplan"
	"github.com/planner/planner/models"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/tasks/kube"
)

// readSaved replaces in with the plan's input. Only where things are can be overridden.
func (a *app) readSaved(path string, in *input) (*savedplan.File[input], error) {
	if len(in.files) > 0 || in.Upgrade || in.CloudOnly || in.IgnoreUnsupported || in.NoRollout || len(in.Only)+len(in.Replace) > 0 {
		return nil, errors.New("a saved plan holds its own input, so it takes neither -f nor any flag that changes a plan")
	}
	data, err := afero.ReadFile(a.fs, path)
	if err != nil {
		return nil, err
	}
	saved, err := savedplan.Parse[input](data)
	if err == nil && len(saved.Input.Sources) == 0 {
		err = errors.New("the saved plan holds no input")
	} else if err == nil {
		err = models.RereadSources(a.fs, saved.Input.Sources)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	given := *in
	*in = saved.Input
	in.ForceDrain = in.ForceDrain || given.ForceDrain
	in.Store = cmp.Or(given.Store, in.Store)
	in.Assets = cmp.Or(given.Assets, in.Assets)
	in.Nodeup = cmp.Or(given.Nodeup, in.Nodeup)
	return &saved, nil
}

// save makes the input's paths absolute, so that the plan can be applied from any folder.
func (a *app) save(ctx context.Context, c *cluster, planned report, path string) (err error) {
	plan := planned.Plan
	if err := (cloud.Approval{Plan: plan, Destructive: true}).Check(); err != nil {
		return fmt.Errorf("%w\nThe plan was not saved", err)
	}
	in := *c.input
	if in.Sources, err = c.WithoutSecrets(in.Sources); err != nil {
		return err
	}
	paths := []*string{&in.Assets, &in.Nodeup}
	for i := range in.Sources {
		paths = append(paths, &in.Sources[i].Dir)
	}
	for _, p := range paths {
		if *p == "" {
			continue
		}
		absolute, err := filepath.Abs(*p)
		if err != nil {
			return err
		}
		*p = absolute
	}
	saved := savedplan.File[input]{Input: in, Changes: plan.Changes, Deferred: plan.Deferred}
	if saved.Seals, err = savedplan.Seal(ctx, plan, a.sealKeys(planned)); err != nil {
		return fmt.Errorf("%w\nThe plan was not saved", err)
	}
	data, err := saved.Marshal()
	if err != nil {
		return err
	}
	if err := files.WriteOutput(a.fs, path, data, 0o644); err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "Saved. `planner apply %s` makes exactly these changes.\n", path)
	if saved.Seals != nil && saved.Seals.IsForOneHost() {
		a.warn("the cluster has no Secret yet, so only this user on this host can apply the saved plan; to apply it elsewhere, set " +
			savedplan.KeyVariable + " in both places")
	}
	return nil
}

// checkSaved fails unless a fresh plan of a saved plan's input is the same, down to its secrets.
func (a *app) checkSaved(ctx context.Context, saved *savedplan.File[input], fresh report) error {
	if err := saved.Verify(fresh.Plan); err != nil {
		return err
	}
	return saved.Seals.Verify(ctx, fresh.Plan, a.sealKeys(fresh))
}

func (a *app) sealKeys(planned report) savedplan.Keys {
	keys := savedplan.Keys{Given: os.Getenv(savedplan.KeyVariable), FS: a.fs}
	if client, known := engine.ClientOf(planned.result, kube.Object{}); known {
		keys.Cluster = client.Objects
	}
	return keys
}
