package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/dryrun"
)

func TestMistakesInAGraph(t *testing.T) {
	for want, declare := range map[string]func(scope){
		"Network/a is declared twice": func(s scope) {
			engine.Add(s, "a", network{})
			engine.Add(s, "a", network{})
		},
		"dependency cycle: Network/a -> Server/c -> Server/b -> Network/a": func(s scope) {
			a := engine.Add(s, "a", network{})
			c := engine.Add(s, "c", server{})
			c.DependsOn(engine.Add(s, "b", server{Network: a.ID()}))
			a.DependsOn(c)
		},
		"belongs to another graph": func(s scope) {
			newFakeCloud().graph(func(other scope) {
				engine.Add(s, "b", server{Network: engine.Add(other, "a", network{}).ID()})
			})
		},
	} {
		_, _, err := dryrun.Plan(t.Context(), newFakeCloud().graph(declare), quick)
		failsWith(t, err, want)
	}
}

func TestTasksComeAfterWhatTheyNeed(t *testing.T) {
	tasks, err := newFakeCloud().graph(pair("a", "")).Nodes()
	equal(t, err, nil)
	equal(t, fmt.Sprint(tasks), "[{Network/main []} {Server/web [Network/main]}]")
}

// lenientNetwork is on a server that takes any spelling of a label.
type lenientNetwork struct {
	Label string `plan:"label,replace"`
}

type lenientObject = engine.Object[lenientNetwork, int]

func (lenientNetwork) Kind() string { return "Lenient" }
func (lenientNetwork) List(context.Context, *fakeCloud) ([]lenientObject, error) {
	return []lenientObject{{ID: "1", Name: "main", Spec: lenientNetwork{"blue"}}}, nil
}
func (lenientNetwork) Create(context.Context, *fakeCloud, engine.Request) (lenientObject, error) {
	return lenientObject{}, errors.ErrUnsupported
}
func (lenientNetwork) Delete(context.Context, *fakeCloud, lenientObject) error {
	return errors.ErrUnsupported
}
func (n lenientNetwork) Observe(_ context.Context, _ *fakeCloud, name string) (*lenientObject, error) {
	if !strings.EqualFold(n.Label, "blue") {
		n.Label = "blue"
	}
	return &lenientObject{ID: "1", Name: name, Spec: n}, nil
}

func TestAnObserverDecidesWhatDiffers(t *testing.T) {
	plan := func(label string) []string {
		return actions(mustPlan(t, newFakeCloud().graph(func(s scope) { engine.Add(s, "main", lenientNetwork{label}) })))
	}
	equal(t, plan("BLUE"), nil)
	equal(t, plan("red"), []string{"replace Lenient/main"})
}

func TestALookupOfWhatIsYetToBeMadeIsUnknown(t *testing.T) {
	plan := mustPlan(t, newFakeCloud().graph(func(s scope) {
		label := engine.Lookup(s, "label", func(context.Context, *fakeCloud) (string, error) { return "", engine.ErrNotYet })
		engine.Add(s, "main", network{Label: label})
	}))
	equal(t, plan.Incomplete(), false)
	equal(t, plan.Changes[0].Fields[0].Unknown, true)
}

func TestAnAwaitHoldsBackOnlyThoseWhoUseIt(t *testing.T) {
	c := newFakeCloud()
	g := c.graph(func(s scope) {
		net := engine.Add(s, "main", network{CIDR: "a"})
		warm := engine.Await(s, net, func(context.Context, *fakeCloud, int) error { return errors.New("still cold") })
		engine.Add(s, "eager", server{Network: net.ID()})
		onceWarm := engine.Map2(net.ID(), warm, func(id engine.ID[network], _ struct{}) (engine.ID[network], error) { return id, nil })
		engine.Add(s, "patient", server{Network: onceWarm})
	})
	equal(t, mustPlan(t, g).Changes[2].DependsOn, []engine.Address{"Network/main"})
	failsWith(t, apply(t.Context(), g, quick), "still cold")
	equal(t, actions(mustPlan(t, g)), []string{"create Server/patient"})
}
