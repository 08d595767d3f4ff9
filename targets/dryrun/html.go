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

// These are the graph's measures, in pixels.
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
	// Alerts are the boxes whose changes need a second look.
	Alerts  []box
	Actions []actionCount
}

type box struct {
	Index, X, Y                 int
	Address, Kind, Name, Action string
	Alert, Diff                 string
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
	// Nodes are the tasks of the graph that was planned, which the page draws.
	Nodes []engine.Node
}

// WriteHTML writes the report as one page that loads nothing else.
func (r Report) WriteHTML(w io.Writer, options HTMLOptions) error {
	gaps := &printer{}
	gaps.gaps(r.Plan)
	p := page{
		Headline:  r.headline(),
		Cost:      r.costLine(),
		Gaps:      gaps.out.String(),
		Warnings:  r.Warnings,
		BoxWidth:  boxWidth,
		BoxHeight: boxHeight,
		Style:     template.CSS(pageStyle),
		Script:    template.JS(pageScript),
		Policy:    fmt.Sprintf("default-src 'none'; style-src %s; script-src %s", sourceHash(pageStyle), sourceHash(pageScript)),
	}
	p.draw(r.Plan, options.Nodes)
	return pageTemplate().Execute(w, p)
}

func sourceHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (p *page) draw(plan engine.Plan, tasks []engine.Node) {
	changes := map[engine.Address][]engine.Change{}
	for _, change := range plan.All() {
		changes[change.Address] = append(changes[change.Address], change)
	}
	tasks = withUndeclared(tasks, plan)
	counts := map[string]int{}
	for i, place := range diagram.Layout(tasks) {
		address := tasks[i].Address
		b := newBox(address, changes[address])
		if slices.Contains(plan.Deferred, address) {
			b.Diff = b.Address + " could not be planned.\n"
		}
		p.addBox(b, place)
		counts[b.Action]++
	}
	for _, action := range []engine.Action{engine.Create, engine.Update, engine.Replace, engine.Delete, unchanged} {
		p.Actions = append(p.Actions, actionCount{string(action), counts[string(action)]})
	}
}

// withUndeclared adds a node for each change that no task of the graph stands for: a part, or an object that is deleted.
func withUndeclared(tasks []engine.Node, plan engine.Plan) []engine.Node {
	declared := map[engine.Address]bool{}
	for _, task := range tasks {
		declared[task.Address] = true
	}
	tasks = slices.Clone(tasks)
	for _, change := range plan.All() {
		if declared[change.Address] {
			continue
		}
		node := engine.Node{Address: change.Address}
		if change.PartOf != "" {
			node.DependsOn = []engine.Address{change.PartOf}
		}
		tasks = append(tasks, node)
		declared[change.Address] = true
	}
	return tasks
}

// addBox puts a box in its place, with an edge from each box that it needs.
func (p *page) addBox(b box, place diagram.Place) {
	b.Index = len(p.Boxes)
	b.X = margin + place.Column*columnWidth
	b.Y = margin + place.Row*rowHeight
	p.Boxes = append(p.Boxes, b)
	p.Width = max(p.Width, b.X+boxWidth+margin)
	p.Height = max(p.Height, b.Y+boxHeight+margin)
	if b.Alert != "" {
		p.Alerts = append(p.Alerts, b)
	}
	for _, need := range place.Needs {
		p.Edges = append(p.Edges, edge{From: need, To: b.Index, Path: curve(p.Boxes[need], b)})
	}
}

// curve returns the SVG path from the right side of one box to the left side of another.
func curve(from, to box) string {
	x1, y1 := from.X+boxWidth, from.Y+boxHeight/2
	x2, y2 := to.X, to.Y+boxHeight/2
	middle := (x1 + x2) / 2
	return fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, middle, y1, middle, y2, x2, y2)
}

func newBox(address engine.Address, changes []engine.Change) box {
	b := box{Address: printable(string(address)), Action: unchanged}
	b.Kind, b.Name, _ = strings.Cut(b.Address, "/")
	if letters := []rune(b.Name); len(letters) > boxLetters { // the end tells most
		b.Name = "…" + string(letters[len(letters)-boxLetters+1:])
	}
	for _, change := range changes {
		b.Diff += plainText(change, true)
		if b.Action == unchanged || change.Action != engine.Delete {
			b.Action = string(change.Action)
		}
		if s := sections[sectionOf(change)]; !s.folded {
			b.Alert = s.title
		}
	}
	if sign := looks[engine.Action(b.Action)].sign; sign != "" {
		b.Kind = sign + " " + b.Kind
	}
	b.Diff = cmp.Or(b.Diff, b.Address+" does not change.\n")
	return b
}
