package cloud_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/cloud"
)

func TestALaterPlanMayDoLessAndNeverMore(t *testing.T) {
	change := func(action engine.Action, name, size string) engine.Change {
		c := engine.NewPart(action, "Box", name, []engine.FieldChange{{Path: "size", After: json.RawMessage(size)}})
		c.DeleteFirst = false
		return c
	}
	forecast := change(engine.Update, "a", "2")
	forecast.Provisional = true
	shown := []engine.Change{change(engine.Update, "a", "2"), change(engine.Create, "b", "1")}
	approved := cloud.Approval{Plan: engine.Plan{Changes: shown}}

	for name, c := range map[string]struct {
		later     []engine.Change
		isCovered bool
	}{
		"the same":                    {approved.Plan.Changes, true},
		"a part of it":                {approved.Plan.Changes[1:], true},
		"nothing":                     {nil, true},
		"another value":               {[]engine.Change{change(engine.Update, "a", "3")}, false},
		"another task":                {[]engine.Change{change(engine.Create, "c", "1")}, false},
		"a delete":                    {[]engine.Change{change(engine.Delete, "a", "2")}, false},
		"a replacement, for a create": {[]engine.Change{change(engine.Replace, "b", "1")}, false},
		"parts that are not shown":    {[]engine.Change{forecast}, false},
	} {
		err := approved.Covers(engine.Plan{Changes: c.later})
		if (err == nil) != c.isCovered || (err != nil && !errors.Is(err, cloud.ErrNotApproved)) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestALaterPlanMustStartFromWhatWasShown(t *testing.T) {
	change := func(action engine.Action, name, incarnation, before string) engine.Change {
		c := engine.NewPart(action, "Box", name, nil)
		c.Incarnation = incarnation
		if action != engine.Delete {
			c.Fields = []engine.FieldChange{{Path: "size", After: json.RawMessage("2")}}
		}
		if before != "" {
			c.Fields[0].Before = json.RawMessage(before)
		}
		return c
	}
	shown := engine.Plan{Changes: []engine.Change{
		change(engine.Update, "a", "first", "1"), change(engine.Create, "b", "", ""), change(engine.Delete, "c", "first", ""),
	}}
	key := []byte("key")
	record, err := json.Marshal(cloud.Seal(key, shown))
	var sealed cloud.Sealed
	if err := errors.Join(err, json.Unmarshal(record, &sealed)); err != nil {
		t.Fatal(err)
	}

	for name, c := range map[string]struct {
		later     engine.Change
		isCovered bool
	}{
		"the same update":                {shown.Changes[0], true},
		"the same delete":                {shown.Changes[2], true},
		"an update of another value":     {change(engine.Update, "a", "first", "7"), false},
		"an update of a later object":    {change(engine.Update, "a", "second", "1"), false},
		"an update in place of a create": {change(engine.Update, "b", "first", "7"), false},
		"a delete of a later object":     {change(engine.Delete, "c", "second", ""), false},
	} {
		later := engine.Plan{Changes: []engine.Change{c.later}}
		for _, err := range []error{cloud.Approval{Plan: shown}.Covers(later), sealed.Covers(cloud.Seal(key, later))} {
			if (err == nil) != c.isCovered {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}
