package dryrun

import (
	"io"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
)

// An Origin says where in the input a field of a change, or with an empty path the whole task, comes from.
type Origin func(change engine.Change, path string) string

// WriteWhy traces the changes at an address back, through the tasks that cause them, to the input.
func (r Report) WriteWhy(w io.Writer, address engine.Address, origin Origin, options TextOptions) error {
	t := tracer{
		printer: &printer{TextOptions: options},
		origin:  origin,
		causes:  causesByAddress(r.Plan.Changes),
		told:    map[engine.Address]bool{},
	}
	for _, change := range r.Plan.Changes {
		if change.Address == address {
			t.trace(change, 0)
			t.parts(change)
			continue
		}
		for _, part := range change.Parts {
			if part.Address == address {
				t.change(part)
				t.trace(change, fieldIndent)
			}
		}
	}
	if t.out.Len() == 0 {
		t.line(0, printable(string(address)), "does not change.")
	}
	_, err := io.WriteString(w, t.out.String())
	return err
}

type tracer struct {
	*printer
	origin Origin
	causes map[engine.Address]*engine.Change
	told   map[engine.Address]bool
}

func (t tracer) trace(change engine.Change, indent int) {
	look := looks[change.Action]
	heading := t.paint(look.style.Bold(true), look.sign+" "+printable(string(change.Address)))
	switch {
	case change.Action == engine.Delete:
		t.line(indent, heading, "goes, since the input no longer calls for it and nothing that stays uses it")
		return
	case t.told[change.Address]:
		t.line(indent, heading, t.paint(faint, "(see above)"))
		return
	case change.Action == engine.Create:
		t.line(indent, heading, "does not exist yet")
		t.source(indent+2, change, "")
		return
	}
	t.told[change.Address] = true
	t.line(indent, heading)
	for _, note := range change.Notes {
		t.line(indent+2, t.paint(changed, "note: "+printable(note)))
	}
	anyExplains := slices.ContainsFunc(change.Fields, func(field engine.FieldChange) bool { return explains(change, field) })
	for _, field := range change.Fields {
		if !t.Verbose && anyExplains && !explains(change, field) {
			continue
		}
		t.line(indent+2, printable(field.Path), "=", t.value(field, false))
		if cause, derived := t.causes[field.CausedBy]; derived {
			t.trace(*cause, indent+4)
		} else {
			t.source(indent+4, change, field.Path)
		}
	}
}

func (t tracer) source(indent int, change engine.Change, path string) {
	if origin := t.origin(change, path); origin != "" {
		t.line(indent, t.paint(strong, "← "+printable(strings.TrimSpace(origin))))
	}
}
