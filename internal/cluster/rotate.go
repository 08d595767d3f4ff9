package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/tasks"
)

// A Rotation asks for one or more stages of a keyset's rotation.
type Rotation struct {
	Keyset string
	// Goal, if set, is the stage to go on to, where pki.None is the rotation's end. Otherwise one step is taken.
	Goal pki.Stage
	// Undo goes one stage back.
	Undo bool
}

// caAdvice says what to do once the cluster's CA has reached a stage.
var caAdvice = map[pki.Stage]Notice{
	pki.Trusted:  "Give every client a new kubeconfig before the next stage: an old one does not trust the new CA.",
	pki.Promoted: "Give every client a new kubeconfig before the next stage: the old CA has signed an old one.",
}

// Rotate takes a keyset's rotation on, or finishes the stage that was cut short. Each stage has a plan of its own.
func (c *Cluster) Rotate(ctx context.Context, rotation Rotation, approval Approval) error {
	if !slices.Contains(pki.Rotatable, rotation.Keyset) {
		return fmt.Errorf("planner cannot rotate a keyset %q; %s", rotation.Keyset, decode.Suggest(rotation.Keyset, pki.Rotatable...))
	}
	rotator := &rotator{Rotation: rotation, approval: approval}
	// This ends, because each step either moves towards the goal or finishes a stage, and no two in a row do the latter.
	for {
		step, err := rotator.connectAndStep(ctx, c)
		if err != nil {
			return err
		}
		rotator.report(step)
		// An undone rotation is at no stage too, but has not ended.
		reachedGoal := step.To == rotation.Goal && (step.To != pki.None || step.From == pki.Promoted)
		if rotation.Goal == "" || reachedGoal {
			return nil
		}
	}
}

// A rotator carries out a Rotation.
type rotator struct {
	Rotation
	approval Approval

	// Each stage has a run of its own, so that planner itself logs in with the keys that the last stage left.
	run   *run
	owner ControlPlaneOwner
	// resumed says that the last step only finished an earlier one.
	resumed bool
}

func (r *rotator) connectAndStep(ctx context.Context, c *Cluster) (step pki.Rotation, err error) {
	r.run, r.owner, err = connectAs[ControlPlaneOwner](ctx, c, ControlPlaneFeature)
	if err != nil {
		return step, err
	}
	if c.Spec.Spec.Kubernetes.IsK3s() && r.Keyset != pki.SSH {
		return step, errors.New("k3s keeps its CAs in its own data, where planner cannot rotate them yet")
	}
	err = r.run.locked(ctx, Rotating, func() (err error) {
		step, err = r.step(ctx)
		return err
	})
	return step, err
}

// step takes one step, and returns it once it has reached every machine.
func (r *rotator) step(ctx context.Context) (step pki.Rotation, _ error) {
	keyset, err := r.readKeyset(ctx)
	if err != nil {
		return step, err
	}
	step = pki.Rotation{Keyset: r.Keyset, From: keyset.Stage(), To: keyset.Stage()}
	at := slices.Index(pki.Stages, step.From)

	digest, err := r.run.inputDigest()
	if err != nil {
		return step, err
	}
	unfinished, err := r.unfinishedStage(ctx, digest)
	if err != nil {
		return step, err
	}
	newKeySigns, err := r.newKeySigns(ctx, keyset)
	if err != nil {
		return step, err
	}
	switch {
	case r.Undo && (step.From != pki.Trusted || !newKeySigns):
		// No machine relies on what the step takes away.
		step.To = pki.Stages[at-1]
	case unfinished != nil:
		return *unfinished, r.resume(ctx)
	case r.Undo:
		return step, fmt.Errorf("some machines still sign with the new key of %s; run this again once they have been replaced", r.Keyset)
	case r.Goal == step.From && r.Goal != pki.None:
		return step, nil
	default:
		step.To = pki.Stages[(at+1)%len(pki.Stages)]
		if err := r.checkAllReplaced(ctx); err != nil {
			return step, err
		}
	}
	return step, r.begin(ctx, tasks.BegunStage{Step: step, Input: digest})
}

// readKeyset refuses a keyset whose stage does not lead to what is asked for.
func (r *rotator) readKeyset(ctx context.Context) (pki.Keyset, error) {
	keyset, found, err := pki.Keysets.Row(r.Keyset).Read(ctx, r.owner.Store())
	if err != nil {
		return keyset, err
	}
	if !found {
		return keyset, fmt.Errorf("the cluster has no keyset %s; `planner status` lists those that it has", r.Keyset)
	}
	stage := keyset.Stage()
	if r.Undo && stage == pki.None {
		return keyset, fmt.Errorf("no rotation of %s is under way, and one that has ended cannot be undone", r.Keyset)
	}
	if r.Goal != "" && r.Goal != pki.None && slices.Index(pki.Stages, r.Goal) < slices.Index(pki.Stages, stage) {
		return keyset, fmt.Errorf("the rotation of %s is past that, at %s; --undo goes back", r.Keyset, stage)
	}
	return keyset, nil
}

// unfinishedStage plans the input as apply would, and refuses a plan that is not a stage's own.
func (r *rotator) unfinishedStage(ctx context.Context, digest string) (*pki.Rotation, error) {
	pending, err := r.run.plan(ctx)
	if err != nil {
		return nil, err
	}
	return tasks.UnfinishedStage(ctx, r.owner.Store(), r.Keyset, digest, pending.Plan)
}

// newKeySigns goes by the node configs, each of which the store keeps for as long as a machine has it.
func (r *rotator) newKeySigns(ctx context.Context, keyset pki.Keyset) (bool, error) {
	configs, err := tasks.NodeupConfig{}.List(ctx, r.owner.Store())
	if err != nil {
		return false, err
	}
	newest := keyset.Keypairs[len(keyset.Keypairs)-1].Public
	for _, config := range configs {
		if strings.HasPrefix(config.Spec.Trust[r.Keyset].Get(), newest) || strings.HasPrefix(config.Spec.Rotating.Get(), newest) {
			return true, nil
		}
	}
	return false, nil
}

// checkAllReplaced looks for what an empty plan does not show: machines that their own manager has not replaced yet.
func (r *rotator) checkAllReplaced(ctx context.Context) error {
	kept, err := tasks.UserData{}.List(ctx, r.owner.Store())
	if err != nil {
		return err
	}
	// The store keeps a group's earlier user data only while a machine has it.
	seen := map[string]bool{}
	for _, data := range kept {
		if seen[data.Name] {
			return fmt.Errorf("%s still has machines from before the last change; run this again once they have been replaced", data.Name)
		}
		seen[data.Name] = true
	}
	return nil
}

// resume applies what a stage has left undone.
func (r *rotator) resume(ctx context.Context) error {
	if r.resumed {
		return errors.New("the stage has been applied again, and the plan is still not empty; `planner plan` shows what is left")
	}
	r.resumed = true
	r.run.emit(NextStep("The last stage was cut short, so this finishes it."))
	return r.run.apply(ctx, r.approval, nil)
}

// begin plans a new step and, once that is approved, takes it.
func (r *rotator) begin(ctx context.Context, begun tasks.BegunStage) error {
	r.resumed = false
	r.run.Spec.RunOptions.Rotation = begun.Step
	var snapshots *controlplane.Reencrypter
	err := r.run.apply(ctx, r.approval, func(ctx context.Context) (err error) {
		if err := begun.Record(ctx, r.owner.Store()); err != nil {
			return err
		}
		if r.Keyset == pki.Encryption && (begun.Step.DropsKey() || begun.Step.To == pki.None) {
			snapshots, err = r.reencrypt(ctx, begun.Step)
		}
		return err
	})
	if err != nil || snapshots == nil {
		return err
	}
	// A control plane that takes snapshots on a schedule may have uploaded one meanwhile.
	return snapshots.Run(ctx)
}

func (r *rotator) report(step pki.Rotation) {
	if step.To == pki.None {
		r.run.emit(Notice("The rotation of " + r.Keyset + " has ended."))
		return
	}
	r.run.emit(Notice(fmt.Sprintf("The rotation of %s is at %s.", r.Keyset, step.To)))
	if advice := caAdvice[step.To]; r.Keyset == pki.ClusterCA && advice != "" {
		r.run.emit(advice)
	}
}
