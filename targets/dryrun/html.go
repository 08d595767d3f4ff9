package dryrun

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"sync"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/diagram"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
	//go:embed page_list.js
	listScript string
	//go:embed page_graph.js
	graphScript string
	//go:embed page.js
	mainScript string

	pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pageSource)) })
)

const unchanged = "unchanged"

type page struct {
	Headline, Cost, Gaps, Policy string
	Warnings                     []string
	Style                        template.CSS
	Script                       template.JS
	Losses                       []string
	Sections                     []pageSection
	Actions                      []actionCount
	Graph                        pageGraph
}

// A pageGraph is what page.js draws.
type pageGraph struct {
	Tasks   []pageTask       `json:"tasks"`
	Bundles []diagram.Bundle `json:"bundles"`
}

type pageTask struct {
	Address    string `json:"address"`
	Action     string `json:"action"`
	Needs      []int  `json:"needs"`
	IsDeferred bool   `json:"isDeferred,omitempty"`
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

// WriteHTML writes the report as one page that loads nothing else. It opens on the list of changes, and has their graph too.
func (r Report) WriteHTML(w io.Writer, options HTMLOptions) error {
	pageScript := `"use strict";` + "\n" + listScript + graphScript + mainScript
	gaps := &printer{}
	gaps.gaps(r.Plan)
	p := page{
		Headline: r.headline(),
		Cost:     r.costLine(),
		Gaps:     gaps.out.String(),
		Warnings: r.Warnings,
		Style:    template.CSS(pageStyle),
		Script:   template.JS(pageScript),
		Policy:   fmt.Sprintf("default-src 'none'; style-src %s; script-src %s", sourceHash(pageStyle), sourceHash(pageScript)),
	}
	index := p.draw(r.Plan, options.Nodes)
	p.list(r.Outline(), index)
	return pageTemplate().Execute(w, p)
}

func sourceHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// draw returns the index of each task.
func (p *page) draw(plan engine.Plan, tasks []engine.Node) map[engine.Address]int {
	tasks = withUndeclared(tasks, plan)
	p.Graph = pageGraph{Tasks: make([]pageTask, len(tasks)), Bundles: diagram.Overview(tasks)}
	index := make(map[engine.Address]int, len(tasks))
	for i, needs := range diagram.Needs(tasks) {
		index[tasks[i].Address] = i
		p.Graph.Tasks[i] = pageTask{Address: printable(string(tasks[i].Address)), Action: unchanged, Needs: needs}
	}
	for _, address := range plan.Deferred {
		if i, isTask := index[address]; isTask {
			p.Graph.Tasks[i].IsDeferred = true
		}
	}
	counts := map[engine.Action]int{}
	for change := range each(plan.Changes) {
		counts[change.Action]++
		// A task that is replaced or updated may also have a stale twin that is deleted.
		if task := &p.Graph.Tasks[index[change.Address]]; task.Action == unchanged || change.Action != engine.Delete {
			task.Action = string(change.Action)
		}
	}
	for _, action := range []engine.Action{engine.Create, engine.Update, engine.Replace, engine.Delete} {
		if counts[action] > 0 {
			p.Actions = append(p.Actions, actionCount{string(action), counts[action]})
		}
	}
	return index
}

// withUndeclared adds a node for each change that no task of the graph stands for: a part, or an object that is deleted.
func withUndeclared(tasks []engine.Node, plan engine.Plan) []engine.Node {
	declared := map[engine.Address]bool{}
	for _, task := range tasks {
		declared[task.Address] = true
	}
	tasks = slices.Clone(tasks)
	for change := range each(plan.Changes) {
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
