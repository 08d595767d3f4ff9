package kube

import (
	"encoding/json"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/state/files"
)

// withIncarnation adds to a verdict which object it is about. live is nil for one that does not exist.
// A Secret's values are a part of that, since no plan has them as the old values of its fields.
func withIncarnation(verdict engine.Verdict, live *objects.Object) engine.Verdict {
	if live == nil {
		return verdict
	}
	verdict.Incarnation = string(live.GetUID())
	if objects.KeyOf(live).GroupKind == objects.Secret {
		data, _ := json.Marshal(live.Object["data"]) // It was decoded from JSON.
		verdict.Incarnation += " " + files.Hash(data)
	}
	return verdict
}
