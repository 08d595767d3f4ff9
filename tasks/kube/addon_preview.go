package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/helm"
	"github.com/planner/planner/internal/objects"
)

// preview renders a release that is to change, so that the plan finds a broken
// template and names the objects affected. An unchanged one is not even downloaded.
func (a Addon) preview(ctx context.Context, c *Client, name string, current *addonObject) error {
	var was Installed
	if current != nil {
		was = current.Out
		before, after := current.Spec.settings(was), a.settings(was)
		before.Source = after.Source
		// Helm renders nothing over a revision that a dead run left pending.
		if reflect.DeepEqual(before, after) || (current.Spec.Condition != "" && current.Spec.Condition != unowned) || current.Out.verdict.Refusal != "" {
			return nil
		}
	}
	rendered, err := c.release(name).Render(ctx, a.settings(was), current != nil)
	if errors.Is(err, helm.ErrNeedsOwnKinds) || (err != nil && !a.Settled.IsKnown() && helm.IsMissingKind(err)) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", a.Position, err)
	} else if current == nil {
		return nil
	}
	installed, verdict := current.Out.objects, &current.Out.verdict
	changed := rendered.Where(func(o *objects.Object) bool {
		old := installed.Find(o)
		return old != nil && !reflect.DeepEqual(old, o)
	})
	losses := c.losses(name, installed.Without(rendered))
	verdict.Notes = append(append(append(verdict.Notes, note("adds ", rendered.Without(installed), "")...), note("changes ", changed, "")...), losses.Notes...)
	verdict.Destructive, verdict.Refusal = losses.Destructive, losses.Refusal
	return nil
}

// losses says what becomes of objects that leave a release.
func (c *Client) losses(name string, leaving helm.Manifest) (verdict engine.Verdict) {
	kept := leaving.Where(helm.IsKept)
	data := leaving.Without(kept).Where(func(o *objects.Object) bool { return objects.HoldsData(objects.KeyOf(o).GroupKind) })
	verdict.Notes = append(note("deletes ", leaving.Without(kept).Without(data), ""), note("leaves ", kept, ", as the chart asks")...)
	if !c.cascades(addonAddress(name)) {
		verdict.Notes = append(verdict.Notes, note("leaves ", data, "; "+cascadeHint("these with their data", addonAddress(name)))...)
		return verdict
	}
	verdict.Notes, verdict.Destructive = append(verdict.Notes, note("deletes ", data, ", with their data")...), len(data) > 0
	for _, o := range data {
		verdict.Refusal = cmp.Or(verdict.Refusal, c.stillNeeded(o))
	}
	return verdict
}

func note(before string, manifest helm.Manifest, after string) []string {
	if len(manifest) == 0 {
		return nil
	}
	return []string{before + strings.Join(manifest.Keys(), ", ") + after}
}
