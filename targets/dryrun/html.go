package dryrun

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/diagram"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string

	pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pageSource)) })
)

// The graph's measures, in pixels.
const (
	boxWidth, boxHeight    = 200, 34
	columnWidth, rowHeight = 244, 42
	margin                 = 12
	// boxLetters fit in a box's width.
	boxLetters = 27
)

const unchanged = "unchanged"

type page struct {
	Headline, Cost, Gaps, Policy string
	Warnings                     []string
	Style                        template.CSS
	Script                       template.JS
	Width, Height                int
	BoxWidth, BoxHeight          int
	Boxes                        []box
	Edges                        []edge
	// Grave are the boxes whose changes need a second look.
	Grave   []box
	Actions []actionCount
}

type box struct {
	Index, X, Y                 int
	Address, Kind, Name, Action string
	Gravity, Diff               string
}

type edge struct {
	From, To int
	Path     string
}

type actionCount struct {
	Action string
	Count  int
}

// HTMLOptions say how a plan is written as a page.
type HTMLOptions struct {
	// Nodes are those of the graph that was planned, which the page draws.
	Nodes []engine.Node
}

// WriteHTML writes the report as one page that loads nothing else.
func (r Report) WriteHTML(w io.Writer, options HTMLOptions) error {
	gaps := &printer{}
	gaps.gaps(r.Plan)
	p := page{
		Headline: r.headline(), Cost: r.costLine(), Gaps: gaps.out.String(), Warnings: r.Warnings, BoxWidth: boxWidth, BoxHeight: boxHeight,
		Style: template.CSS(pageStyle), Script: template.JS(pageScript),
		Policy: fmt.Sprintf("default-src 'none'; style-src %s; script-src %s", sourceHash(pageStyle), sourceHash(pageScript)),
	}
	p.draw(r.Plan, options.Nodes)
	return pageTemplate().Execute(w, p)
}

func sourceHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (p *page) draw(plan engine.Plan, tasks []engine.Node) {
	changes, declared := map[engine.Address][]engine.Change{}, map[engine.Address]bool{}
	for _, task := range tasks {
		declared[task.Address] = true
	}
	tasks = slices.Clone(tasks)
	for _, change := range plan.All() {
		changes[change.Address] = append(changes[change.Address], change)
		if declared[change.Address] {
			continue
		}
		// A part, and what is deleted, is in no graph.
		node := engine.Node{Address: change.Address}
		if change.PartOf != "" {
			node.DependsOn = []engine.Address{change.PartOf}
		}
		tasks = append(tasks, node)
		declared[change.Address] = true
	}
	counts := map[string]int{}
	for i, place := range diagram.Layout(tasks) {
		b := newBox(tasks[i].Address, changes[tasks[i].Address])
		if slices.Contains(plan.Deferred, tasks[i].Address) {
			b.Diff = b.Address + " could not be planned.\n"
		}
		b.Index, b.X, b.Y = i, margin+place.Column*columnWidth, margin+place.Row*rowHeight
		p.Boxes, p.Width, p.Height = append(p.Boxes, b), max(p.Width, b.X+boxWidth+margin), max(p.Height, b.Y+boxHeight+margin)
		if counts[b.Action]++; b.Gravity != "" {
			p.Grave = append(p.Grave, b)
		}
		for _, need := range place.Needs {
			x1, y1, x2, y2 := p.Boxes[need].X+boxWidth, p.Boxes[need].Y+boxHeight/2, b.X, b.Y+boxHeight/2
			p.Edges = append(p.Edges, edge{need, i, fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, (x1+x2)/2, y1, (x1+x2)/2, y2, x2, y2)})
		}
	}
	for _, action := range []string{string(engine.Create), string(engine.Update), string(engine.Replace), string(engine.Delete), unchanged} {
		p.Actions = append(p.Actions, actionCount{action, counts[action]})
	}
}

func newBox(address engine.Address, changes []engine.Change) box {
	b := box{Address: printable(string(address)), Action: unchanged}
	b.Kind, b.Name, _ = strings.Cut(b.Address, "/")
	if letters := []rune(b.Name); len(letters) > boxLetters { // the end tells most
		b.Name = "…" + string(letters[len(letters)-boxLetters+1:])
	}
	for _, change := range changes {
		if b.Diff += plainText(change, true); b.Action == unchanged || change.Action != engine.Delete {
			b.Action = string(change.Action)
		}
		if s := sections[sectionOf(change)]; !s.folded {
			b.Gravity = s.title
		}
	}
	if sign := looks[engine.Action(b.Action)].sign; sign != "" {
		b.Kind = sign + " " + b.Kind
	}
	b.Diff = cmp.Or(b.Diff, b.Address+" does not change.\n")
	return b
}
