package dryrun

import (
	"fmt"
	"io"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/terminal"
)

// WriteText writes the losses, the failures, the changes by topic, and then each cluster's summary. Warnings are left to the caller.
func (m Merged) WriteText(w io.Writer, options TextOptions) error {
	p := &printer{TextOptions: options, showsAccess: true}
	writeShared(p, m, p.paint(removed.Bold(true), "losses"), m.Losses, func(losses []Loss) {
		for _, one := range losses {
			p.loss(one)
		}
	})
	writeShared(p, m, p.paint(removed.Bold(true), "failures"), m.Failures, func(failures []string) {
		for _, line := range linesOf(failures) {
			p.line(2, p.paint(removed, line))
		}
	})
	if lines := m.versionLines(); len(lines) > 0 {
		p.line(0, p.paint(strong, "versions"))
		for _, line := range lines {
			p.line(2, line)
		}
		p.line(0)
	}
	isGrouped := !options.Verbose && m.isLong()
	for topic := Blocked; topic <= Creates; topic++ {
		writeShared(p, m, p.paint(headingStyle(topic), topic.String()), m.Changes[topic], func(changes []engine.Change) {
			p.section(Section{topic, changes}, isGrouped)
		})
	}
	if isGrouped {
		p.line(0, p.paint(faint, groupedHint))
	}
	for _, line := range m.summaryLines() {
		p.line(0, line)
	}
	p.line(0, p.paint(strong, m.headline()))
	_, err := io.WriteString(w, p.out.String())
	return err
}

// writeShared writes a section in which each set of members heads what it has.
func writeShared[T any](p *printer, m Merged, heading string, all []Shared[T], write func([]T)) {
	if len(all) == 0 {
		return
	}
	p.line(0, heading)
	for _, shared := range all {
		for i, line := range m.nameLines(shared.Members) {
			p.line(2+fieldIndent*min(i, 1), p.paint(strong, line))
		}
		p.margin += 2
		write(shared.Items)
		p.margin -= 2
	}
	p.line(0)
}

// WarningLines returns each warning once, after the members that have it.
func (m Merged) WarningLines() (lines []string) {
	for _, shared := range m.Warnings {
		for _, warning := range shared.Items {
			lines = append(lines, m.briefNames(shared.Members)+": "+printable(warning))
		}
	}
	return lines
}

func (m Merged) versionLines() (lines []string) {
	for _, shared := range m.Versions {
		for _, move := range shared.Items {
			lines = append(lines, countClusters(len(shared.Members))+": "+printable(move))
		}
	}
	return lines
}

// summaryLines has a line for each cluster with changes, and names the others together.
func (m Merged) summaryLines() (lines []string) {
	var unchanged []int
	for i, member := range m.Members {
		if member.Report == nil {
			continue
		}
		report := *member.Report
		if len(report.Plan.Changes) == 0 && !report.Plan.Incomplete() {
			unchanged = append(unchanged, i)
			continue
		}
		report.Cluster = printable(member.Label)
		lines = append(lines, report.headline())
		if cost := report.costLine(); cost != "" {
			lines = append(lines, "  "+cost)
		}
	}
	if len(unchanged) == 0 {
		return lines
	}
	names := m.nameLines(unchanged)
	names[0] = "No changes for " + names[0]
	return append(lines, names...)
}

func (m Merged) headline() string {
	var changed, unchanged, failed, destructive int
	for _, member := range m.Members {
		switch {
		case member.Failure != "":
			failed++
		case len(member.Report.Plan.Changes) > 0:
			changed++
		default:
			unchanged++
		}
		if member.Report != nil {
			destructive += len(member.Report.losses())
		}
	}
	all := countClusters(len(m.Members))
	headline := fmt.Sprintf("Plan for %s: %d to change, %d unchanged, %d failed.", all, changed, unchanged, failed)
	if destructive > 0 {
		headline += fmt.Sprintf(" Destructive: %d.", destructive)
	}
	return headline
}

func (m Merged) isLong() bool {
	var outline Outline
	for topic, all := range m.Changes {
		for _, shared := range all {
			outline.Sections = append(outline.Sections, Section{Topic(topic), shared.Items})
		}
	}
	return outline.isLong()
}

func (m Merged) labels(members []int) []string {
	labels := make([]string, len(members))
	for i, member := range members {
		labels[i] = printable(m.Members[member].Label)
	}
	return labels
}

// nameLines counts some members, and names each unless they are all that there are.
func (m Merged) nameLines(members []int) []string {
	count := countClusters(len(members))
	if len(members) > 1 && len(members) == len(m.Members) {
		return []string{"all " + count}
	}
	lines := fill(m.labels(members), lineWidth-len(count)-fieldIndent)
	lines[0] = strings.TrimSpace(count + ": " + lines[0])
	return lines
}

// briefNames is for the start of a line, where there is room for only a few.
func (m Merged) briefNames(members []int) string {
	const few = 3
	names := strings.Join(m.labels(members[:min(few, len(members))]), ", ")
	if len(members) <= few {
		return names
	}
	return fmt.Sprintf("%s and %d more", names, len(members)-few)
}

func countClusters(count int) string {
	if count == 1 {
		return "1 cluster"
	}
	return fmt.Sprintf("%d clusters", count)
}

// linesOf returns the printable lines of some messages.
func linesOf(messages []string) []string {
	return strings.Split(terminal.Lines(strings.Join(messages, "\n")), "\n")
}
