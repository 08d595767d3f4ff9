package dryrun_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/dryrun"
)

func outlined(t *testing.T, changes ...engine.Change) string {
	var out strings.Builder
	if err := (dryrun.Report{Cluster: "shop", Plan: engine.Plan{Changes: changes}}).WriteOutline(&out, dryrun.TextOptions{}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func described(c engine.Change, description engine.Description) engine.Change {
	c.Description = description
	return c
}

func creates(count int, describe func(i int) engine.Description) (changes []engine.Change) {
	for i := range count {
		changes = append(changes, described(change(engine.Create, fmt.Sprint("n", i), "", engine.Verdict{}), describe(i)))
	}
	return changes
}

func TestEachChangeIsUnderItsWeightiestTopic(t *testing.T) {
	access := engine.Description{Access: true}
	lost := []engine.Loss{{Subject: "Disk/a", Reason: "is wiped"}}
	chart := change(engine.Update, "chart", "", engine.Verdict{Parts: []engine.Change{
		described(change(engine.Update, "role", "", engine.Verdict{}), access),
		change(engine.Update, "part", "", engine.Verdict{}),
	}})
	outline := dryrun.Report{Plan: engine.Plan{Changes: []engine.Change{
		change(engine.Create, "new", "", engine.Verdict{}),
		chart,
		change(engine.Replace, "config", "", engine.Verdict{}),
		change(engine.Delete, "old", "", engine.Verdict{}),
		described(change(engine.Update, "rolled", "", engine.Verdict{Because: []string{"image"}}), access),
		described(change(engine.Update, "pool", "", engine.Verdict{}), engine.Description{ReplacesMachines: true}),
		described(change(engine.Delete, "rule", "", engine.Verdict{Losses: lost}), access),
		change(engine.Replace, "network", "", engine.Verdict{Refusal: "no", Losses: lost}),
	}}}.Outline()
	var got []string
	for _, section := range outline.Sections {
		for _, c := range section.Changes {
			got = append(got, section.Topic.String()+": "+c.Name)
		}
	}
	want := []string{
		"cannot be applied: network", "destructive: rule", "replaces machines: rolled", "replaces machines: pool", "access: role",
		"delete: old", "replace: config", "update: chart", "update: part", "create: new",
	}
	if diff := cmp.Diff(want, got); diff != "" || len(outline.Losses) != 2 {
		t.Errorf("%d losses, and (-want +got):\n%s", len(outline.Losses), diff)
	}
}

func TestFewCreatesKeepTheirFields(t *testing.T) {
	routine := func(int) engine.Description { return engine.Description{} }
	if text := outlined(t, creates(20, routine)...); strings.Count(text, "label = ") != 20 {
		t.Error(text)
	}
	many := creates(500, routine)
	many[499].Notes = []string{"takes over what exists"}
	text := outlined(t, many...)
	isOneLine := strings.Count(text, "\n") == 6 && strings.Contains(text, "+ Thing (500): n0, n1,")
	if !isOneLine || !strings.Contains(text, "note on n499: takes") {
		t.Error(text)
	}
}

func TestNoGrantIsLeftOutOfAGroup(t *testing.T) {
	text := outlined(t, creates(500, func(i int) engine.Description {
		grant := engine.Grant{Lead: "may read", Items: []string{"logs"}}
		if i == 400 {
			grant = engine.Grant{Lead: "may write", Items: []string{"all\n+ forged"}, Public: true}
		}
		return engine.Description{Access: true, Grants: []engine.Grant{grant}}
	})...)
	if !strings.HasPrefix(text, "access\n  + Thing/n400\n      may write all\\n+ forged\n  + Thing (499): n0,") {
		t.Error(text)
	}
	if !strings.Contains(text, "n499\n      may read logs\n") || strings.Contains(text, "more") {
		t.Error(text)
	}
}

func TestAShortPlanPointsOutWhatIsPublic(t *testing.T) {
	open := engine.Description{Access: true, Grants: []engine.Grant{{Lead: "anyone can reach", Items: []string{"ssh"}, Public: true}}}
	text := outlined(t, described(change(engine.Create, "rule", "a", engine.Verdict{}), open))
	if !strings.Contains(text, "label = \"a\"\n      public: anyone can reach ssh\n") {
		t.Error(text)
	}
}

func TestADetailThatDecidesAccessIsShown(t *testing.T) {
	role := change(engine.Update, "role", "", engine.Verdict{})
	for i := range 30 {
		role.Fields = append(role.Fields, engine.FieldChange{Path: fmt.Sprint("policy.s", i), After: json.RawMessage(`"*"`), Detail: true})
	}
	text := outlined(t, described(role, engine.Description{Access: true, AccessFields: []string{"policy.s29"}}))
	if !strings.Contains(text, "policy.s29") || strings.Contains(text, "policy.s28") {
		t.Error(text)
	}
}

func TestAccessThatHasNoGrantsKeepsItsFields(t *testing.T) {
	door := change(engine.Create, "door", "open", engine.Verdict{})
	door.Description = engine.Description{Access: true, AccessFields: []string{"label"}}
	text := outlined(t, append(creates(500, func(int) engine.Description { return engine.Description{} }), door)...)
	if !strings.HasPrefix(text, "access\n  + Thing/door\n      label = \"open\"\n") {
		t.Error(text)
	}
}
