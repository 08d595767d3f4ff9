package engine_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/dryrun"
)

// TestMain fixes the seed. Pass -rapid.seed and -rapid.checks to search further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// wish is a spec: rows by name, with a server's parent given by name too.
type wish map[string]row

func (w wish) declare(s scope) {
	ids := map[string]engine.Value[engine.ID[network]]{}
	for _, name := range slices.Sorted(maps.Keys(w)) { // networks sort first
		if r := w[name]; r.kind == "net" {
			ids[name] = engine.Add(s, name, network{CIDR: r.shape, Label: engine.Known(r.label)}).ID()
		} else {
			engine.Add(s, name, server{Network: ids[r.parent], Size: r.shape, Label: engine.Known(r.label)})
		}
	}
}

func (w wish) describe() (lines []string) {
	for name, r := range w {
		lines = append(lines, fmt.Sprint(name, " ", r.shape, " ", r.label, " ", w[r.parent].name))
	}
	slices.Sort(lines)
	return lines
}

func TestRandomHistoriesConverge(t *testing.T) {
	oneOf := func(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	rapid.Check(t, func(t *rapid.T) {
		c, wanted := newFakeCloud(), wish{}
		converge := func(t *rapid.T) {
			c.settle()
			g := c.graph(wanted.declare)
			if err := apply(t.Context(), g, quick); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(wanted.describe(), c.describe()); diff != "" {
				t.Fatalf("(-wanted +cloud):\n%s", diff)
			}
			if plan, _, err := dryrun.Plan(t.Context(), g, quick); err != nil || len(plan.Changes) > 0 {
				t.Fatalf("plan after apply: %v, %v", actions(plan), err)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"edit a network": func(t *rapid.T) {
				name := oneOf(t, "n1", "n2")
				wanted[name] = row{kind: "net", name: name, shape: oneOf(t, "a", "b"), label: oneOf(t, "", "x", "y")}
			},
			"edit a server": func(t *rapid.T) {
				name := oneOf(t, "s1", "s2", "s3")
				wanted[name] = row{name: name, parent: oneOf(t, "n1", "n2"), shape: oneOf(t, "a", "b"), label: oneOf(t, "", "x", "y")}
			},
			"remove": func(t *rapid.T) { delete(wanted, oneOf(t, "n1", "n2", "s1", "s2", "s3")) },
			"delete a server out of band": func(t *rapid.T) {
				name := oneOf(t, "s1", "s2", "s3")
				maps.DeleteFunc(c.objects, func(_ string, r row) bool { return r.name == name })
			},
			"lag":      func(*rapid.T) { c.lag() },
			"converge": converge,
			"apply, and perhaps crash": func(t *rapid.T) {
				c.dead, c.killAt = false, rapid.IntRange(1, 12).Draw(t, "killAt")
				if err := apply(t.Context(), c.graph(wanted.declare), quick); err != nil && !c.dead && c.listed == nil {
					t.Fatalf("failed with neither a crash nor lag: %v", err)
				}
			},
			"": func(t *rapid.T) {
				seen := map[row]bool{}
				for _, r := range c.objects {
					identity := row{name: r.name, parent: r.parent, shape: r.shape}
					if seen[identity] {
						t.Fatalf("a duplicate of %v", identity)
					}
					seen[identity] = true
				}
			},
		})
		converge(t)
		clear(wanted)
		converge(t)
	})
}
