package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/tasks"
)

// lastStep leads from the last stage back to none.
const lastStep = "distrust"

// advice is what to do once a stage of the cluster's CA is reached.
var advice = map[pki.Stage]string{
	pki.Trusted:  "Give every client a new kubeconfig before the next stage: an old one does not trust the new CA.",
	pki.Promoted: "Give every client a new kubeconfig before the next stage: the old CA has signed an old one.",
}

func (a *app) rotateCommand() *cobra.Command {
	var in input
	var options applyOptions
	cmd := &cobra.Command{
		Use:   "rotate KEYSET",
		Short: "Take a keyset's rotation one stage on: add, trust, promote, distrust",
		Long: "rotate takes a keyset's rotation one stage on, or finishes the stage that was cut short. Each stage is planned, and all but add replace machines.\n" +
			"The keysets are " + strings.Join(pki.Rotatable, ", ") + ".",
		Example: "  sudo planner rotate kubernetes-ca\n  sudo planner rotate etcd-ca --to distrust --yes",
		Args:    cobra.ExactArgs(1),
	}
	in.clusterFlags(cmd)
	in.assetsFlag(cmd)
	a.eventsFlag(cmd)
	cmd.ValidArgs = pki.Rotatable
	options.flags(cmd)
	cmd.Flags().BoolVar(&in.ForceDrain, "force-drain", false, forceDrainUsage)
	to := cmd.Flags().String("to", "", "go on through this stage: add, trust, promote or distrust")
	undo := cmd.Flags().Bool("undo", false, "go one stage back")
	cmd.MarkFlagsMutuallyExclusive("to", "undo")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		goal := pki.Stage(strings.Replace(*to, lastStep, string(pki.None), 1))
		if !slices.Contains(pki.Rotatable, args[0]) {
			return fmt.Errorf("planner cannot rotate a keyset %q; %s", args[0], decode.Suggest(args[0], pki.Rotatable...))
		}
		if *to == string(pki.None) || (*to != "" && !slices.Contains(pki.Stages, goal)) {
			return fmt.Errorf("--to: there is no stage %q; they are add, trust, promote and distrust", *to)
		}
		r := &rotation{app: a, options: options, keyset: args[0], goal: goal, undo: *undo}
		return r.run(cmd.Context(), &in)
	}
	return cmd
}

// A rotation is one run of the command.
type rotation struct {
	*app
	options applyOptions
	keyset  string
	// goal is empty for a single step.
	goal pki.Stage
	undo bool

	// These are opened afresh for each stage, so that planner itself goes by the keys of the last.
	cluster *cluster
	keeper  keyKeeper
	// resumed says that the last step only finished an earlier one.
	resumed bool
}

// run ends, because each step either moves the stage towards the goal or finishes one, and no two in a row do the latter.
func (r *rotation) run(ctx context.Context, in *input) (err error) {
	for {
		r.cluster, r.keeper, err = r.openControlPlane(ctx, in)
		if err != nil {
			return err
		}
		if r.cluster.Spec.Kubernetes.IsK3s() && r.keyset != pki.SSH {
			return errors.New("k3s keeps its CAs in its own data, where planner cannot rotate them yet")
		}
		var taken pki.Rotation
		err = r.cluster.locked(ctx, "rotate", func(held cloud.Lock) (err error) {
			taken, err = r.step(ctx, held)
			return err
		})
		if err != nil {
			return err
		}
		r.report(taken)
		// An undone rotation is at no stage too, but has not ended.
		reached := taken.To == r.goal && (taken.To != pki.None || taken.From == pki.Promoted)
		if r.goal == "" || reached {
			return nil
		}
	}
}

// step takes one, and returns it once it has reached every machine.
func (r *rotation) step(ctx context.Context, held cloud.Lock) (step pki.Rotation, _ error) {
	keyset, found, err := pki.Keysets.Row(r.keyset).Read(ctx, r.keeper.keys())
	if err != nil {
		return step, err
	}
	if !found {
		return step, fmt.Errorf("the cluster has no keyset %s; `planner status` lists those that it has", r.keyset)
	}
	step = pki.Rotation{Keyset: r.keyset, From: keyset.Stage(), To: keyset.Stage()}
	at := slices.Index(pki.Stages, step.From)
	if r.undo && step.From == pki.None {
		return step, fmt.Errorf("no rotation of %s is under way, and one that has ended cannot be undone", r.keyset)
	}
	if r.goal != "" && r.goal != pki.None && slices.Index(pki.Stages, r.goal) < at {
		return step, fmt.Errorf("the rotation of %s is past that, at %s; --undo goes back", r.keyset, step.From)
	}

	digest, err := r.inputDigest(r.cluster.Cluster)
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
	case r.undo && (step.From != pki.Trusted || !newKeySigns): // No machine then relies on what the step takes away.
		step.To = pki.Stages[at-1]
	case unfinished != nil:
		return *unfinished, r.resume(ctx, held)
	case r.undo:
		return step, fmt.Errorf("some machines still sign with the new key of %s; run this again once they have been replaced", r.keyset)
	case r.goal == step.From && r.goal != pki.None:
		return step, nil
	default:
		step.To = pki.Stages[(at+1)%len(pki.Stages)]
		if err := checkReplaced(ctx, r.keeper); err != nil {
			return step, err
		}
	}
	return step, r.begin(ctx, held, tasks.BegunStage{Step: step, Input: digest})
}

// unfinishedStage plans the input as apply would, and refuses a plan that is not a stage's own.
func (r *rotation) unfinishedStage(ctx context.Context, digest string) (*pki.Rotation, error) {
	model, err := r.cluster.model()
	if err != nil {
		return nil, err
	}
	pending, err := r.cluster.plan(ctx, model)
	if err != nil {
		return nil, err
	}
	return tasks.UnfinishedStage(ctx, r.keeper.keys(), r.keyset, digest, pending.Plan)
}

// newKeySigns goes by the configs, each of which the store keeps for as long as a machine has it.
func (r *rotation) newKeySigns(ctx context.Context, keyset pki.Keyset) (bool, error) {
	configs, err := tasks.NodeupConfig{}.List(ctx, r.keeper.keys())
	if err != nil {
		return false, err
	}
	newest := keyset.Keypairs[len(keyset.Keypairs)-1].Public
	return slices.ContainsFunc(configs, func(config engine.Object[tasks.NodeupConfig, struct{}]) bool {
		return strings.HasPrefix(config.Spec.Trust[r.keyset].Get(), newest) || strings.HasPrefix(config.Spec.Rotating.Get(), newest)
	}), nil
}

// resume applies what a stage has left undone.
func (r *rotation) resume(ctx context.Context, held cloud.Lock) error {
	if r.resumed {
		return errors.New("the stage has been applied again, and the plan is still not empty; `planner plan` shows what is left")
	}
	r.resumed = true
	fmt.Fprint(r.stderr, "The last stage was cut short, so this finishes it.\n\n")
	return r.apply(ctx, r.cluster, held, r.options)
}

// begin plans a new step and, once that is agreed to, takes it.
func (r *rotation) begin(ctx context.Context, held cloud.Lock, begun tasks.BegunStage) error {
	r.resumed = false
	r.cluster.RunOptions.Rotation = begun.Step
	var snapshots *controlplane.Reencrypter
	options := r.options
	options.prepare = func(ctx context.Context) (err error) {
		if err := begun.Record(ctx, r.keeper.keys()); err != nil {
			return err
		}
		if r.keyset == pki.Encryption && (begun.Step.DropsKey() || begun.Step.To == pki.None) {
			snapshots, err = r.reencrypt(ctx, begun.Step)
		}
		return err
	}
	if err := r.apply(ctx, r.cluster, held, options); err != nil {
		return err
	}
	if snapshots == nil {
		return nil
	}
	// On AWS a control plane may have been uploading a snapshot of its own meanwhile.
	return snapshots.Run(ctx)
}

// reencrypt leaves no Secret under the encryption key that a step takes away.
func (r *rotation) reencrypt(ctx context.Context, step pki.Rotation) (*controlplane.Reencrypter, error) {
	if step.DropsKey() {
		if err := r.rewriteSecrets(ctx, r.keeper); err != nil {
			return nil, err
		}
	}
	snapshots, err := controlplane.NewReencrypter(ctx, r.keeper.keys())
	if err != nil {
		return nil, err
	}
	fmt.Fprint(r.stderr, "Encrypting the Secrets in the store's snapshots with the key that stays.\n\n")
	return snapshots, snapshots.Run(ctx)
}

func (r *rotation) report(step pki.Rotation) {
	if step.To == pki.None {
		fmt.Fprintf(r.stderr, "The rotation of %s has ended.\n", r.keyset)
		return
	}
	fmt.Fprintf(r.stderr, "The rotation of %s is at %s.\n", r.keyset, step.To)
	if r.keyset == pki.ClusterCA && advice[step.To] != "" {
		fmt.Fprintln(r.stderr, advice[step.To])
	}
}

// checkReplaced looks for what an empty plan does not show: machines that their own manager has not replaced yet.
func checkReplaced(ctx context.Context, keeper keyKeeper) error {
	kept, err := tasks.UserData{}.List(ctx, keeper.keys())
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, data := range kept { // the store keeps a group's earlier user data only while a machine has it
		if seen[data.Name] {
			return fmt.Errorf("%s still has machines from before the last change; run this again once they have been replaced", data.Name)
		}
		seen[data.Name] = true
	}
	return nil
}

func (a *app) rewriteSecrets(ctx context.Context, keeper keyKeeper) error {
	plane, err := keeper.controlPlane(ctx)
	if err != nil {
		return err
	}
	config, err := plane.config(ctx)
	if err != nil {
		return err
	}
	api, err := kubeapi.Connect(config)
	if err != nil {
		return err
	}
	fmt.Fprint(a.stderr, "Storing every Secret again, under the key that stays.\n\n")
	return engine.Wait(ctx, "the Secrets to be stored again", time.Hour, api.RewriteSecrets)
}
