package engine_test

import (
	"strings"
	"testing"

	"github.com/planner/planner/engine"
)

func TestAFieldHasTheOriginOfItsNearestHolder(t *testing.T) {
	g := engine.NewGraph("test")
	s := engine.NewScope(g, "cloud", engine.Known(newFakeCloud()))
	silent := engine.Add(s, "silent", network{})
	task := engine.Add(s, "main", network{}).From(engine.At("net", "all").WithSame("cidr").With(engine.Origins{
		"tags":        engine.Under("net.tags", "tags"),
		"link":        engine.At("links"),
		"link.ranges": engine.At("access"),
		"state":       engine.Described("drift"),
	}))
	origin, _ := g.Origin(task.Address())
	for field, want := range map[string]string{
		"":               "net all",
		"cidrs":          "net all",
		"cidr":           "net.cidr",
		"tags.team":      "net.tags.team tags.team",
		"link.speed":     "links",
		"link.ranges[0]": "access",
		"state":          "drift",
	} {
		found := origin.Field(field)
		if got := strings.Join(found.Paths, " ") + found.Note; got != want {
			t.Errorf("the origin of %q is %q, want %q", field, got, want)
		}
	}
	for _, address := range []engine.Address{silent.Address(), "network/absent"} {
		if _, found := g.Origin(address); found {
			t.Errorf("%s has an origin", address)
		}
	}
}

func TestAGraphCanDiscardItsOrigins(t *testing.T) {
	g := engine.NewGraph("test")
	g.DiscardOrigins()
	task := engine.Add(engine.NewScope(g, "cloud", engine.Known(newFakeCloud())), "main", network{}).From(engine.At("net"))
	_, found := g.Origin(task.Address())
	equal(t, found, false)
}
