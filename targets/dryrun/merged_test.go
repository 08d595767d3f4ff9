package dryrun_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/targets/dryrun"
)

func upgrade(from string) engine.Change {
	version := engine.FieldChange{Path: "version", Before: json.RawMessage(`"` + from + `"`), After: json.RawMessage(`"1.18.7"`)}
	return engine.NewPart(engine.Update, "Addon", "kube-system/cilium", []engine.FieldChange{version})
}

func memberWith(label string, changes ...engine.Change) dryrun.Member {
	return dryrun.Member{Label: label, Report: &dryrun.Report{Cluster: label, Plan: engine.Plan{Changes: changes}}}
}

func mergedText(t *testing.T, members ...dryrun.Member) string {
	var text strings.Builder
	testrig.Must(t, dryrun.Merge(members).WriteText(&text, dryrun.TextOptions{}))
	return text.String()
}

func mergedMarkdown(t *testing.T, members ...dryrun.Member) string {
	var text strings.Builder
	testrig.Must(t, dryrun.Merge(members).WriteMarkdown(&text, dryrun.MarkdownOptions{}, nil))
	return text.String()
}

func removal(name string) engine.Change {
	change := engine.NewPart(engine.Delete, "Volume", name, nil)
	change.Losses = []engine.Loss{{Subject: "Volume/" + name, Reason: "is deleted"}}
	return change
}

func TestIdenticalChangesAreShownOnce(t *testing.T) {
	elsewhere := upgrade("1.18.6")
	elsewhere.ID, elsewhere.DependsOn = "another ID", []engine.Address{"Group/other"}
	got := mergedText(t,
		memberWith("a", upgrade("1.18.6")),
		memberWith("b", upgrade("1.18.5"), removal("data")),
		dryrun.Member{Label: "c/", Failure: "first mistake\nsecond mistake"},
		memberWith("d", elsewhere),
		memberWith("e"),
	)
	testrig.Equal(t, "the report", got, `losses
  1 cluster: b
    ! Volume/data is deleted

failures
  1 cluster: c/
    first mistake
    second mistake

versions
  2 clusters: cilium 1.18.6 -> 1.18.7
  1 cluster: cilium 1.18.5 -> 1.18.7

destructive
  1 cluster: b
    - Volume/data

update
  2 clusters: a, d
    ~ Addon/kube-system/cilium
        version = "1.18.6" -> "1.18.7"
  1 cluster: b
    ~ Addon/kube-system/cilium
        version = "1.18.5" -> "1.18.7"

Plan for a: 0 to create, 1 to update, 0 to replace, 0 to delete.
Plan for b: 0 to create, 1 to update, 0 to replace, 1 to delete. Destructive: 1.
Plan for d: 0 to create, 1 to update, 0 to replace, 0 to delete.
No changes for 1 cluster: e
Plan for 5 clusters: 3 to change, 1 unchanged, 1 failed. Destructive: 1.
`)
}

func TestChangesThatDifferInAnyWayAreKeptApart(t *testing.T) {
	for name, edit := range map[string]func(*engine.Change){
		"a detail":   func(c *engine.Change) { c.Fields = append(c.Fields, engine.FieldChange{Path: "x", Detail: true}) },
		"a note":     func(c *engine.Change) { c.Notes = []string{"restarts its pods"} },
		"its task":   func(c *engine.Change) { c.PartOf = "Addon/other" },
		"a forecast": func(c *engine.Change) { c.Provisional = true },
		"its words":  func(c *engine.Change) { c.Description.Brief = "size 3" },
		"unfinished": func(c *engine.Change) { c.Fields[0].Unfinished = true },
	} {
		other := upgrade("1.18.6")
		edit(&other)
		merged := dryrun.Merge([]dryrun.Member{memberWith("a", upgrade("1.18.6")), memberWith("b", other)})
		testrig.Equal(t, "the sets of clusters, for "+name, len(merged.Changes[dryrun.Updates]), 2)
	}
}

func TestAChangeThatOneClusterHasTwiceIsShownTwice(t *testing.T) {
	text := mergedText(t, memberWith("a", removal("x"), removal("x")), memberWith("b", removal("x")))
	testrig.Contains(t, text, "all 2 clusters\n    - Volume/x\n  1 cluster: a\n    - Volume/x\n")
}

func TestTheReportDoesNotTellWhetherSecretsAreEqual(t *testing.T) {
	setting := func(password string) engine.Change {
		field := engine.FieldChange{Path: "password", After: json.RawMessage(`"` + password + `"`)}
		return engine.NewPart(engine.Update, "Secret", "login", []engine.FieldChange{field.Concealed()})
	}
	same := mergedText(t, memberWith("a", setting("hunter2")), memberWith("b", setting("hunter2")))
	different := mergedText(t, memberWith("a", setting("hunter2")), memberWith("b", setting("swordfish")))
	testrig.Equal(t, "the report", same, different)
	testrig.Contains(t, different, "1 cluster: a", "1 cluster: b")
	testrig.Lacks(t, different, "hunter2", "swordfish")
}

func TestAMergedCommentFitsAndKeepsItsLosses(t *testing.T) {
	var members []dryrun.Member
	for i := range 1000 {
		members = append(members, memberWith(fmt.Sprint("cluster-", i), upgrade(fmt.Sprint("1.", i))))
	}
	members = append(members, memberWith("last", removal("data")), dryrun.Member{Label: "```/", Failure: "a\n```\n@everyone"})
	comment := mergedMarkdown(t, members...)
	if len(comment) > 65_000 {
		t.Errorf("the comment has %d bytes", len(comment))
	}
	testrig.Contains(t, comment, "cut to fit", "#### Losses (1)\n\n```diff\n# 1 cluster: last\n! Volume/data is deleted\n```\n",
		"# 1 cluster: ```/\n- a\n- ```\n- @everyone\n")
}
