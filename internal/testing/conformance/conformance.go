// Package conformance is the suite that every kind is entered in: create, an
// empty plan, a change to each field, drift, a crash at each write, prune, and nothing leaked.
package conformance

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

// A World is where objects exist for the length of one scenario.
type World interface {
	// Start begins a run, as a new process would. It returns an empty graph that manages every kind.
	Start(destroy bool) *engine.Graph
	// Fuse is in front of every write.
	Fuse() *testrig.Fuse
	// Leaks returns what still exists, found without the kinds' own lists.
	Leaks() []string
}

// An Entry enters the kind R in the suite.
type Entry[W World, R interface{ Kind() string }] struct {
	World func(*testing.T) W
	// Declare adds the object, and whatever it needs, to the world's present graph.
	Declare func(W, R)
	// Changed differs from Base in every compared field, except for those in Fixed.
	Base, Changed R
	// Fixed names the Go fields that Declare derives, or that have only one wanted value.
	Fixed []string
	// Drifts are what others can change of Base's object.
	Drifts Drifts[W]
	// Plant, if set, makes the objects of a kind that planner only deletes. It takes the place of Declare.
	Plant func(W)
	// Slow worlds get one kill in each transition, in place of one at every write, unless SOAK is set.
	Slow bool
}

// Run puts a kind through the suite.
func Run[W World, R interface{ Kind() string }](t *testing.T, e Entry[W, R]) {
	t.Run(e.Base.Kind(), func(t *testing.T) {
		t.Parallel()
		if e.Plant == nil {
			e.transition(t, "create", nil, &e.Base, func(t *testing.T, changes []engine.Change) {
				if !slices.ContainsFunc(changes, func(c engine.Change) bool { return c.Action == engine.Create && len(c.Fields) > 0 }) {
					t.Fatalf("the plan shows no create: %+v", changes)
				}
			})
		}
		e.transition(t, "prune", &e.Base, nil, func(t *testing.T, changes []engine.Change) {
			if !slices.ContainsFunc(changes, func(c engine.Change) bool { return c.Action == engine.Delete }) {
				t.Fatalf("the plan shows no delete: %+v", changes)
			}
		})
		e.drift(t)
		for _, field := range comparedFields(reflect.TypeFor[R](), "", nil) {
			if slices.Contains(e.Fixed, field.Name) {
				continue
			}
			edited := e.Base
			reflect.ValueOf(&edited).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(e.Changed).FieldByIndex(field.Index))
			e.transition(t, "change "+field.Name, &e.Base, &edited, field.expectChange)
		}
	})
}

// transition goes from one state to another: undisturbed, and then killed at each write in turn. A nil state has no object.
func (e Entry[W, R]) transition(t *testing.T, name string, from, to *R, expect func(*testing.T, []engine.Change)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		s := scenario[W, R]{t, e, e.World(t)}
		defer func() {
			s.world.Fuse().Set(0)
			_ = s.apply(nil) // after a failure, which has been reported
		}()
		s.converge(from)
		plan := s.plan(to)
		expect(t, slices.DeleteFunc(slices.Clone(plan.Changes), func(c engine.Change) bool { return c.Kind != e.Base.Kind() }))
		if (cloud.Approval{Plan: plan, Destructive: true}).Check() != nil {
			if err := s.apply(to); err == nil || s.world.Fuse().Writes() > 0 {
				t.Fatalf("a refused plan gave %v after %d writes", err, s.world.Fuse().Writes())
			}
			s.empty()
			return
		}
		if e.Plant != nil {
			s.empty()
		}
		if e.Slow && os.Getenv("SOAK") == "" {
			s.interrupt(2, to, to) // once the first write has landed
			return
		}
		for halfWrites, killed := 1, true; killed; halfWrites++ {
			// After a crash a user may go on, or give up.
			for _, next := range slices.Compact([]*R{to, nil}) {
				if killed {
					s.converge(from)
					killed = s.interrupt(halfWrites, to, next)
				}
			}
		}
	})
}

// interrupt kills an apply of one state, converges on the next, and empties the world.
// It reports whether the apply lasted until the kill.
func (s scenario[W, R]) interrupt(halfWrites int, to, next *R) (killed bool) {
	s.t.Helper()
	s.world.Fuse().Set(halfWrites)
	err := s.apply(to)
	killed = s.world.Fuse().Blown()
	if !killed {
		testrig.Must(s.t, err)
	}
	s.t.Logf("killed at half-write %d: %v", halfWrites, err)
	s.converge(next)
	s.empty()
	return killed
}

type scenario[W World, R interface{ Kind() string }] struct {
	t     *testing.T
	entry Entry[W, R]
	world W
}

func (s scenario[W, R]) graph(wanted *R) (*engine.Graph, engine.Options) {
	g := s.world.Start(wanted == nil)
	if wanted != nil {
		s.entry.Declare(s.world, *wanted)
	}
	return g, engine.Options{Destroy: wanted == nil, RetryFor: 5 * time.Second}
}

func (s scenario[W, R]) plan(wanted *R) engine.Plan {
	s.t.Helper()
	s.world.Fuse().Set(0)
	g, options := s.graph(wanted)
	plan, _, err := dryrun.Plan(s.t.Context(), g, options)
	testrig.Must(s.t, err)
	testrig.Equal(s.t, "a plan's writes", s.world.Fuse().Writes(), 0)
	return plan
}

func (s scenario[W, R]) apply(wanted *R) error {
	g, options := s.graph(wanted)
	plan, _, err := dryrun.Plan(s.t.Context(), g, options)
	if err == nil {
		_, err = cloud.Apply(s.t.Context(), g, cloud.Approval{Plan: plan, Destructive: true}, alone{}, options)
	}
	return err
}

// converge applies a state once, and checks that the next plan is empty.
func (s scenario[W, R]) converge(wanted *R) {
	s.t.Helper()
	s.world.Fuse().Set(0)
	if wanted != nil && s.entry.Plant != nil {
		s.entry.Plant(s.world)
		return
	}
	testrig.Must(s.t, s.apply(wanted))
	if plan := s.plan(wanted); len(plan.Changes) > 0 || plan.Incomplete() {
		s.t.Fatalf("the plan after an apply is not empty: %+v", plan)
	}
}

func (s scenario[W, R]) empty() {
	s.t.Helper()
	s.converge(nil)
	if leaks := s.world.Leaks(); len(leaks) > 0 {
		s.t.Fatalf("leaked:\n%s", strings.Join(leaks, "\n"))
	}
}

// alone is the lock of a world that has one writer.
type alone struct{}

func (alone) Held() error { return nil }
