package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/dryrun"
)

func TestALookupWaitsForItsInput(t *testing.T) {
	c := newFakeCloud()
	g := engine.NewGraph("test")
	s := engine.NewScope(g, "cloud", engine.Known(c))
	net := engine.Add(s, "main", network{CIDR: "10.0.0.0/8"})
	shape := engine.LookupWith(s, "the shape", net.ID(), func(_ context.Context, c *fakeCloud, id engine.ID[network]) (string, error) {
		return c.objects[string(id)].shape, nil
	})
	engine.Add(s, "web", server{Label: shape})

	web := mustPlan(t, g).Changes[1]
	equal(t, web.DependsOn, []engine.Address{"Network/main"})
	equal(t, web.Fields[0].Unknown, true)
	equal(t, web.Fields[0].CausedBy, "Network/main")
	mustApply(t, g)
	equal(t, c.describe()[1], "web  10.0.0.0/8 ")
}

func TestALookupOfASecretIsSecret(t *testing.T) {
	g := engine.NewGraph("test")
	s := engine.NewScope(g, "cloud", engine.Known(newFakeCloud()))
	echo := func(_ context.Context, _ *fakeCloud, text string) (string, error) { return text, nil }
	engine.Add(s, "web", server{Label: engine.LookupWith(s, "an echo", engine.Secret(engine.Known("hush")), echo)})
	equal(t, mustPlan(t, g).Changes[0].Fields[0].Sensitive, true)
}

func TestNowIsTheRunsTime(t *testing.T) {
	for _, fixed := range []time.Time{{}, time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)} {
		began := time.Now()
		_, result, err := dryrun.Plan(t.Context(), engine.NewGraph("test"), engine.Options{Now: fixed})
		equal(t, err, nil)
		now, exact, err := engine.Peek(result, engine.Now())
		equal(t, err, nil)
		equal(t, exact, true)
		if fixed.IsZero() {
			equal(t, now.Before(began) || now.After(time.Now()), false)
		} else {
			equal(t, now, fixed)
		}
	}
}

func TestDestroyBeforeOrdersOnlyADestroy(t *testing.T) {
	c := newFakeCloud()
	c.objects["net-1"] = row{kind: "net", id: "net-1", name: "main"}
	c.objects["srv-1"] = row{kind: "srv", id: "srv-1", name: "web"}
	g := engine.NewGraph("test")
	s := engine.NewScope(g, "cloud", engine.Known(c))
	engine.Manage(s, network{})
	engine.Manage(s, server{})
	engine.DestroyBefore(s, network{}, server{})

	for destroy, want := range map[bool][]engine.Address{false: {}, true: {"Network/main"}} {
		plan, _, err := dryrun.Plan(t.Context(), g, engine.Options{Destroy: destroy})
		equal(t, err, nil)
		equal(t, actions(plan), []string{"delete Network/main", "delete Server/web"})
		equal(t, plan.Changes[1].DependsOn, want)
	}
}
