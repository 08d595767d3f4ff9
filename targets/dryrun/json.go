package dryrun

import (
	"encoding/json"
	"io"

	"github.com/planner/planner/engine"
)

const formatVersion = 1

// A Report is a plan as people and scripts read it.
type Report struct {
	Cluster  string
	Warnings []string
	Plan     engine.Plan
	// Cost is zero where it is not known.
	Cost Cost
}

// A Cost is what the cluster costs in a month, before and after the plan, without tax.
type Cost struct {
	Currency string  `json:"currency"`
	Before   float64 `json:"before"`
	After    float64 `json:"after"`
}

type summary struct {
	Create  int `json:"create"`
	Update  int `json:"update"`
	Replace int `json:"replace"`
	Delete  int `json:"delete"`
	// Destructive counts the losses.
	Destructive int `json:"destructive,omitempty"`
}

func (r Report) summary() summary {
	count := map[engine.Action]int{}
	for _, change := range r.Plan.All() {
		count[change.Action]++
	}
	return summary{
		Create:      count[engine.Create],
		Update:      count[engine.Update],
		Replace:     count[engine.Replace],
		Delete:      count[engine.Delete],
		Destructive: len(r.losses()),
	}
}

// A Document is a report as scripts read it.
type Document struct {
	FormatVersion int              `json:"formatVersion"`
	Cluster       string           `json:"cluster"`
	Summary       summary          `json:"summary"`
	Cost          Cost             `json:"monthlyCost,omitzero"`
	Warnings      []string         `json:"warnings"`
	Incomplete    bool             `json:"incomplete,omitempty"`
	Unreachable   []string         `json:"unreachable,omitempty"`
	Deferred      []engine.Address `json:"deferred,omitempty"`
	Changes       []engine.Change  `json:"changes"`
}

// Document returns what WriteJSON writes.
func (r Report) Document() Document {
	return Document{
		FormatVersion: formatVersion,
		Cluster:       r.Cluster,
		Summary:       r.summary(),
		Cost:          r.Cost,
		Warnings:      append([]string{}, r.Warnings...),
		Incomplete:    r.Plan.Incomplete(),
		Unreachable:   r.Plan.Unreachable,
		Deferred:      r.Plan.Deferred,
		Changes:       r.Plan.All(),
	}
}

// WriteJSON writes the report for scripts. The same plan gives the same bytes.
func (r Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r.Document())
}
