package dryrun_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/dryrun"
)

func change(action engine.Action, name, value string, verdict engine.Verdict) engine.Change {
	after, _ := json.Marshal(value)
	return engine.Change{
		Address: engine.Address("Thing/" + name),
		Name:    name,
		ID:      name,
		Action:  action,
		Verdict: verdict,
		Fields:  []engine.FieldChange{{Path: "label", After: after}},
	}
}

// rendered returns a report's Markdown, and what a renderer that passes HTML through makes of it.
func rendered(t *testing.T, report dryrun.Report) (markdown, page string) {
	var source, out strings.Builder
	if err := report.WriteMarkdown(&source, dryrun.MarkdownOptions{Verbose: true}); err != nil {
		t.Fatal(err)
	}
	if err := goldmark.New(goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(source.String()), &out); err != nil {
		t.Fatal(err)
	}
	return source.String(), out.String()
}

func TestMarkupStaysTextInMarkdown(t *testing.T) {
	const markup = "\n```\n</details><img src=x>\r```\r[link](x)\n"
	verdict := engine.Verdict{Notes: []string{markup}, Refusal: markup}
	changes := []engine.Change{change(engine.Create, markup, markup, engine.Verdict{}), change(engine.Update, "b", markup, verdict)}
	plan := engine.Plan{Unreachable: []string{markup}, Changes: changes}
	_, page := rendered(t, dryrun.Report{Cluster: "<img>", Warnings: []string{markup}, Plan: plan})
	isObeyed := strings.Contains(page, "<img") || strings.Contains(page, "<a ") || strings.Count(page, "</details>") != 1
	if isObeyed || !strings.Contains(page, "&lt;img src=x&gt;") {
		t.Error(page)
	}
}

func TestMarkdownIsCutFromTheLeastGraveEnd(t *testing.T) {
	var changes []engine.Change
	for i := range 8000 {
		changes = append(changes, change(engine.Create, fmt.Sprint("a-", i), strings.Repeat("é", 3000*(i%2)), engine.Verdict{}))
	}
	changes = append(changes,
		change(engine.Update, "y", "its detail", engine.Verdict{}),
		change(engine.Delete, "z", "", engine.Verdict{Destructive: true, Notes: []string{"loses data"}}),
	)
	markdown, page := rendered(t, dryrun.Report{Cluster: "shop", Plan: engine.Plan{Changes: changes}})
	if len(markdown) > 65_536 || len(markdown) < 60_000 {
		t.Errorf("it has %d bytes", len(markdown))
	}
	rest := page
	for _, part := range []string{
		"8000 to create", "cut to fit",
		"<h4>Destructive (1)", "- Thing/z", "loses data",
		"Update (1)", "! Thing/y",
		"Create (8000)", "+ Thing/a-0", "more\n</code></pre>\n</details>",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing, or out of order", part)
		}
	}
}
