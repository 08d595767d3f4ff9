package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/dryrun"
)

func text(id engine.ID[network]) (string, error) { return "in " + string(id), nil }

func TestMapNeverRunsOnUnknownInputAndOncePerRun(t *testing.T) {
	c := newFakeCloud()
	var calls atomic.Int32
	g := c.graph(func(s scope) {
		label := engine.Map(engine.Add(s, "main", network{}).ID(), func(id engine.ID[network]) (string, error) {
			calls.Add(1)
			return text(id)
		})
		engine.Add(s, "a", server{Label: label})
		engine.Add(s, "b", server{Label: label})
	})
	mustPlan(t, g)
	equal(t, calls.Load(), 0)
	equal(t, apply(t.Context(), g, quick), nil)
	equal(t, calls.Load(), 1)
	equal(t, c.describe()[0], "a  in net-000 ")
}

func TestSecretPassesThroughMapAndStaysOutOfPlans(t *testing.T) {
	c := newFakeCloud()
	for _, secret := range []string{"hunter2", "hunter3"} {
		g := c.graph(func(s scope) {
			both := engine.All([]engine.Value[string]{engine.Known("user"), engine.Secret(engine.Known(secret))})
			joined := engine.Map(both, func(parts []string) (string, error) { return strings.Join(parts, ":"), nil })
			engine.Add(s, "a", server{Label: joined})
		})
		var out strings.Builder
		report := dryrun.Report{Plan: mustPlan(t, g)}
		equal(t, errors.Join(report.WriteJSON(&out), report.WriteText(&out, dryrun.TextOptions{Verbose: true})), nil)
		if strings.Contains(out.String(), "hunter") || !strings.Contains(out.String(), "(sensitive)") {
			t.Fatal(out.String())
		}
		mustApply(t, g)
		equal(t, c.describe(), []string{"a  user:" + secret + " "})
	}
}

func TestPreviewIsShownAndCheckedButNeverStored(t *testing.T) {
	c := newFakeCloud()
	var label engine.Value[string]
	limited := func(limit int) *engine.Graph {
		return c.graph(func(s scope) {
			id := engine.StandIn(engine.Add(s, "main", network{}).ID(), "net-XXXXXXXX")
			label = engine.Preview(engine.Map(id, func(id engine.ID[network]) (string, error) {
				if len(id) > limit {
					return "", errors.New("too large")
				}
				return text(id)
			}))
			engine.Add(s, "a", server{Label: label})
		})
	}
	_, _, err := dryrun.Plan(t.Context(), limited(8), quick)
	failsWith(t, err, "Server/a: too large")

	g := limited(80)
	plan, result, err := dryrun.Plan(t.Context(), g, quick)
	equal(t, err, nil)
	field := plan.Changes[1].Fields[0]
	equal(t, fmt.Sprint(field.Unknown, " ", string(field.Preview)), `true "in net-XXXXXXXX"`)
	peeked, exact, err := engine.Peek(result, label)
	equal(t, fmt.Sprint(peeked, " ", exact, err), "in net-XXXXXXXX false <nil>")
	mustApply(t, g)
	equal(t, c.describe()[0], "a  in net-000 ")
}

func TestWhatWasPassedOverIsPeekedThroughItsStandIn(t *testing.T) {
	c := newFakeCloud()
	var id engine.Value[engine.ID[network]]
	g := c.graph(func(s scope) { id = engine.Add(s, "main", network{}).ID() })
	c.fail = func(string) error { return engine.Unreachable(errors.New("connection refused")) }
	_, result, err := dryrun.Plan(t.Context(), g, quick)
	equal(t, err, nil)

	_, _, err = engine.Peek(result, id)
	failsWith(t, err, "Network/main could not be read")
	peeked, exact, err := engine.Peek(result, engine.StandIn(id, "net-X"))
	equal(t, fmt.Sprint(peeked, " ", exact, err), "net-X false <nil>")
}

func TestAfterIsKnownInThePlanYetOrdersTheApply(t *testing.T) {
	c := newFakeCloud()
	g := c.graph(func(s scope) {
		engine.Add(s, "a", server{Label: engine.After(engine.Known("hash"), engine.Add(s, "main", network{}))})
	})
	change := mustPlan(t, g).Changes[1]
	equal(t, string(change.Fields[0].After), `"hash"`)
	equal(t, change.DependsOn, []engine.Address{"Network/main"})
}

func TestLookupIsReadOncePerRunAndUnknownOffline(t *testing.T) {
	for wantCalls, client := range []engine.Value[*fakeCloud]{engine.Unknown[*fakeCloud](), engine.Known(newFakeCloud())} {
		var calls atomic.Int32
		g := engine.NewGraph("test")
		s := engine.NewScope(g, "cloud", client)
		image := engine.Lookup(s, "image", func(context.Context, *fakeCloud) (string, error) {
			calls.Add(1)
			return "debian", nil
		})
		engine.Add(s, "a", server{Label: image})
		engine.Add(s, "b", server{Label: image})
		equal(t, mustPlan(t, g).Changes[0].Fields[0].Unknown, wantCalls == 0)
		equal(t, int(calls.Load()), wantCalls)
	}
}
