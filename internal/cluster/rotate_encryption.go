package cluster

import (
	"context"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/state/pki"
)

// reencrypt leaves no Secret under the encryption key that a step takes away, in the cluster or in its snapshots.
func (r *rotator) reencrypt(ctx context.Context, step pki.Rotation) (*controlplane.Reencrypter, error) {
	if step.DropsKey() {
		if err := r.rewriteSecrets(ctx); err != nil {
			return nil, err
		}
	}
	if err := r.run.collectScheduled(ctx, r.owner.Store()); err != nil {
		return nil, err
	}
	snapshots, err := controlplane.NewReencrypter(ctx, r.owner.Store())
	if err != nil {
		return nil, err
	}
	r.run.emit(NextStep("Encrypting the Secrets in the store's snapshots with the key that stays."))
	return snapshots, snapshots.Run(ctx)
}

func (r *rotator) rewriteSecrets(ctx context.Context) error {
	plane, err := r.owner.ControlPlane(ctx)
	if err != nil {
		return err
	}
	config, err := plane.Config(ctx)
	if err != nil {
		return err
	}
	api, err := kubeapi.Connect(config)
	if err != nil {
		return err
	}
	r.run.emit(NextStep("Storing every Secret again, under the key that stays."))
	return engine.Wait(ctx, "the Secrets to be stored again", time.Hour, api.RewriteSecrets)
}
