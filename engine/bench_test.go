//go:build linux

package engine_test

import (
	"context"
	"math"
	"math/rand/v2"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

const layerWidth = 100

// cell is a task of the layered graph, which uses three outputs of the layer before.
type cell struct {
	A     engine.Value[engine.ID[cell]] `plan:"a,replace"`
	B     engine.Value[engine.ID[cell]] `plan:"b,replace"`
	C     engine.Value[engine.ID[cell]] `plan:"c,replace"`
	Sleep time.Duration                 `plan:"-"`
}

type cellObject = engine.Object[cell, struct{}]

func (cell) Kind() string { return "Cell" }

func (cell) List(_ context.Context, world []cellObject) ([]cellObject, error) { return world, nil }

func (c cell) Create(_ context.Context, _ []cellObject, request engine.Request) (cellObject, error) {
	time.Sleep(c.Sleep)
	return cellObject{ID: engine.ID[cell](request.Name), Name: request.Name, Spec: c}, nil
}

func (cell) Delete(context.Context, []cellObject, cellObject) error { return nil }

func inputsOf(i int) [3]int {
	layer := i - i%layerWidth - layerWidth
	return [3]int{layer + i%layerWidth, layer + (i*7+1)%layerWidth, layer + (i*13+2)%layerWidth}
}

// layered calls add for each cell in turn, wired to the IDs that it returned earlier.
func layered(n int, add func(i int, c cell) engine.Value[engine.ID[cell]]) {
	ids := make([]engine.Value[engine.ID[cell]], n)
	for i := range ids {
		var c cell
		if in := inputsOf(i); i >= layerWidth {
			c = cell{A: ids[in[0]], B: ids[in[1]], C: ids[in[2]]}
		}
		ids[i] = add(i, c)
	}
}

// usage returns what this process has used so far.
func usage(b *testing.B) (cpu time.Duration, peakMB float64) {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		b.Fatal(err)
	}
	return time.Duration(used.Utime.Nano() + used.Stime.Nano()), float64(used.Maxrss) * 1024 / 1e6
}

func BenchmarkNoChangePlan(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			world := make([]cellObject, n)
			layered(n, func(i int, c cell) engine.Value[engine.ID[cell]] {
				world[i] = cellObject{ID: engine.ID[cell](strconv.Itoa(i)), Name: strconv.Itoa(i), Spec: c}
				return engine.Known(world[i].ID)
			})
			before, _ := usage(b)
			for b.Loop() {
				g := engine.NewGraph("bench")
				s := engine.NewScope(g, "memory", engine.Known(world))
				layered(n, func(i int, c cell) engine.Value[engine.ID[cell]] { return engine.Add(s, world[i].Name, c).ID() })
				if plan, _, err := dryrun.Plan(b.Context(), g, engine.Options{}); err != nil || len(plan.Changes) > 0 {
					b.Fatal(len(plan.Changes), err)
				}
			}
			after, peak := usage(b)
			b.ReportMetric((after-before).Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(peak, "peak-MB")
		})
	}
}

func BenchmarkMakespan(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	g := engine.NewGraph("bench")
	s := engine.NewScope(g, "memory", engine.Known([]cellObject(nil)))
	finish := make([]time.Duration, 1000)
	var criticalPath time.Duration
	layered(len(finish), func(i int, c cell) engine.Value[engine.ID[cell]] {
		c.Sleep = min(time.Duration(float64(20*time.Millisecond)*math.Exp(1.2*random.NormFloat64())), 2*time.Second)
		finish[i] = c.Sleep
		if i >= layerWidth {
			in := inputsOf(i)
			finish[i] += max(finish[in[0]], finish[in[1]], finish[in[2]])
		}
		criticalPath = max(criticalPath, finish[i])
		return engine.Add(s, strconv.Itoa(i), c).ID()
	})
	plan, _, err := dryrun.Plan(b.Context(), g, engine.Options{})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := cloud.Apply(b.Context(), g, cloud.Approval{Plan: plan}, heldLock{}, engine.Options{}); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(criticalPath), "x-critical-path")
}
