package engine_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/cloud"
)

func TestFailureBlocksOnlyDependantsAndThePrune(t *testing.T) {
	c := newFakeCloud()
	mustApply(t, c.graph(func(s scope) { engine.Add(s, "old", network{}) }))
	c.log = nil
	var attempts atomic.Int32
	c.fail = func(call string) error {
		switch call {
		case "create z":
			attempts.Add(1)
			return errors.New("403 UnauthorizedOperation")
		case "create a":
			panic("boom")
		}
		return nil
	}
	err := apply(t.Context(), c.graph(func(s scope) {
		engine.Add(s, "blocked", server{Network: engine.Add(s, "z", network{}).ID()})
		engine.Add(s, "a", network{})
		engine.Add(s, "sibling", server{})
	}), engine.Options{})
	failsWith(t, err, "\nNetwork/z: 403 UnauthorizedOperation")
	equal(t, strings.HasPrefix(err.Error(), "Network/a: panic: boom"), true)
	equal(t, attempts.Load(), 1)
	equal(t, c.log, []string{"create sibling"})
}

func TestRetriesFollowTheErrorsClass(t *testing.T) {
	cause := errors.New("not yet")
	for name, test := range map[string]struct {
		err        error
		failures   int32
		oldNetwork bool
		wantError  string
	}{
		"transient":                  {err: engine.Transient(cause), failures: 3},
		"transient without end":      {err: engine.Transient(cause), failures: 1000, wantError: "still failing after"},
		"not visible, just created":  {err: engine.NotVisible(cause), failures: 3},
		"not visible, long existing": {err: engine.NotVisible(cause), failures: 1, oldNetwork: true, wantError: "Server/web: not yet"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newFakeCloud()
				if test.oldNetwork {
					mustApply(t, c.graph(func(s scope) { engine.Add(s, "main", network{CIDR: "a"}) }))
				}
				var calls atomic.Int32
				c.fail = func(call string) error {
					if call == "create web" && calls.Add(1) <= test.failures {
						return test.err
					}
					return nil
				}
				err := apply(t.Context(), c.graph(pair("a", "")), engine.Options{})
				if test.wantError != "" {
					failsWith(t, err, test.wantError)
					return
				}
				if err != nil {
					t.Fatal(err)
				}
			})
		})
	}
}

func TestInUseListsAgainAndFindsTheHiddenReferrer(t *testing.T) {
	c := newFakeCloud()
	mustApply(t, c.graph(pair("a", "")))
	g := c.graph(nothing)
	plan := mustPlan(t, g)
	c.lag()
	delete(c.listed, "srv-001")
	c.fail = func(call string) error {
		if call == "delete main" {
			c.listed = nil
		}
		return nil
	}
	if _, err := cloud.Apply(t.Context(), g, cloud.Approval{Plan: plan}, heldLock{}, quick); err != nil {
		t.Fatal(err)
	}
	equal(t, c.describe(), nil)
}

func TestFailedListIsNotReadAsEmpty(t *testing.T) {
	c := newFakeCloud()
	c.fail = func(call string) error {
		if call == "list net" {
			return errors.New("page 2 failed")
		}
		return nil
	}
	failsWith(t, apply(t.Context(), c.graph(pair("a", "")), quick), "Network: page 2 failed")
	equal(t, c.log, nil)
}

func TestTheBudgetForRetriesBeginsAtTheFirstFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCloud()
		var attempts atomic.Int32
		c.fail = func(call string) error {
			if call != "create slow" || attempts.Add(1) > 3 {
				return nil
			}
			if attempts.Load() != 2 { // The first and the third fail far into a long piece of work.
				time.Sleep(3 * time.Minute)
			}
			return engine.Transient(errors.New("throttled"))
		}
		err := apply(t.Context(), c.graph(func(s scope) { engine.Add(s, "slow", network{}) }), engine.Options{})
		equal(t, err, nil)
		equal(t, attempts.Load(), 4)
	})
}
