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

// A section holds the changes of one level of risk.
type section struct {
	title  string
	folded bool
	holds  func(engine.Change) bool
}

func does(action engine.Action) func(engine.Change) bool {
	return func(c engine.Change) bool { return c.Action == action }
}

// sections are in order of falling risk, and a change is in the first that holds it.
var sections = []section{
	{"Cannot be applied", false, func(c engine.Change) bool { return c.Refusal != "" || c.Blocker != "" }},
	{"Destructive", false, func(c engine.Change) bool { return c.Destructive }},
	{"Replaces machines", false, func(c engine.Change) bool { return len(c.Causes) > 0 }},
	{"Delete", true, does(engine.Delete)},
	{"Replace", true, does(engine.Replace)},
	{"Update", true, does(engine.Update)},
	{"Create", true, does(engine.Create)},
}

func sectionOf(change engine.Change) int {
	return slices.IndexFunc(sections, func(s section) bool { return s.holds(change) })
}

// An entry is a change or a warning, in a short form and a full one.
type entry struct {
	section     int
	short, full string
	// shown is one of the two, or nothing.
	shown string
}

// warningSection comes ahead of the others.
const warningSection = -1

// MarkdownOptions say how a plan is written as a comment.
type MarkdownOptions struct {
	// Verbose is as in [TextOptions].
	Verbose bool
}

// WriteMarkdown writes the report as a pull request's comment, cut to fit GitHub's limit.
// Whatever came from the input is in code blocks.
func (r Report) WriteMarkdown(w io.Writer, options MarkdownOptions) error {
	entries := r.entries(options.Verbose)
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
	for i, s := range slices.Concat([]section{{title: "Warnings"}}, sections) {
		writeSection(&out, s, slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.section != i+warningSection }))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// entries are sorted by their claim on the room: warnings yield to the unfolded changes.
func (r Report) entries(verbose bool) (entries []entry) {
	for _, change := range r.Plan.All() {
		full := codeLines(plainText(change, verbose))
		if change.Action == engine.Update || change.Action == engine.Replace { // the sign that GitHub colours as changed
			full = "!" + strings.TrimPrefix(full, looks[change.Action].sign)
		}
		short, _, _ := strings.Cut(full, "\n")
		entries = append(entries, entry{section: sectionOf(change), short: short + "\n", full: full})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.section - b.section })
	var warnings []entry
	for _, warning := range slices.Concat(r.Plan.Unreachable, r.Warnings) {
		line := codeLines("# " + printable(warning) + "\n")
		warnings = append(warnings, entry{section: warningSection, short: line, full: line})
	}
	return slices.Insert(entries, countUnfolded(entries), warnings...)
}

// countUnfolded returns how many entries come before the first that is in a folded section.
func countUnfolded(entries []entry) int {
	isFolded := func(e entry) bool { return e.section != warningSection && sections[e.section].folded }
	if first := slices.IndexFunc(entries, isFolded); first >= 0 {
		return first
	}
	return len(entries)
}

// fit chooses the form of each entry that there is room for, and reports whether anything was left out.
// It names each unfolded change, then gives their details, and then does the same for the folded ones.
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
	unfolded := countUnfolded(entries)
	for _, part := range [][]entry{entries[:unfolded], entries[unfolded:]} {
		for i := range part {
			show(&part[i], part[i].short)
		}
		for i := range part {
			show(&part[i], part[i].full)
		}
	}
	return cut
}

func writeSection(out *strings.Builder, s section, entries []entry) {
	if len(entries) == 0 {
		return
	}
	var body strings.Builder
	omitted := 0
	for _, e := range entries {
		body.WriteString(e.shown)
		if e.shown == "" {
			omitted++
		}
	}
	if omitted > 0 {
		fmt.Fprintf(&body, "# and %d more\n", omitted)
	}
	// No line of the body can close the fence, since each starts with a sign or with four spaces.
	block := "```diff\n" + body.String() + "```\n"
	if s.folded {
		fmt.Fprintf(out, "\n<details><summary>%s (%d)</summary>\n\n%s\n</details>\n", s.title, len(entries), block)
	} else {
		fmt.Fprintf(out, "\n#### %s (%d)\n\n%s", s.title, len(entries), block)
	}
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
