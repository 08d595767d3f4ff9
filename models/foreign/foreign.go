// Package foreign holds what the readers of other tools' files share: where each field came from, and the rule for those that planner cannot honour.
package foreign

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/internal/text/decode"
)

// Notes are kept while one spec is made, so that a mistake in it is reported in the user's own file.
type Notes struct {
	Origins  map[string]decode.Origin
	Warnings []string
	ignore   bool
}

// NewNotes returns empty ones. With ignoreUnsupported, a field that planner cannot honour is only warned of.
func NewNotes(ignoreUnsupported bool) *Notes {
	return &Notes{Origins: map[string]decode.Origin{}, ignore: ignoreUnsupported}
}

// A Source is one of the other tool's documents.
type Source struct {
	*decode.Document
	notes *Notes
}

// Of returns the source that writes to these notes.
func (n *Notes) Of(document *decode.Document) Source { return Source{document, n} }

// From records that a path of the spec came from one of this document.
func (s Source) From(path, origin string) {
	s.notes.Origins[path] = decode.Origin{Document: s.Document, Path: origin}
}

// Move gives a path of the spec, and all under it, the origins of another.
func (s Source) Move(from, to string) {
	for path, origin := range maps.Clone(s.notes.Origins) {
		if rest, under := strings.CutPrefix(path, from); under {
			s.notes.Origins[to+rest] = origin
		}
	}
}

// Warn says each thing once.
func (s Source) Warn(path, format string, args ...any) {
	warning := strings.TrimSuffix(s.Position(path).String()+": "+path, ": ") + ": " + fmt.Sprintf(format, args...)
	if !slices.Contains(s.notes.Warnings, warning) {
		s.notes.Warnings = append(s.notes.Warnings, warning)
	}
}

// Unsupported refuses a field, or warns of it. The caller goes on without it.
func (s Source) Unsupported(path, format string, args ...any) {
	if why := fmt.Sprintf(format, args...); s.notes.ignore {
		s.Warn(path, "ignored: %s", why)
	} else {
		s.Errorf(path, "not supported: %s; remove it, or pass --ignore-unsupported", why)
	}
}

// Only refuses any value of a field but the one that planner has anyway. An empty one is not set.
func Only[T comparable](s Source, path string, value, supported T, why string) {
	var zero T
	if value != zero && value != supported {
		s.Unsupported(path, "%s", why)
	}
}

// Always is Only for a switch that is always on.
func (s Source) Always(path string, value *bool, why string) {
	Only(s, path, value != nil && !*value, false, why)
}

// Report refuses the fields that a reader has no place for. remedy says what to use instead, or returns "".
func (s Source) Report(strangers []decode.Stranger, remedy func(path string) string) {
	for _, stranger := range strangers {
		switch {
		case remedy(stranger.Path) != "":
			s.Unsupported(stranger.Path, "%s", remedy(stranger.Path))
		case stranger.Meant != "":
			s.Unsupported(stranger.Path, "planner has no equivalent, unless %q was meant", stranger.Meant)
		default:
			s.Unsupported(stranger.Path, "planner has no equivalent")
		}
	}
}
