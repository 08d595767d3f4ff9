package dryrun_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/dryrun"
)

func TestWriteJSONWritesTheDocument(t *testing.T) {
	part := engine.NewPart(engine.Create, "Part", "p", nil)
	changes := []engine.Change{
		change(engine.Update, "a", "<b>", engine.Verdict{Parts: []engine.Change{part}}),
		change(engine.Delete, "b", "]\n}\n", engine.Verdict{Destructive: true}),
	}
	for count := range len(changes) + 1 {
		report := dryrun.Report{Cluster: "demo", Plan: engine.Plan{Changes: changes[:count], Deferred: []engine.Address{"Thing/c"}}}
		var got, want strings.Builder
		encoder := json.NewEncoder(&want)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(report.Document()); err != nil {
			t.Fatal(err)
		}
		if err := report.WriteJSON(&got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want.String(), got.String()); diff != "" {
			t.Errorf("%d changes (-want +got):\n%s", count, diff)
		}
	}
}
