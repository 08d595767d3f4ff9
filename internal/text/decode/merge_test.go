package decode_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/planner/planner/internal/text/decode"
)

type fleet struct {
	Groups []group `json:"groups"`
}

type group struct {
	Name   string            `json:"name"`
	Note   string            `json:"note"`
	File   string            `json:"file" path:"true"`
	Labels map[string]string `json:"labels"`
	Zones  []string          `json:"zones"`
}

// awkwardTexts must come back from a merged document's YAML as they went in.
var awkwardTexts = []string{"a", "null", "~", "007", "1.30", "yes", "<<", " led\nby space", "\nled by break", "two\n  lines\n\n", "#: *"}

// An editor writes a layer at random, and makes each of its changes to plain Go values too.
type editor struct {
	random *rand.Rand
	wanted *fleet
	dir    string
}

func (e editor) chance() bool { return e.random.IntN(3) == 0 }

func (e editor) layer() string {
	var items []string
	for _, n := range e.random.Perm(5)[:1+e.random.IntN(4)] {
		name := fmt.Sprint("g", n)
		i := slices.IndexFunc(e.wanted.Groups, func(g group) bool { return g.Name == name })
		if i >= 0 && e.chance() {
			items = append(items, "{name: "+name+", remove: true}")
			e.wanted.Groups = slices.Delete(e.wanted.Groups, i, i+1)
			continue
		}
		if i < 0 {
			i = len(e.wanted.Groups)
			e.wanted.Groups = append(e.wanted.Groups, group{Name: name, Labels: map[string]string{}})
		}
		items = append(items, "{name: "+name+e.fields(&e.wanted.Groups[i])+e.labels(&e.wanted.Groups[i])+"}")
	}
	return "groups:\n- " + strings.Join(items, "\n- ") + "\n"
}

func (e editor) fields(g *group) (text string) {
	switch {
	case e.chance():
		g.Note = awkwardTexts[e.random.IntN(len(awkwardTexts))]
		quoted, _ := json.Marshal(g.Note)
		text += ", note: " + string(quoted)
	case g.Note != "" && e.chance():
		g.Note = ""
		text += ", note: null"
	}
	if e.chance() {
		g.File = e.dir + "/key"
		text += ", file: key"
	}
	if e.chance() {
		g.Zones = []string{"a", "b", "c"}[e.random.IntN(4):]
		text += ", zones: [" + strings.Join(g.Zones, ", ") + "]"
	}
	return text
}

func (e editor) labels(g *group) string {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(g.Labels)) {
		if e.chance() {
			delete(g.Labels, key)
			labels = append(labels, key+": ~")
		}
	}
	g.Labels["by."+e.dir] = e.dir
	labels = append(labels, "by."+e.dir+": "+e.dir)
	return ", labels: {" + strings.Join(labels, ", ") + "}"
}

func onlyDocument(t *testing.T, file, text string) *decode.Document {
	t.Helper()
	documents, problems := decode.Split(file, []byte(text))
	if problems != nil {
		t.Fatal(problems)
	}
	return documents[0]
}

func TestLayersMergeAsTheirEditsWould(t *testing.T) {
	for seed := range uint64(300) {
		var wanted fleet
		var merged decode.Layer
		var input string
		random := rand.New(rand.NewPCG(seed, 0))
		for i, dir := range []string{"one", "two", "three", "four"}[:1+random.IntN(4)] {
			text := editor{random, &wanted, dir}.layer()
			input += "--- # " + dir + "\n" + text
			layer := decode.ReadLayer(onlyDocument(t, dir, text), &fleet{}, decode.LayerOptions{Dir: dir, IsOverlay: i > 0})
			if i > 0 {
				layer = layer.Over(merged)
			}
			merged = layer
		}

		document := merged.Document(".")
		text, err := document.PlainYAML()
		if err != nil {
			t.Fatal(err)
		}
		for _, d := range []*decode.Document{document, onlyDocument(t, "printed", string(text))} {
			var got fleet
			decode.Into(d, &got)
			if diff := cmp.Diff(wanted, got, cmpopts.EquateEmpty()); diff != "" || d.Problems() != nil {
				t.Fatalf("seed %d: %v\n%s\n%s", seed, d.Problems(), diff, input)
			}
		}
		for i, g := range wanted.Groups {
			for key, file := range g.Labels {
				if got := document.Position(fmt.Sprintf("groups[%d].labels.%s", i, key)); got.File != file {
					t.Fatalf("seed %d: the label %s of %s is said to be at %s\n%s", seed, key, g.Name, got, input)
				}
			}
		}
	}
}

func TestAnAliasThatRepeatsItselfStopsALayer(t *testing.T) {
	type withValues struct {
		Values json.RawMessage `json:"values"`
	}
	layer := decode.ReadLayer(onlyDocument(t, "a", "values: &a {b: *a, c: *a}"), &withValues{}, decode.LayerOptions{})
	if err := layer.Document(".").Problems().Err(); err == nil || !strings.Contains(err.Error(), "expands past the limit") {
		t.Errorf("got %v", err)
	}
}
