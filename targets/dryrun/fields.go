package dryrun

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/terminal"
)

const (
	fieldIndent = 6
	// maxAligned keeps one long path from pushing every value off the screen.
	maxAligned = 32
	// maxDetails is how many details of an update are shown. A definition's new schema can have thousands.
	maxDetails  = 20
	maxListLine = 160
)

func (p *printer) fields(change engine.Change) {
	var shown []engine.FieldChange
	width := 0
	room := maxDetails
	if isWhole(change) {
		room = 0
	}
	for _, field := range change.Fields {
		decidesAccess := p.showsAccess && slices.Contains(change.Description.AccessFields, field.Path)
		if field.Detail && !p.Verbose && !decidesAccess {
			_, isLong := multiline(field.After)
			if room == 0 || isLong {
				continue
			}
			room--
		}
		shown = append(shown, field)
		if len(field.Path) <= maxAligned {
			width = max(width, len(field.Path))
		}
	}
	for _, field := range shown {
		p.field(field, width, isWhole(change))
	}
	if hidden := len(change.Fields) - len(shown); hidden > 0 {
		p.line(fieldIndent, p.paint(faint, fmt.Sprintf("(%d more with --verbose)", hidden)))
	}
}

// isWhole reports whether a change's fields are all of a new object, and not what differs from an old one.
func isWhole(change engine.Change) bool {
	return change.Action == engine.Create || (change.Action == engine.Replace && change.PartOf != "")
}

func (p *printer) field(field engine.FieldChange, width int, creating bool) {
	before, beforeIsLong := multiline(field.Before)
	after, afterIsLong := multiline(field.After)
	asDiff := (beforeIsLong || afterIsLong) && !field.Unknown

	if had, wanted, ok := longLists(field); ok {
		before, after = had, wanted
		asDiff = true
	}
	value := p.value(field, creating)
	switch {
	case asDiff && field.SensitiveBefore:
		value = p.paint(faint, "(sensitive)") + " -> |"
	case asDiff:
		value = "|"
	}
	var why, cause string
	if field.ForcesReplacement {
		why = p.paint(removed, "# forces replacement")
	}
	if field.CausedBy != "" {
		cause = p.paint(faint, "from "+printable(string(field.CausedBy)))
	}
	var item string
	if field.Item != "" {
		item = p.paint(faint, "# "+printable(field.Item))
	}
	p.line(fieldIndent, fmt.Sprintf("%-*s =", width, printable(field.Path)), value, item, cause, why)

	if asDiff {
		p.diff(before, after)
	}
	if preview, isLong := multiline(field.Preview); p.Verbose && isLong {
		p.line(fieldIndent+2, p.paint(faint, "a preview, with stand-ins for what is not known:"))
		for line := range strings.Lines(preview) {
			p.line(fieldIndent+4, p.paint(faint, printable(strings.TrimSuffix(line, "\n"))))
		}
	}
}

func (p *printer) value(field engine.FieldChange, creating bool) string {
	show := func(raw json.RawMessage) string {
		if text, isLong := multiline(raw); isLong {
			return fmt.Sprintf("(%d lines)", strings.Count(strings.TrimSuffix(text, "\n"), "\n")+1)
		}
		if raw == nil {
			return "(none)"
		}
		return p.shorten(printable(string(raw)))
	}
	after := show(field.After)
	switch {
	case field.Unknown:
		after = p.paint(faint, "(known after apply)")
		if preview, isLong := multiline(field.Preview); isLong {
			after += p.paint(faint, fmt.Sprintf(" at most %d bytes,", len(preview)))
		}
	case field.Unfinished:
		// The kind may remove the value, put a setting back, or finish a job, so "(none)" would mislead.
		after = "(corrected)"
	case field.Removed:
		return p.paint(faint, "(sensitive)") + " -> (none)"
	case field.Sensitive:
		after = p.paint(faint, "(sensitive)")
	}
	if field.SensitiveBefore {
		return p.paint(faint, "(sensitive)") + " -> " + after
	}
	if creating || field.Sensitive || (field.Unknown && field.Before == nil) {
		return after
	}
	return show(field.Before) + " -> " + after
}

func (p *printer) diff(before, after string) {
	// The error is for edits that do not fit the text, and these were made from it.
	unified, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), 2)
	for i, hunk := range unified.Hunks {
		if i > 0 || hunk.FromLine > 1 {
			p.line(fieldIndent+2, p.paint(faint, "..."))
		}
		for _, line := range hunk.Lines {
			text := printable(strings.TrimSuffix(line.Content, "\n"))
			switch line.Kind {
			case udiff.Insert:
				text = p.paint(added, strings.TrimSpace("+ "+text))
			case udiff.Delete:
				text = p.paint(removed, strings.TrimSpace("- "+text))
			case udiff.Equal:
				text = "  " + text
			}
			p.line(fieldIndent+2, text)
		}
	}
}

// longLists returns a line for each item of a list that changes, such as a program's flags.
// It does so only if the old and the new list would not fit on one line.
func longLists(field engine.FieldChange) (before, after string, ok bool) {
	var had, wanted []json.RawMessage
	isLong := len(field.Before)+len(field.After) > maxListLine
	if !isLong || json.Unmarshal(field.Before, &had) != nil || json.Unmarshal(field.After, &wanted) != nil {
		return "", "", false
	}
	lines := func(items []json.RawMessage) string {
		var text strings.Builder
		for _, item := range items {
			text.WriteString(string(item) + "\n")
		}
		return text.String()
	}
	return lines(had), lines(wanted), true
}

// multiline returns a value as text, and whether it has line breaks.
func multiline(raw json.RawMessage) (string, bool) {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return string(raw), false
	}
	return text, strings.Contains(text, "\n")
}

var fullHash = regexp.MustCompile(`\b([0-9a-f]{12})[0-9a-f]{52}\b`)

func (p *printer) shorten(text string) string {
	if p.Verbose {
		return text
	}
	return fullHash.ReplaceAllString(text, "$1…")
}

func printable(text string) string { return terminal.Printable(text) }
