package kustomize

import (
	"regexp"
	"slices"
	"strings"

	"github.com/planner/planner/internal/kube/redact"
	"github.com/planner/planner/internal/text/decode"
)

var (
	// dumps are where the library prints settings or objects, which may be a Secret's.
	dumps = []*regexp.Regexp{regexp.MustCompile("(?s) with config: `.*`"), regexp.MustCompile(`(?s)(:? *node contents:|\n|\\n).*`)}
	// inBase leads to the cause in one of the bases.
	inBase = regexp.MustCompile(`recursed accumulation of path '([^']*)': `)
	// detours tell how the library tried each path as a file and then as a folder.
	detours = regexp.MustCompile(`accumulation err='accumulating resources from '[^']*': '[^']*' must resolve to a file': |` +
		`accumulation err='|accumulating (resources|components): |accumulateDirectory: "|` +
		`': must build at directory.*|: no matches for Id .*`)
)

// explain returns the library's error with its cause alone, at the nearest place that it names.
func (t *Tree) explain(err error) decode.Problem {
	message := err.Error()
	for _, dump := range dumps {
		message = dump.ReplaceAllString(message, "")
	}
	failed := t.kustomizations[t.Dir]
	for match := inBase.FindStringSubmatch(message); match != nil; match = inBase.FindStringSubmatch(message) {
		if base := t.kustomizations[match[1]]; base != nil {
			failed = base
		}
		_, message, _ = strings.Cut(message, match[0])
	}
	message = redact.Containing(t.secrets.texts...).Message(detours.ReplaceAllString(message, ""))

	// The last document with a name is the patch that has no target, or the second of two objects.
	position := failed.document.Position("")
	for _, document := range slices.Backward(t.inOrder) {
		kind, name := document.Text("kind"), document.Text("metadata", "name")
		if kind != "" && strings.Contains(message, kind+".") && strings.Contains(message, "/"+name+".") {
			position = document.place.position()
			break
		}
	}
	return decode.Problem{Position: position, Message: "kustomize cannot build " + failed.document.Position("").File + ": " + message}
}
