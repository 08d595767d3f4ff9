package dryrun

import (
	"fmt"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
)

const (
	// commentLimit is GitHub's 65,536 characters, less room for a workflow's own footer.
	commentLimit = 65_000
	// frameSize is what the headings, folds and fences may take of it.
	frameSize   = 4_000
	maxLineSize = 1_000
)

// An entry is a change, a group of creates or a warning, in a short form and a full one.
type entry struct {
	topic Topic
	// count is how many changes or warnings it stands for.
	count       int
	short, full string
	// shown is one of the two, or nothing.
	shown string
}

// These are shown ahead of the changes, and totals after them. Only a report on many clusters has more than warnings.
const (
	lost     Topic = -4
	failures Topic = -3
	versions Topic = -2
	warnings Topic = -1
	totals         = Creates + 1
)

// MarkdownOptions say how a plan is written as a comment.
type MarkdownOptions struct {
	// Verbose is as in [TextOptions].
	Verbose bool
}

// WriteMarkdown writes the report as a pull request's comment, cut to fit GitHub's limit.
// Whatever came from the input is in code blocks.
func (r Report) WriteMarkdown(w io.Writer, options MarkdownOptions) error {
	outline := r.Outline()
	isGrouped := !options.Verbose && outline.isLong()
	entries := r.withWarnings(outline.entries(options.Verbose, isGrouped))
	cut := fit(entries, commentLimit-frameSize)
	var out strings.Builder
	fmt.Fprintf(&out, "<!-- planner: %s -->\n### %s\n", html.EscapeString(r.Cluster), markdownText(r.headline()))
	if cost := r.costLine(); cost != "" {
		out.WriteString("\n" + markdownText(cost) + "\n")
	}
	if r.Plan.Incomplete() {
		out.WriteString("\n> [!CAUTION]\n> This plan is incomplete. Applying it prunes nothing.\n")
	}
	if cut {
		out.WriteString("\n> [!NOTE]\n> This is cut to fit a comment, least grave changes first. `planner plan -o html` shows all.\n")
	}
	for topic := warnings; topic <= Creates; topic++ {
		// Only creates with all their fields are long enough, and routine enough, to be folded.
		writeSection(&out, topic, entries, topic == Creates && options.Verbose)
	}
	if isGrouped {
		out.WriteString("\n" + groupedHint + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (o Outline) entries(verbose, isGrouped bool) (entries []entry) {
	add := func(topic Topic, count int, text string) {
		full := codeLines(text)
		short, _, _ := strings.Cut(full, "\n")
		entries = append(entries, entry{topic: topic, count: count, short: short + "\n", full: full})
	}
	for _, section := range o.Sections {
		single, groups := section.shown(isGrouped)
		for _, change := range single {
			text := plainText(change, verbose)
			if change.Action == engine.Update || change.Action == engine.Replace { // the sign that GitHub colours as changed
				text = "!" + strings.TrimPrefix(text, looks[change.Action].sign)
			}
			add(section.Topic, 1, text)
		}
		for _, group := range groups {
			p := &printer{}
			p.group(group)
			add(section.Topic, len(group.Changes), p.unindented())
		}
	}
	return entries
}

// withWarnings keeps the entries sorted by their claim on the room: warnings yield to the grave changes.
func (r Report) withWarnings(entries []entry) []entry {
	more := lineEntries(warnings, "# ", slices.Concat(r.Plan.Unreachable, r.Warnings))
	return slices.Insert(entries, countUpTo(entries, Access), more...)
}

// countUpTo returns how many entries come before the first of a lighter topic.
func countUpTo(entries []entry, topic Topic) int {
	if first := slices.IndexFunc(entries, func(e entry) bool { return e.topic > topic }); first >= 0 {
		return first
	}
	return len(entries)
}

// fit chooses the form of each entry that there is room for, and reports whether anything was left out.
// It names each change that is destructive or replaces machines, and then gives their details.
// It does the same for the changes to access, and then for the rest.
func fit(entries []entry, room int) (cut bool) {
	show := func(e *entry, form string) {
		more := len(form) - len(e.shown)
		if more > room {
			cut = true
			return
		}
		e.shown = form
		room -= more
	}
	gravest, grave := countUpTo(entries, ReplacesMachines), countUpTo(entries, Access)
	for _, part := range [][]entry{entries[:gravest], entries[gravest:grave], entries[grave:]} {
		for i := range part {
			show(&part[i], part[i].short)
		}
		for i := range part {
			show(&part[i], part[i].full)
		}
	}
	return cut
}

func writeSection(out *strings.Builder, topic Topic, entries []entry, isFolded bool) {
	var body strings.Builder
	count, omitted := 0, 0
	for _, e := range entries {
		if e.topic != topic {
			continue
		}
		body.WriteString(e.shown)
		count += e.count
		if e.shown == "" {
			omitted += e.count
		}
	}
	if count == 0 {
		return
	}
	if omitted > 0 {
		fmt.Fprintf(&body, "# and %d more\n", omitted)
	}
	// No line of the body can close the fence, since each starts with a sign or with four spaces.
	block := "```diff\n" + body.String() + "```\n"
	if isFolded {
		fmt.Fprintf(out, "\n<details><summary>%s (%d)</summary>\n\n%s\n</details>\n", topic.title(), count, block)
	} else {
		fmt.Fprintf(out, "\n#### %s (%d)\n\n%s", topic.title(), count, block)
	}
}

func (t Topic) title() string {
	titles := map[Topic]string{lost: "Losses", failures: "Failures", versions: "Versions", warnings: "Warnings", totals: "Clusters"}
	if title, ok := titles[t]; ok {
		return title
	}
	return strings.ToUpper(t.String()[:1]) + t.String()[1:]
}

// codeLines shortens the lines that one value has made very long.
func codeLines(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if len(line) > maxLineSize {
			line = strings.ToValidUTF8(line[:maxLineSize], "") + "… (cut)\n"
		}
		out.WriteString(line)
	}
	return out.String()
}

var markdownSyntax = regexp.MustCompile("[\\\\`*_~<>&@#\\[\\]]")

func markdownText(text string) string { return markdownSyntax.ReplaceAllString(printable(text), `\$0`) }
