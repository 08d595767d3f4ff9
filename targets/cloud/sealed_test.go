package cloud_test

import (
	"encoding/json"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/targets/cloud"
)

type account struct {
	Size     int    `plan:"size,update"`
	Colour   string `plan:"colour,update"`
	Password string `plan:"password,update,secret"`
}

func updateOf(name string, from, to account) engine.Change {
	return engine.NewPart(engine.Update, "Account", name, engine.Diff(from, to))
}

func sealOf(changes ...engine.Change) cloud.Sealed {
	return cloud.Seal([]byte("key"), engine.Plan{Changes: changes}, []byte("input"))
}

func TestASealedPlanCoversTheDebrisOfItsOwnCreates(t *testing.T) {
	approved := sealOf(engine.NewPart(engine.Create, "Keyset", "ca", nil))
	for name, isDebris := range map[string]bool{"ca": true, "ca/key": true, "cat": false, "other/key": false} {
		deletion := engine.NewPart(engine.Delete, "Keyset", name, nil)
		testrig.Equal(t, "whether it covers the deletion of "+name, approved.Covers(sealOf(deletion)) == nil, isDebris)
		deletion.Destructive = true
		testrig.Fails(t, approved.Covers(sealOf(deletion)), name)
	}
}

func TestASealedPlanCoversOnlyWhatIsLeftOfIt(t *testing.T) {
	old, wanted := account{1, "red", "old"}, account{2, "red", "hunter2"}
	deletion := engine.NewPart(engine.Delete, "Account", "b", nil)
	deletion.Destructive = true
	deletion.Losses = []engine.Loss{{Subject: "Account/b"}}
	whole := sealOf(updateOf("a", old, wanted), deletion)

	record, err := json.Marshal(whole)
	testrig.Must(t, err)
	testrig.Lacks(t, string(record), "hunter2")
	var approved cloud.Sealed
	testrig.Must(t, json.Unmarshal(record, &approved))
	testrig.Equal(t, "whether the record is the plan", approved.Is(whole), true)

	cutShort := updateOf("a", old, wanted)
	cutShort.Fields = append(cutShort.Fields, engine.FieldChange{Path: "unfinished", Unfinished: true})
	losesMore := deletion
	losesMore.Losses = []engine.Loss{{Subject: "Account/b"}, {Subject: "Volume/data"}}
	otherUnfinished := engine.NewPart(engine.Update, "Account", "c", []engine.FieldChange{{Path: "unfinished", Unfinished: true}})
	for name, c := range map[string]struct {
		later   cloud.Sealed
		refusal string
	}{
		"nothing":            {sealOf(), ""},
		"one change":         {sealOf(deletion), ""},
		"one field":          {sealOf(updateOf("a", account{2, "red", "old"}, wanted)), ""},
		"its unfinished":     {sealOf(cutShort), ""},
		"another's":          {sealOf(otherUnfinished), "Account/c"},
		"another field":      {sealOf(updateOf("a", account{1, "blue", "old"}, wanted)), "colour"},
		"another value":      {sealOf(updateOf("a", old, account{3, "red", "hunter2"})), "size"},
		"another secret":     {sealOf(updateOf("a", old, account{2, "red", "hunter3"})), "password"},
		"another deletion":   {sealOf(engine.NewPart(engine.Delete, "Account", "a", nil)), "deletion"},
		"a replacement":      {sealOf(engine.NewPart(engine.Replace, "Account", "a", nil)), "Account/a"},
		"another loss":       {sealOf(losesMore), "Volume/data"},
		"another input":      {cloud.Seal([]byte("key"), engine.Plan{}, []byte("edited")), "input"},
		"another key":        {cloud.Seal([]byte("other"), engine.Plan{}, []byte("input")), "input"},
		"from another value": {sealOf(updateOf("a", account{9, "red", "old"}, wanted), deletion), ""},
	} {
		t.Run(name, func(t *testing.T) {
			testrig.Equal(t, "whether it is the same plan", approved.Is(c.later), false)
			if c.refusal == "" {
				testrig.Must(t, approved.Covers(c.later))
				return
			}
			testrig.Fails(t, approved.Covers(c.later), c.refusal)
		})
	}
}
