package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/kube/objects"
)

// maxShownValue is the size from which a new object's value, such as a dashboard, is a detail.
const maxShownValue = 2000

// usualLabel matches the labels that charts put on every object. In a new object they are details too.
var usualLabel = regexp.MustCompile(`^metadata\.labels(\["(app\.kubernetes\.io|helm\.sh)/|\.(chart|heritage|release)$)`)

// verdictOf shows a release's plan as parts. c is nil while there is no cluster.
func (c *Client) verdictOf(ctx context.Context, name string, plan *helm.Plan) engine.Verdict {
	verdict := engine.Verdict{Notes: plan.Notes, Provisional: plan.Provisional}
	for _, step := range plan.Steps() {
		part := engine.NewPart(step.Action, Object{}.Kind(), plan.Unnamed(shownName(step)), shownFields(step, plan))
		part.Notes = slices.Clone(step.Notes)
		part.Refusal = step.Refusal
		switch {
		case step.Action == engine.Delete:
			c.reviewRemoval(ctx, addonAddress(name), step, &part.Verdict)
		case step.Action == engine.Replace || (step.Live != nil && step.IsDeletedAfterwards()):
			part.Losses = loss.OfRemaking(step.Live, step.IsDisposable())
		case step.Action == engine.Update:
			part.Losses = slices.Concat(loss.OfChartsUpdate(step.Live, step.Next()), c.machineLosses(ctx, step.Live, step.Next()))
		}
		part.Incarnation = incarnationOfStep(step, part.Fields)
		if step.Live != nil {
			part.Notes = append(part.Notes, regenerated(part.Fields)...)
		}
		for i, lost := range part.Losses {
			part.Losses[i].Subject, part.Losses[i].Reason = plan.Unnamed(lost.Subject), plan.Unnamed(lost.Reason)
		}
		verdict.Parts = append(verdict.Parts, part)
	}
	return verdict
}

// reviewRemoval says what becomes of an object that leaves a release.
func (c *Client) reviewRemoval(ctx context.Context, addon engine.Address, step *helm.Step, verdict *engine.Verdict) {
	verdict.Orphan = step.Orphan
	switch {
	case step.Orphan && (helm.IsKept(step.Live) || helm.IsKept(step.Previous)):
		verdict.Losses = loss.OfOrphaning(step.Live)
		verdict.Notes = []string{"its helm.sh/resource-policy asks for it to be kept"}
	case step.Orphan:
		verdict.Losses = loss.OfOrphaning(step.Live)
		verdict.Notes = []string{cascadeHint("it with all that it holds", addon)}
	case step.Key().GroupKind == objects.Kustomization && c.cascades(addon):
		verdict.Losses = loss.OfKustomization(step.Live, objects.AsKustomization(step.Live).Spec.Prune)
	case step.Key().GroupKind == objects.Kustomization:
		verdict.Losses = loss.OfKustomization(step.Live, false)
		verdict.Notes = []string{"its workloads stay; " + cascadeHint("them too", addon)}
	default:
		verdict.Losses = slices.Concat(loss.OfDeletion(step.Live, step.Claims), c.machineLosses(ctx, step.Live, nil))
		verdict.Refusal = c.stillNeeded(step.Live)
	}
}

// shownName puts a * for each piece of a name that the chart generates, so that every plan of it is the same.
func shownName(step *helm.Step) string {
	key := step.Key()
	if step.Reroll == nil || step.Reroll.GetName() == key.Name {
		return key.String()
	}
	pieces, others := strings.Split(key.Name, "-"), strings.Split(step.Reroll.GetName(), "-")
	for i := range pieces {
		if i >= len(others) || pieces[i] != others[i] {
			pieces[i] = "*"
		}
	}
	key.Name = strings.Join(slices.Compact(pieces), "-")
	return key.String()
}

// shownFields returns what a step changes, with nothing in it that is secret, or that would differ in the next plan.
func shownFields(step *helm.Step, plan *helm.Plan) []engine.FieldChange {
	var fields []engine.FieldChange
	switch step.Action {
	case engine.Delete:
		return nil
	case engine.Update:
		fields = engine.Diff(liveFields(&step.Write, step.Wanted), split(step.Wanted))
		fields = descriptionsLast(fields)
	default:
		fields = newFields(step.Rendered)
	}
	if step.Reroll != nil {
		fields = withGenerated(fields, engine.Diff(split(step.Reroll), split(step.Rendered)))
	}
	for i, field := range fields {
		switch {
		case plan.Secrets.In(field.After):
			fields[i] = field.Concealed()
		case plan.Secrets.In(field.Before) || plan.Earlier.In(field.Before) || (step.Unrecorded && field.Before != nil):
			fields[i].Before = nil
			fields[i].SensitiveBefore = true
		}
		fields[i].Path = plan.Unnamed(field.Path)
		if _, key, _ := strings.Cut(field.Item, ": "); plan.Secrets.Has(key) || plan.Earlier.Has(key) {
			fields[i].Item = ""
		}
	}
	return fields
}

// descriptionsLast keeps the prose in a definition's schema from crowding out the rest, since a plan shows only the first details.
func descriptionsLast(fields []engine.FieldChange) []engine.FieldChange {
	var others, descriptions []engine.FieldChange
	for _, field := range fields {
		if field.Detail && strings.HasSuffix(field.Path, ".description") {
			descriptions = append(descriptions, field)
		} else {
			others = append(others, field)
		}
	}
	return append(others, descriptions...)
}

// newFields returns the fields of an object that is to be created. A definition's schema, which may have thousands, counts as one.
func newFields(o *objects.Object) []engine.FieldChange {
	document := split(o)
	document.Schema = nil
	fields := engine.Fields(document)
	fields = slices.DeleteFunc(fields, func(field engine.FieldChange) bool { return bytes.Equal(field.After, []byte("null")) })
	for i, field := range fields {
		fields[i].Detail = len(field.After) > maxShownValue || usualLabel.MatchString(field.Path)
	}
	if spec, _ := o.Object["spec"].(mapping); objects.KeyOf(o).GroupKind == objects.Definition {
		versions, _ := json.Marshal(spec["versions"]) // It was decoded from JSON.
		fields = append(fields, engine.FieldChange{Path: "spec.versions", After: versions, Detail: true})
	}
	return fields
}

// withGenerated makes the fields unknown in which two renderings differ, even if one came out as it was before.
// Their earlier values were generated too, and may be keys.
func withGenerated(fields, generated []engine.FieldChange) []engine.FieldChange {
	var unknown []engine.FieldChange
	for _, one := range generated {
		path := one.Path
		for _, field := range fields {
			if field.Overlaps(path) && len(field.Path) < len(path) { // A new item of a list is one field.
				path = field.Path
			}
		}
		if !slices.ContainsFunc(unknown, func(field engine.FieldChange) bool { return field.Path == path }) {
			unknown = append(unknown, engine.FieldChange{Path: path, Unknown: true, Sensitive: one.Sensitive})
		}
	}
	for _, one := range unknown {
		fields = slices.DeleteFunc(fields, func(field engine.FieldChange) bool { return field.Overlaps(one.Path) })
	}
	return append(fields, unknown...)
}

// regenerated warns of the keys of a Secret that get new values, which nothing outside the release will know.
func regenerated(fields []engine.FieldChange) []string {
	var paths []string
	for _, field := range fields {
		if field.Unknown && field.Sensitive {
			paths = append(paths, field.Path)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return []string{"the chart generates " + strings.Join(paths, ", ") + " anew with each revision"}
}
