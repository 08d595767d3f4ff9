package dryrun

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// WriteMarkdown writes the report as a pull request's comment, cut to fit GitHub's limit.
// Whatever came from the input is in code blocks. more are the warnings that are about no one cluster.
func (m Merged) WriteMarkdown(w io.Writer, options MarkdownOptions, more []string) error {
	isGrouped := !options.Verbose && m.isLong()
	entries := m.entries(options.Verbose, isGrouped)
	// These yield their room to the grave changes, and to no others.
	beside := lineEntries(warnings, "# ", slices.Concat(more, m.WarningLines()))
	if lines := m.summaryLines(); len(lines) > 0 {
		summary := joinEntries(lineEntries(totals, "# ", lines))
		summary.count = len(m.Members)
		beside = append(beside, summary)
	}
	entries = slices.Insert(entries, countUpTo(entries, Access), beside...)
	cut := fit(entries, commentLimit-frameSize)

	var out strings.Builder
	fmt.Fprintf(&out, "<!-- planner fleet -->\n### %s\n", m.headline())
	if cut {
		out.WriteString("\n> [!NOTE]\n> This is cut to fit a comment, least grave changes first. `planner fleet plan` shows all.\n")
	}
	for topic := lost; topic < totals; topic++ {
		writeSection(&out, topic, entries, topic == Creates && options.Verbose)
	}
	writeSection(&out, totals, entries, true)
	if isGrouped {
		out.WriteString("\n" + groupedHint + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// entries has one for each set of members in each topic, so that no change is shown without the names of its clusters.
func (m Merged) entries(verbose, isGrouped bool) (entries []entry) {
	for _, shared := range m.Losses {
		p := &printer{}
		for _, one := range shared.Items {
			p.loss(one)
		}
		lines := strings.Split(strings.TrimSuffix(p.unindented(), "\n"), "\n")
		entries = append(entries, m.headed(shared.Members, joinEntries(lineEntries(lost, "", lines))))
	}
	for _, shared := range m.Failures {
		lines := lineEntries(failures, "- ", linesOf(shared.Items))
		failure := joinEntries(lines)
		failure.short = lines[0].short
		failure.count = 1
		entries = append(entries, m.headed(shared.Members, failure))
	}
	entries = append(entries, lineEntries(versions, "! ", m.versionLines())...)
	for topic, all := range m.Changes {
		for _, shared := range all {
			outline := Outline{Sections: []Section{{Topic(topic), shared.Items}}}
			entries = append(entries, m.headed(shared.Members, joinEntries(outline.entries(verbose, isGrouped))))
		}
	}
	return entries
}

// headed puts the members' names above an entry, which then counts once for each of them.
func (m Merged) headed(members []int, e entry) entry {
	heading := "# " + strings.Join(m.nameLines(members), "\n#   ") + "\n"
	return entry{topic: e.topic, count: e.count * len(members), short: heading + e.short, full: heading + e.full}
}

// maxShortLines bounds the short form of many entries, which would otherwise be left out whole for its size.
const maxShortLines = 50

// joinEntries makes one of some entries of one topic.
func joinEntries(entries []entry) entry {
	joined := entry{topic: entries[0].topic}
	var short, full strings.Builder
	for i, e := range entries {
		joined.count += e.count
		full.WriteString(e.full)
		if i < maxShortLines {
			short.WriteString(e.short)
		}
	}
	if len(entries) > maxShortLines {
		fmt.Fprintf(&short, "# and %d more\n", len(entries)-maxShortLines)
	}
	joined.short, joined.full = short.String(), full.String()
	return joined
}

func lineEntries(topic Topic, sign string, lines []string) (entries []entry) {
	for _, line := range lines {
		text := codeLines(sign + printable(line) + "\n")
		entries = append(entries, entry{topic: topic, count: 1, short: text, full: text})
	}
	return entries
}
