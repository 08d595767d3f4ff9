package kube

import (
	"encoding/json"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/state/files"
)

// review returns the verdict on an object, with which object it is about.
func (f Found) review() engine.Verdict {
	verdict := f.verdict
	verdict.Incarnation = incarnationOf(f.live)
	return verdict
}

// incarnationOf takes nil for an object that does not exist.
// A Secret's values are a part of its incarnation, since no plan has them as the old values of its fields.
func incarnationOf(live *objects.Object) string {
	if live == nil {
		return ""
	}
	if objects.KeyOf(live).GroupKind != objects.Secret {
		return string(live.GetUID())
	}
	data, _ := json.Marshal(live.Object["data"]) // It was decoded from JSON.
	return string(live.GetUID()) + " " + files.Hash(data)
}

// incarnationOfStep leaves out what an apply changes every time it runs: a hook's object, and the values that a chart generates.
func incarnationOfStep(step *helm.Step, fields []engine.FieldChange) string {
	if step.Live == nil || step.Action == engine.Replace || step.IsDeletedAfterwards() {
		return ""
	}
	if slices.ContainsFunc(fields, func(field engine.FieldChange) bool { return field.Unknown }) {
		return string(step.Live.GetUID())
	}
	return incarnationOf(step.Live)
}
