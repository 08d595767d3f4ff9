package dryrun

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/planner/planner/engine"
)

// TextOptions say how a plan is written for people.
type TextOptions struct {
	Color bool
	// Verbose adds the details, previews and full hashes that are otherwise left out.
	Verbose bool
}

var (
	added   = lipgloss.NewStyle().Foreground(lipgloss.Green)
	changed = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	removed = lipgloss.NewStyle().Foreground(lipgloss.Red)
	swapped = lipgloss.NewStyle().Foreground(lipgloss.Magenta)
	faint   = lipgloss.NewStyle().Faint(true)
	strong  = lipgloss.NewStyle().Bold(true)
)

var looks = map[engine.Action]struct {
	sign  string
	style lipgloss.Style
}{
	engine.Create:  {"+", added},
	engine.Update:  {"~", changed},
	engine.Replace: {"±", swapped},
	engine.Delete:  {"-", removed},
}

const (
	maxCauses  = 4
	partIndent = 4
)

type printer struct {
	TextOptions
	// margin is added to every indent.
	margin int
	// showsAccess points out what is public, and keeps the fields that decide access from being left out as details.
	showsAccess bool
	out         strings.Builder
}

func (p *printer) paint(style lipgloss.Style, text string) string {
	if !p.Color {
		return text
	}
	return style.TabWidth(lipgloss.NoTabConversion).Render(text)
}

func (p *printer) line(indent int, parts ...string) {
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	p.out.WriteString(strings.Repeat(" ", p.margin+indent) + strings.Join(parts, " ") + "\n")
}

// WriteText lists each change with its fields, by scope, and a summary line. Warnings are left to the caller.
// Golden files hold this form, so a change to it fails their owners' tests. People read [Report.WriteOutline].
func (r Report) WriteText(w io.Writer, options TextOptions) error {
	p := &printer{TextOptions: options}
	p.losses(r.losses())
	changes, order := r.Plan.Changes, r.byScope()
	for i, index := range order {
		change := changes[index]
		if i == 0 || change.Scope != changes[order[i-1]].Scope {
			p.line(0, p.paint(strong, change.Scope))
		}
		p.change(change)
		p.parts(change)
		if i == len(order)-1 || change.Scope != changes[order[i+1]].Scope {
			p.line(0)
		}
	}
	p.ending(r)
	_, err := io.WriteString(w, p.out.String())
	return err
}

func (p *printer) ending(r Report) {
	p.gaps(r.Plan)
	if cost := r.costLine(); cost != "" {
		p.line(0, cost)
	}
	p.line(0, p.paint(strong, r.headline()))
}

func (r Report) headline() string {
	if len(r.Plan.Changes) == 0 && !r.Plan.Incomplete() {
		return "No changes for " + r.Cluster + "."
	}
	s := r.summary()
	headline := fmt.Sprintf("Plan for %s: %d to create, %d to update, %d to replace, %d to delete.",
		r.Cluster, s.Create, s.Update, s.Replace, s.Delete)
	if s.Destructive > 0 {
		headline += fmt.Sprintf(" Destructive: %d.", s.Destructive)
	}
	return headline
}

func (r Report) costLine() string {
	if r.Cost == (Cost{}) {
		return ""
	}
	return fmt.Sprintf("Monthly cost: %.2f %s (%+.2f), without tax, traffic and what the cluster orders by itself.",
		r.Cost.After, printable(r.Cost.Currency), r.Cost.After-r.Cost.Before)
}

func (p *printer) gaps(plan engine.Plan) {
	if !plan.Incomplete() {
		return
	}
	p.line(0, p.paint(removed, "This plan is incomplete. Applying it prunes nothing."))
	for _, cause := range plan.Unreachable {
		p.line(2, "unreachable:", printable(cause))
	}
	for _, address := range plan.Deferred {
		p.line(2, "not planned:", printable(string(address)))
	}
	p.line(0)
}

// plainText returns one change as WriteOutline shows it, less the indent.
func plainText(change engine.Change, verbose bool) string {
	p := &printer{TextOptions: TextOptions{Verbose: verbose}, showsAccess: true}
	p.change(change)
	return p.unindented()
}

func (p *printer) unindented() string {
	return strings.ReplaceAll(p.out.String()[2:], "\n  ", "\n")
}

// parts prints the parts of a change below it.
func (p *printer) parts(change engine.Change) {
	p.margin += partIndent
	for _, part := range change.Parts {
		p.change(part)
	}
	p.margin -= partIndent
}

// causeList names the first few causes, or all of them if the plan is verbose.
func (p *printer) causeList(causes []engine.Cause) string {
	var names []string
	for _, cause := range causes {
		names = append(names, cause.Path+" of "+string(cause.Address))
	}
	if p.Verbose || len(names) <= maxCauses {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s, and %d more", strings.Join(names[:maxCauses], ", "), len(names)-maxCauses)
}

func (p *printer) change(change engine.Change) {
	look := looks[change.Action]
	var remark string
	switch {
	case change.Action == engine.Replace && change.DeleteFirst:
		remark = "(replace: the old one is deleted first)"
	case change.Action == engine.Replace:
		remark = "(replace)"
	case change.Orphan:
		remark = "(orphan: it stays, and planner lets go of it)"
	case change.Action == engine.Delete && change.ID != change.Name:
		remark = "(" + p.shorten(printable(change.ID)) + ")"
	}
	var owner string
	if change.PartOf != "" && p.margin == 0 {
		owner = "of " + printable(string(change.PartOf))
	}
	p.line(2, p.paint(look.style.Bold(true), look.sign+" "+printable(string(change.Address))), owner, remark)
	p.fields(change)
	for _, grant := range change.Description.Grants {
		if p.showsAccess && grant.Public {
			p.line(6, p.paint(removed, "public: "+sentenceOf(grant)))
		}
	}
	for _, note := range change.Notes {
		p.line(6, p.paint(changed, "note: "+printable(note)))
	}
	for _, loss := range change.Losses {
		if sentence := describeLoss(change, loss); sentence != "" {
			p.line(6, p.paint(removed, "destructive: "+printable(sentence)))
		}
	}
	if len(change.Causes) > 0 {
		p.line(6, p.paint(changed, "because of: "+printable(p.causeList(change.Causes))))
	}
	if change.Refusal != "" {
		p.line(6, p.paint(removed, "refused: "+printable(change.Refusal)))
	}
	if change.Blocker != "" {
		p.line(6, p.paint(removed, "cannot be applied: "+printable(change.Blocker)))
	}
}
