package engine_test

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

// A shelf is the world of a bundle: its files, by name. It has one bundle, which always exists.
type shelf struct{ files map[string]string }

// A bundle is a kind whose parts are files.
type bundle struct {
	Files       map[string]string `plan:"-"`
	Provisional bool              `plan:"-"`
	parts       []engine.Change
}

type bundleObject = engine.Object[bundle, struct{}]

func (bundle) Kind() string { return "Bundle" }

func (bundle) List(context.Context, *shelf) ([]bundleObject, error) {
	return []bundleObject{{ID: "main", Name: "main"}}, nil
}

func (b bundle) Create(ctx context.Context, s *shelf, _ engine.Request) (bundleObject, error) {
	return b.Update(ctx, s, bundleObject{})
}

func (b bundle) Update(_ context.Context, s *shelf, current bundleObject) (bundleObject, error) {
	s.files = maps.Clone(b.Files)
	return current, nil
}

func (bundle) Delete(context.Context, *shelf, bundleObject) error { return nil }

func (b bundle) Prepare(_ context.Context, client engine.Value[*shelf], _ string, _ *bundleObject) (bundle, error) {
	files := client.Get().files
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		if files[name] != b.Files[name] {
			text := engine.FieldChange{Path: "text", After: json.RawMessage(strconv.Quote(b.Files[name]))}
			b.parts = append(b.parts, engine.NewPart(engine.Update, "File", name, []engine.FieldChange{text}))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if b.Files[name] == "" {
			part := engine.NewPart(engine.Delete, "File", name, nil)
			part.Losses = []engine.Loss{{Subject: name, Reason: "is shredded"}}
			b.parts = append(b.parts, part)
		}
	}
	return b, nil
}

func (b bundle) Review(engine.Proposal[bundle, struct{}]) engine.Verdict {
	return engine.Verdict{Parts: b.parts, Provisional: b.Provisional}
}

func TestParts(t *testing.T) {
	leave := func(map[string]string) {}
	edit := func(files map[string]string) { files["b"] = "edited" }
	add := func(files map[string]string) { files["d"] = "more" }
	wanted := map[string]string{"a": "new", "b": "same"}
	for name, test := range map[string]struct {
		meddle               func(files map[string]string)
		provisional, consent bool
		wantError            string
	}{
		"they are made":                    {meddle: leave, consent: true},
		"a loss needs consent":             {meddle: leave, wantError: "File/c: this is destructive: c is shredded"},
		"one that was not shown":           {meddle: edit, consent: true, wantError: "File/b: the plan did not show"},
		"unless they were provisional":     {meddle: edit, consent: true, provisional: true},
		"which still lets no loss through": {meddle: add, consent: true, provisional: true, wantError: "deletion of d"},
	} {
		t.Run(name, func(t *testing.T) {
			world := &shelf{map[string]string{"a": "old", "b": "same", "c": "precious"}}
			g := engine.NewGraph("test")
			engine.Add(engine.NewScope(g, "shelf", engine.Known(world)), "main", bundle{Files: wanted, Provisional: test.provisional})
			plan := mustPlan(t, g)
			var text strings.Builder
			equal(t, dryrun.Report{Cluster: "test", Plan: plan}.WriteText(&text, dryrun.TextOptions{}), nil)
			equal(t, text.String(), `destructive
  ! c is shredded (Bundle/main)

shelf
  ~ Bundle/main
      ~ File/a
          text = (none) -> "new"
      - File/c
          destructive: it is shredded

Plan for test: 0 to create, 2 to update, 0 to replace, 1 to delete. Destructive: 1.
`)
			test.meddle(world.files)
			_, err := cloud.Apply(t.Context(), g, cloud.Approval{Plan: plan, Destructive: test.consent}, heldLock{}, quick)
			if test.wantError != "" {
				failsWith(t, err, test.wantError)
				equal(t, world.files["c"], "precious")
				return
			}
			equal(t, err, nil)
			equal(t, world.files, wanted)
			equal(t, actions(mustPlan(t, g)), nil)
		})
	}
}
