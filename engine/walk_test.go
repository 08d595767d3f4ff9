package engine_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/cloud"
)

func slow(d time.Duration) server {
	return server{OnReady: func(ctx context.Context) error {
		end := time.Now().Add(d)
		return engine.Wait(ctx, "the server", time.Hour, func(context.Context) error {
			if time.Now().Before(end) {
				return engine.Transient(errors.New("booting"))
			}
			return nil
		})
	}}
}

// An endless create goes on for as long as it may.
type endless struct{}

type endlessObject = engine.Object[endless, int]

func (endless) Kind() string                                              { return "Endless" }
func (endless) List(context.Context, *fakeCloud) ([]endlessObject, error) { return nil, nil }
func (endless) Delete(context.Context, *fakeCloud, endlessObject) error   { return nil }

func (endless) Create(ctx context.Context, _ *fakeCloud, _ engine.Request) (endlessObject, error) {
	<-ctx.Done()
	return endlessObject{}, ctx.Err()
}

type expiringLock time.Time

func (l expiringLock) Held() error {
	if time.Now().After(time.Time(l)) {
		return errors.New("the lock was lost")
	}
	return nil
}

func TestALostLockEndsAWriteInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		g := newFakeCloud().graph(func(s scope) { engine.Add(s, "rollout", endless{}) })
		_, err := cloud.Apply(t.Context(), g, cloud.Approval{Plan: mustPlan(t, g)}, expiringLock(began.Add(time.Minute)), engine.Options{})
		failsWith(t, err, "the lock was lost")
		equal(t, time.Since(began).Round(time.Second), time.Minute)
	})
}

func TestWalkHasNoWavesAndWaitingHoldsNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFakeCloud().graph(func(s scope) {
			engine.Add(s, "a2", slow(time.Second)).DependsOn(engine.Add(s, "a1", slow(10*time.Second)))
			engine.Add(s, "b2", slow(9*time.Second)).DependsOn(engine.Add(s, "b1", slow(time.Second)))
		})
		began := time.Now()
		result, err := cloud.Apply(t.Context(), g, cloud.Approval{Plan: mustPlan(t, g)}, heldLock{}, engine.Options{Concurrency: 1})
		if err != nil {
			t.Fatal(err)
		}
		// This clock is simulated. Waves would take 19 s, and a held slot 21 s.
		if elapsed := time.Since(began); elapsed < 11*time.Second || elapsed > 12*time.Second {
			t.Errorf("took %s", elapsed)
		}
		chain := result.CriticalPath()
		equal(t, []engine.Address{chain[0].Address, chain[1].Address}, []engine.Address{"Server/a1", "Server/a2"})
	})
}

func TestConcurrencyIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCloud()
		c.fail = func(call string) error {
			if strings.HasPrefix(call, "create") {
				time.Sleep(time.Second)
			}
			return nil
		}
		began := time.Now()
		err := apply(t.Context(), c.graph(func(s scope) {
			for i := range 6 {
				engine.Add(s, strconv.Itoa(i), network{})
			}
		}), engine.Options{Concurrency: 2})
		equal(t, err, nil)
		equal(t, time.Since(began), 3*time.Second)
	})
}

func TestTheLongestChainGetsAFreeSlotFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCloud()
		c.fail = func(call string) error {
			if strings.HasPrefix(call, "create") {
				time.Sleep(time.Second)
			}
			return nil
		}
		var finished []engine.Address
		equal(t, apply(t.Context(), c.graph(func(s scope) {
			for i := range 20 {
				if ref := engine.Add(s, strconv.Itoa(i), network{}); i == 10 {
					engine.Add(s, "web", server{Network: ref.ID()})
				}
			}
		}), engine.Options{Concurrency: 1, OnEvent: func(event engine.Event) {
			if event.Type == engine.Finished {
				finished = append(finished, event.Address)
			}
		}}), nil)
		equal(t, slices.Contains(finished[:2], "Network/10"), true) // the first takes a slot that nobody waits for
	})
}

func TestWaitIsBoundedAndSaysWhatFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waits []string
		err := apply(t.Context(), newFakeCloud().graph(func(s scope) { engine.Add(s, "web", slow(2*time.Hour)) }),
			engine.Options{OnEvent: func(e engine.Event) {
				if e.Type == engine.Waiting {
					waits = append(waits, e.Message)
				}
			}})
		failsWith(t, err, "Server/web: gave up after 1h0m0s of waiting for the server: booting")
		equal(t, waits, []string{"the server"})
	})
}

func TestInterruptFinishesWritesAndEndsWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		c := newFakeCloud()
		c.fail = func(call string) error {
			if call == "create main" {
				time.Sleep(time.Second)
				interrupt()
				time.Sleep(time.Second)
			}
			return nil
		}
		err := apply(ctx, c.graph(func(s scope) {
			pair("a", "")(s)
			engine.Add(s, "waiting", slow(time.Hour))
		}), engine.Options{})
		equal(t, err.Error(), "interrupted: context canceled")
		equal(t, c.log, []string{"create waiting", "create main"})
	})
}

func TestWaitLooksSoonerAfterACheapProbe(t *testing.T) {
	looksInASecond := func(mark func(error) error) (looks int) {
		synctest.Test(t, func(t *testing.T) {
			due := time.Now().Add(time.Second)
			err := engine.Wait(t.Context(), "the time", time.Minute, func(context.Context) error {
				if !time.Now().Before(due) {
					return mark(nil)
				}
				looks++
				return mark(errors.New("not yet"))
			})
			equal(t, err, nil)
		})
		return looks
	}
	equal(t, looksInASecond(engine.Transient), 10)
	equal(t, looksInASecond(engine.Cheap), 50)
}
