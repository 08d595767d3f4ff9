package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/testing/testrig"
)

// A fakePool launches machines as a scaling group does, which work once they have been surveyed twice.
type fakePool struct {
	size, launched int
	members        []rollout.Member
	// broken machines never join.
	broken bool
	// writesLeft, when it reaches zero, ends the run as a kill would.
	writesLeft              int
	drained                 []string
	fewestWorking, mostSeen int
}

var errKilled = errors.New("killed")

func newPool(size int) *fakePool {
	p := &fakePool{size: size, fewestWorking: size, writesLeft: -1}
	for i := range size {
		p.members = append(p.members, rollout.Member{Instance: fmt.Sprint("old-", i), Outdated: true, Joined: true, Working: true})
	}
	return p
}

func (p *fakePool) write(change func()) error {
	change()
	working := slices.DeleteFunc(slices.Clone(p.members), func(m rollout.Member) bool { return !m.Working })
	p.fewestWorking = min(p.fewestWorking, len(working))
	if p.writesLeft--; p.writesLeft == 0 {
		return errKilled
	}
	return nil
}

func (p *fakePool) Survey(context.Context) ([]rollout.Member, int, error) {
	for i, m := range p.members {
		if !m.Outdated && !p.broken {
			p.members[i].Joined, p.members[i].Working = true, m.Joined
		}
	}
	for ; len(p.members) < p.size; p.launched++ {
		p.members = append(p.members, rollout.Member{Instance: fmt.Sprint("new-", p.launched)})
	}
	p.mostSeen = max(p.mostSeen, len(p.members))
	return slices.Clone(p.members), p.size, nil
}

func (p *fakePool) Grow(_ context.Context, size int) error { return p.write(func() { p.size = size }) }

func (p *fakePool) Drain(_ context.Context, instances []string) error {
	return p.write(func() {
		p.drained = append(p.drained, instances...)
		for i, m := range p.members {
			p.members[i].Working = m.Working && !slices.Contains(instances, m.Instance)
		}
	})
}

func (p *fakePool) Terminate(_ context.Context, instance string, shrink bool) error {
	if !slices.Contains(p.drained, instance) {
		return errors.New(instance + " was not drained")
	}
	return p.write(func() {
		if p.members = slices.DeleteFunc(p.members, func(m rollout.Member) bool { return m.Instance == instance }); shrink {
			p.size--
		}
	})
}

func (p *fakePool) refresh(t *testing.T, size int, policy rollout.Policy) error {
	return (&rollout.Refresh{Policy: policy, Pool: p, Size: size, Run: new(rollout.Run)}).Workers(t.Context())
}

func TestAPoolKeepsItsBoundsWhereverItsRefreshIsKilled(t *testing.T) {
	const size = 5
	for _, policy := range []rollout.Policy{{MaxSurge: 1}, {MaxSurge: 2, MaxUnavailable: 1}, {MaxUnavailable: 2}, {MaxSurge: 9}} {
		synctest.Test(t, func(t *testing.T) {
			for kill, killed := 1, true; killed; kill++ {
				p := newPool(size)
				p.writesLeft = kill
				killed = errors.Is(p.refresh(t, size, policy), errKilled)
				p.writesLeft = -1
				testrig.Must(t, p.refresh(t, size, policy))
				keptBounds := p.fewestWorking >= size-policy.MaxUnavailable && p.mostSeen <= size+policy.MaxSurge
				if p.size != size || p.launched != size || !keptBounds {
					t.Fatalf("with %+v and a kill at write %d: %+v", policy, kill, p)
				}
			}
		})
	}
}

func TestAPoolWhoseNewMachinesDoNotJoinKeepsTheOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, policy := newPool(2), rollout.Policy{MaxSurge: 1}
		p.broken = true
		testrig.Fails(t, p.refresh(t, 2, policy), "no working Node for new-0", "reverting the spec")
		testrig.Equal(t, "the machines that were drained", p.drained, nil)

		for i, m := range p.members { // the spec is reverted
			p.members[i].Outdated = !m.Outdated
		}
		testrig.Must(t, p.refresh(t, 2, policy))
		testrig.Equal(t, "the machines that were drained", p.drained, []string{"new-0"})
		testrig.Equal(t, "the size", p.size, 2)
	})
}

// A busyPool has an autoscaler, which adds two machines during the first drain.
type busyPool struct{ *fakePool }

func (p busyPool) Drain(ctx context.Context, instances []string) error {
	if len(p.drained) == 0 {
		p.size += 2
	}
	return p.fakePool.Drain(ctx, instances)
}

func TestAPoolKeepsWhatAnAutoscalerAddsMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(3)
		refresh := &rollout.Refresh{Policy: rollout.Policy{MaxSurge: 1}, Pool: busyPool{p}, Size: 3, Run: new(rollout.Run)}
		testrig.Must(t, refresh.Workers(t.Context()))
		testrig.Equal(t, "the sizes", []int{p.size, refresh.Size}, []int{5, 5})
	})
}

func TestAPoolDoesNotShrinkOutOfItsEmptierZone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(2)
		p.members[1].Zone = "b" // the new ones all go to the other
		testrig.Must(t, p.refresh(t, 2, rollout.Policy{MaxSurge: 1}))
		testrig.Equal(t, "the size, with the spare that is left to the caller", p.size, 3)
	})
}
