package kube

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/kube/objects"
)

// A Kustomization is the Flux object of that kind. Its name is its namespace and name.
// Removing one leaves its workloads, unless the policy says otherwise.
type Kustomization struct {
	Document `plan:",update"`
	// Wait holds back its dependants until Flux reports it Ready.
	Wait bool `plan:"-"`
}

type kustomizationObject = engine.Object[Kustomization, Found]

func toKustomization(d Document, found Found) kustomizationObject {
	name := objects.KeyOf(found.live).Path()
	return kustomizationObject{
		ID:         engine.ID[Kustomization](name),
		Name:       name,
		Spec:       Kustomization{Document: d},
		Out:        found,
		Unfinished: found.unfinished,
	}
}

// Kind implements engine.Kind.
func (Kustomization) Kind() string { return "Kustomization" }

// isFluxsOwn recognises the Kustomization through which Flux manages itself.
func isFluxsOwn(live *objects.Object) bool {
	labels := live.GetLabels()
	return live.GetName() == "flux-system" || labels["app.kubernetes.io/part-of"] == "flux" || labels["fluxcd.controlplane.io/name"] != ""
}

// List implements engine.Kind.
func (Kustomization) List(ctx context.Context, c *Client) (listed []kustomizationObject, err error) {
	removable, err := c.listRemovable(ctx)
	if err != nil {
		return nil, err
	}
	for _, live := range removable.objects {
		key := objects.KeyOf(live)
		if key.GroupKind != objects.Kustomization {
			continue
		}
		notes := []string{"its workloads stay; " + cascadeHint("them too", AddressOf(key))}
		if c.cascades(AddressOf(key)) {
			notes = []string{"its workloads are deleted too"}
		}
		if !c.Objects.Owns(live) {
			notes = append(notes, "planner did not make it, and spec.kustomizations.exclusive is on")
		}
		verdict := engine.Verdict{Losses: loss.OfKustomization(live, c.cascades(AddressOf(key))), Notes: notes}
		object := toKustomization(Document{}, Found{live: live, verdict: verdict})
		object.Uses = removable.uses(live)
		listed = append(listed, object)
	}
	return listed, nil
}

// Observe implements engine.Observer.
func (k Kustomization) Observe(ctx context.Context, c *Client, _ string) (*kustomizationObject, error) {
	current, found, err := k.observe(ctx, c)
	if err != nil || found.live == nil {
		return nil, err
	}
	before, after := objects.AsKustomization(found.live).Spec, objects.AsKustomization(k.declared).Spec
	if after.Prune && (before.Path != after.Path || before.SourceRef != after.SourceRef) {
		found.verdict.Notes = append(found.verdict.Notes, "with prune on, Flux deletes the workloads that the new path or source lacks")
	}
	return new(toKustomization(current, found)), nil
}

// Create implements engine.Kind.
func (k Kustomization) Create(ctx context.Context, c *Client, _ engine.Request) (kustomizationObject, error) {
	return k.Update(ctx, c, kustomizationObject{})
}

// Update implements engine.Updater.
func (k Kustomization) Update(ctx context.Context, c *Client, current kustomizationObject) (kustomizationObject, error) {
	found, err := k.apply(ctx, c, current.Out)
	if err != nil {
		return current, err
	}
	return toKustomization(k.Document, found), nil
}

// Ready implements engine.Readier.
func (k Kustomization) Ready(ctx context.Context, c *Client, object kustomizationObject) error {
	if !k.Wait || objects.AsKustomization(object.Out.live).Spec.Suspend {
		return nil
	}
	return engine.Wait(ctx, "Flux to report it Ready", c.Policy.Timeout, func(ctx context.Context) error {
		live, err := c.Objects.Get(ctx, object.Out.live)
		if err != nil {
			return err
		}
		if live == nil {
			return errors.New("it has been deleted")
		}
		ready := meta.FindStatusCondition(objects.AsKustomization(live).Status.Conditions, "Ready")
		switch {
		case ready == nil || ready.ObservedGeneration != live.GetGeneration():
			return engine.Transient(errors.New("kustomize-controller has not looked at it; see that Flux is running"))
		case ready.Status != metav1.ConditionTrue:
			return engine.Transient(fmt.Errorf("%s: %s", ready.Reason, ready.Message))
		}
		return nil
	})
}

// Delete first settles what the controller will do with the workloads.
// The delete's preconditions keep anyone from undoing that in between.
func (Kustomization) Delete(ctx context.Context, c *Client, object kustomizationObject) error {
	live, err := c.reread(ctx, object.Out.live)
	if err != nil || live == nil {
		return err
	}
	patched, err := c.Objects.DecideWorkloads(ctx, live, c.cascades(AddressOf(objects.KeyOf(live))))
	if err != nil {
		return err
	}
	if err := c.Objects.Delete(ctx, patched); err != nil {
		return err
	}
	return c.Objects.AwaitGone(ctx, patched, c.Policy.Timeout)
}

// Review implements engine.Reviewer.
func (Kustomization) Review(p engine.Proposal[Kustomization, Found]) engine.Verdict {
	return p.Current.Out.review()
}
