package cluster

import (
	"context"
	"slices"

	"github.com/planner/planner/models"
)

// applyEveryStage applies the input. While that turns the encryption of Secrets on, it goes on to each next stage, with a plan of its own.
func (r *run) applyEveryStage(ctx context.Context, approval Approval) error {
	warnings := slices.Clone(r.Spec.Warnings)
	// This ends, because the stages are few and none comes twice.
	for {
		if err := r.apply(ctx, approval, nil); err != nil {
			return err
		}
		applied := r.Spec.Encryption.Stage
		if !r.Spec.EncryptsSecrets() || applied == "" || applied == models.Encrypted {
			return nil
		}
		if err := r.findDefaults(ctx); err != nil {
			return err
		}
		// The stage stays while this run holds control planes back.
		if r.Spec.Encryption.Stage == applied {
			return nil
		}
		r.emit(NextStep("Encrypting Secrets has a next stage, " + string(r.Spec.Encryption.Stage) + ". Planning that."))
		r.Spec.Warnings = slices.Clone(warnings)
		r.Spec.RunOptions.Replace = nil
	}
}
