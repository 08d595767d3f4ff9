package dryrun

import (
	"io"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/planner/planner/engine"
)

const groupedHint = "The creates are shown in groups. --verbose shows each with its fields."

// WriteOutline writes the changes in the order of their [Outline], and a summary line. Warnings are left to the caller.
// Unless it is verbose, it shows a long plan's creates in groups.
func (r Report) WriteOutline(w io.Writer, options TextOptions) error {
	p := &printer{TextOptions: options, showsAccess: true}
	outline := r.Outline()
	isGrouped := !options.Verbose && outline.isLong()
	p.losses(outline.Losses)
	for i, section := range outline.Sections {
		// The list of losses has that heading already.
		if i > 0 || section.Topic != Destructive {
			p.line(0, p.paint(headingStyle(section.Topic), section.Topic.String()))
		}
		p.section(section, isGrouped)
		p.line(0)
	}
	if isGrouped {
		p.line(0, p.paint(faint, groupedHint))
	}
	p.ending(r)
	_, err := io.WriteString(w, p.out.String())
	return err
}

func headingStyle(topic Topic) lipgloss.Style {
	if topic <= Destructive {
		return removed.Bold(true)
	}
	return strong
}

func (s Section) shown(isGrouped bool) (single []engine.Change, groups []Group) {
	if isGrouped {
		return s.Split()
	}
	return s.Changes, nil
}

func (p *printer) section(section Section, isGrouped bool) {
	single, groups := section.shown(isGrouped)
	var task engine.Address
	for _, change := range single {
		if change.PartOf == "" {
			task = change.Address
			p.change(change)
			continue
		}
		if change.PartOf != task { // Its task's own change is in another section.
			task = change.PartOf
			p.line(2, "in "+printable(string(task))+":")
		}
		p.margin += partIndent
		p.change(change)
		p.margin -= partIndent
	}
	for _, group := range groups {
		p.group(group)
	}
}

func (p *printer) group(group Group) {
	title, names := group.heading()
	title = looks[engine.Create].sign + " " + title
	lines := fill(names, lineWidth-len(title)-len("   "))
	p.line(2, p.paint(added.Bold(true), title), lines[0])
	for _, line := range lines[1:] {
		p.line(fieldIndent+2, line)
	}
	for _, grant := range group.Grants {
		for i, line := range wrap(sentenceOf(grant)) {
			if grant.Public {
				line = p.paint(removed, line)
			}
			p.line(fieldIndent+2*min(i, 1), line)
		}
	}
	for _, note := range group.notes() {
		p.line(fieldIndent, p.paint(changed, printable(note)))
	}
}

// fill lists names in a first line of some width, and further lines below it. It breaks no name, and returns one line at least.
func fill(names []string, width int) []string {
	lines := []string{""}
	for i, name := range names {
		if i < len(names)-1 {
			name += ","
		}
		last := &lines[len(lines)-1]
		if len(names) == 1 || len(*last)+len(" ")+len(name) <= width {
			*last = strings.TrimPrefix(*last+" "+name, " ")
			continue
		}
		lines = append(lines, name)
		width = lineWidth - fieldIndent - 2
	}
	return lines
}

// wrap breaks a sentence into lines, after a comma where it can.
func wrap(text string) []string {
	const width = lineWidth - fieldIndent - 2
	var lines []string
	for len(text) > width {
		end := strings.LastIndex(text[:width], ", ") + 1
		if end <= width/2 {
			end = strings.LastIndexByte(text[:width], ' ')
		}
		if end <= 0 {
			end = strings.IndexByte(text, ' ')
		}
		if end <= 0 {
			break
		}
		lines = append(lines, text[:end])
		text = strings.TrimLeft(text[end:], " ")
	}
	return append(lines, text)
}
