package dryrun

import (
	"bufio"
	"bytes"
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
	for change := range each(r.Plan.Changes) {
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
func (r Report) Document() Document { return r.documentWith(r.Plan.All()) }

func (r Report) documentWith(changes []engine.Change) Document {
	return Document{
		FormatVersion: formatVersion,
		Cluster:       r.Cluster,
		Summary:       r.summary(),
		Cost:          r.Cost,
		Warnings:      append([]string{}, r.Warnings...),
		Incomplete:    r.Plan.Incomplete(),
		Unreachable:   r.Plan.Unreachable,
		Deferred:      r.Plan.Deferred,
		Changes:       changes,
	}
}

// WriteJSON writes the report for scripts. The same plan gives the same bytes.
// It encodes one change at a time, since an encoder holds all of its output twice over.
func (r Report) WriteJSON(w io.Writer) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(r.documentWith([]engine.Change{})); err != nil {
		return err
	}
	if len(r.Plan.Changes) == 0 {
		_, err := encoded.WriteTo(w)
		return err
	}

	// The changes are the document's last member, so they go before its last two brackets.
	out := bufio.NewWriter(w)
	_, _ = out.Write(bytes.TrimSuffix(encoded.Bytes(), []byte("]\n}\n"))) // Flush returns the first error.
	const indent = "    "
	encoder.SetIndent(indent, "  ")
	separator := "\n"
	for change := range each(r.Plan.Changes) {
		encoded.Reset()
		encoded.WriteString(separator + indent)
		if err := encoder.Encode(change); err != nil {
			return err
		}
		_, _ = out.Write(bytes.TrimSuffix(encoded.Bytes(), []byte("\n")))
		separator = ",\n"
	}
	_, _ = out.WriteString("\n  ]\n}\n")
	return out.Flush()
}
