package tasks

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

// A BegunStage records the last step of a rotation that was begun.
type BegunStage struct {
	Step pki.Rotation `json:"step"`
	// Input is a digest of the input, all of which had been applied when the step began.
	Input string `json:"input"`
}

// The record is among the private keys, because its digest covers the input's secrets.
const (
	rotationFolder = "rotation"
	begunStage     = store.Record[BegunStage](pki.PrivateKeys + "/" + rotationFolder + "/stage")
)

// Record stores the step. Call it before the step's first write.
func (b BegunStage) Record(ctx context.Context, s *store.Store) error {
	return begunStage.Write(ctx, s, b)
}

// UnfinishedStage returns the step of a keyset's rotation that a pending plan would finish, or nil if nothing is pending.
// It returns an error if the plan may hold anything else, such as an edit of the input.
//
// The plan cannot tell, since a half-replaced group looks the same whatever began its replacement. So a step is unfinished
// while the store has something from before it, and the plan is that step's alone if the input is as it was then.
func UnfinishedStage(ctx context.Context, s *store.Store, name, input string, pending engine.Plan) (*pki.Rotation, error) {
	if len(pending.Changes) == 0 && !pending.Incomplete() {
		return nil, nil
	}
	keyset, _, err := pki.Keysets.Row(name).Read(ctx, s)
	if err != nil {
		return nil, err
	}
	begun, _, err := begunStage.Read(ctx, s)
	if err != nil {
		return nil, err
	}
	unfinished, err := hasOutdatedConfig(ctx, s, name, keyset)
	if err != nil {
		return nil, err
	}
	if !unfinished && prunesOnlyKeysOf(name, pending) {
		if begun.Step != (pki.Rotation{Keyset: name, From: pki.Promoted, To: pki.None}) {
			return nil, nil // No machine has had the key, and the next step prunes it.
		}
		unfinished = true
	}
	switch {
	case !unfinished || begun.Step.Keyset != name:
		return nil, fmt.Errorf("the plan is not empty: %s\n"+
			"Nothing was changed; run `planner apply` first, or revert the edit", outline(pending))
	case begun.Input != input:
		return nil, fmt.Errorf("the last stage of %s was cut short, and the input has been edited since\n"+
			"Nothing was changed; revert the edit, or run `planner apply`, which finishes the stage along with it", name)
	}
	return &pki.Rotation{Keyset: name, From: begun.Step.From, To: keyset.Stage()}, nil
}

// hasOutdatedConfig reports whether a node config is of another stage than the keyset. The store keeps such a config
// until its machines and all else that refers to it have gone, so it is the last thing that a stage deletes.
func hasOutdatedConfig(ctx context.Context, s *store.Store, name string, keyset pki.Keyset) (bool, error) {
	bundle, err := keyset.Bundle()
	if err != nil {
		return false, err
	}
	configs, err := NodeupConfig{}.List(ctx, s)
	if err != nil {
		return false, err
	}
	trustsBoth := keyset.Stage() == pki.Trusted || keyset.Stage() == pki.Promoted
	return slices.ContainsFunc(configs, func(config nodeupConfigObject) bool {
		if trusted, named := config.Spec.Trust[name]; named {
			return trusted.Get() != bundle
		}
		// Rotating has the bundle of these two, and only while both of its keypairs are trusted.
		isInRotating := name == pki.SSH || name == pki.ServiceAccount
		return isInRotating && strings.Contains(config.Spec.Rotating.Get(), bundle) != trustsBoth
	}), nil
}

// prunesOnlyKeysOf reports whether a plan only deletes private keys that a keyset no longer names.
func prunesOnlyKeysOf(name string, plan engine.Plan) bool {
	return !plan.Incomplete() && !slices.ContainsFunc(plan.Changes, func(change engine.Change) bool {
		return change.Kind != Keyset{}.Kind() || change.Action != engine.Delete || path.Dir(change.Name) != name
	})
}

// outline says in a line what a plan holds.
func outline(plan engine.Plan) string {
	const maxNamed = 5
	var parts []string
	for _, change := range plan.Changes[:min(len(plan.Changes), maxNamed)] {
		parts = append(parts, fmt.Sprintf("%s %s", change.Action, change.Address))
	}
	if more := len(plan.Changes) - maxNamed; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(append(parts, plan.Unreachable...), ", ")
}
