package decode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A Position is a place in an input file. A zero line means the whole file.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// A Problem is one mistake in the input.
type Problem struct {
	Position
	Message string
}

func (p Problem) Error() string { return p.String() + ": " + p.Message }

func lineProblem(file string, line int, message string) Problem {
	return Problem{Position: Position{File: file, Line: line}, Message: message}
}

// maxProblems bounds how many are reported, since nobody reads more.
const maxProblems = 100

// Problems are all the mistakes in the input.
type Problems []Problem

// Err returns the problems in the order of the files, or nil if there is none.
func (p Problems) Err() error {
	if len(p) == 0 {
		return nil
	}
	sorted := slices.Clone(p)
	slices.SortStableFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
	})
	seen := map[Problem]bool{}
	return slices.DeleteFunc(sorted, func(problem Problem) bool {
		repeat := seen[problem]
		seen[problem] = true
		return repeat
	})
}

func (p Problems) Error() string {
	var lines []string
	for _, problem := range p[:min(len(p), maxProblems)] {
		lines = append(lines, problem.Error())
	}
	if len(p) > maxProblems {
		lines = append(lines, "and more")
	}
	return strings.Join(lines, "\n")
}

// Closest returns the choice that word is probably a misspelling of, or "".
func Closest(word string, choices []string) string {
	best, bestDistance := "", max(2, len(word)/3)+1
	for _, choice := range choices {
		if len(word) > 2*len(choice)+2 {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice)); distance < bestDistance {
			best, bestDistance = choice, distance
		}
	}
	return best
}

// Suggest says what to write in place of a word that is not among the choices.
func Suggest[T ~string](word T, choices ...T) string {
	const maxListed = 12
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	match := Closest(string(word), names)
	switch {
	case match != "":
		return fmt.Sprintf("did you mean %q?", match)
	case len(names) > maxListed:
		return "check its spelling"
	case len(names) == 1:
		return "the only choice is " + names[0]
	}
	return "the choices are " + strings.Join(names, ", ")
}
