package dryrun

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
)

// A Group is creates that a long plan shows as one.
type Group struct {
	// Title is their kind, or what the kind calls them.
	Title string
	// PartOf is set if they are parts of a task.
	PartOf engine.Address
	// Grants are all that they allow, with the public ones first. Unless they are pooled, each of the creates allows all of it.
	Grants  []engine.Grant
	Changes []engine.Change
}

type groupKey struct {
	title, grants string
	partOf        engine.Address
}

// Split returns the section's changes that are always shown in full, and its creates in groups.
// Groups with a public grant come first, and those with many grants last.
func (s Section) Split() (single []engine.Change, groups []Group) {
	index := map[groupKey]int{}
	members := map[int][]int{}
	for at, change := range s.Changes {
		if !s.canGroup(change) {
			single = append(single, change)
			continue
		}
		key := groupKeyOf(change)
		i, isKnown := index[key]
		if !isKnown {
			i = len(groups)
			index[key] = i
			groups = append(groups, Group{Title: key.title, PartOf: key.partOf})
		}
		members[i] = append(members[i], at)
		if !isKnown || change.Description.Pooled {
			groups[i].Grants = append(groups[i].Grants, change.Description.Grants...)
		}
	}
	for i, group := range groups {
		groups[i].Changes = pick(s.Changes, members[i])
		if groups[i].Changes[0].Description.Pooled {
			slices.SortStableFunc(group.Grants, func(a, b engine.Grant) int { return cmp.Compare(a.Lead, b.Lead) })
		}
		groups[i].Grants = joinGrants(group.Grants)
	}
	slices.SortStableFunc(groups, func(a, b Group) int {
		return cmp.Or(trueFirst(a.isPublic(), b.isPublic()), trueFirst(b.isLengthy(), a.isLengthy()))
	})
	return single, groups
}

// pick returns the changes at some rising indexes. If those are all in a row, as a kind's are, it makes no copy.
func pick(changes []engine.Change, indexes []int) []engine.Change {
	first, end := indexes[0], indexes[len(indexes)-1]+1
	if end-first == len(indexes) {
		return changes[first:end:end]
	}
	picked := make([]engine.Change, len(indexes))
	for i, index := range indexes {
		picked[i] = changes[index]
	}
	return picked
}

func groupKeyOf(change engine.Change) groupKey {
	d := change.Description
	kind, _, _ := strings.Cut(string(change.Address), "/")
	key := groupKey{title: cmp.Or(d.Group, kind), partOf: change.PartOf}
	switch {
	case d.Access && !d.Pooled:
		key.grants = fmt.Sprintf("%#v", d.Grants)
	case !d.Access && change.PartOf != "":
		key.title = kind
	}
	return key
}

// joinGrants makes one of the grants that begin alike.
func joinGrants(grants []engine.Grant) []engine.Grant {
	var joined []engine.Grant
	index := map[string]int{}
	isListed := map[[2]string]bool{}
	for _, grant := range grants {
		i, isKnown := index[grant.Lead]
		if !isKnown {
			i = len(joined)
			index[grant.Lead] = i
			joined = append(joined, engine.Grant{Lead: grant.Lead})
		}
		joined[i].Public = joined[i].Public || grant.Public
		for _, item := range grant.Items {
			if key := [2]string{grant.Lead, item}; !isListed[key] {
				isListed[key] = true
				joined[i].Items = append(joined[i].Items, item)
			}
		}
	}
	slices.SortStableFunc(joined, func(a, b engine.Grant) int { return trueFirst(a.Public, b.Public) })
	return joined
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (g Group) isPublic() bool { return len(g.Grants) > 0 && g.Grants[0].Public }

// isLengthy reports whether each member has so many grants, as a controller's role does, that they would bury the groups after them.
func (g Group) isLengthy() bool {
	const manyGrants = 4
	return len(g.Changes[0].Description.Grants) > manyGrants
}

// These bound how many of its members a group of routine creates names.
const (
	// maxBriefs is for members that each have something to say. Bare names get one line.
	maxBriefs = 12
	// lineWidth is where the lines of a group are wrapped.
	lineWidth = 120
)

// heading returns the start of the group's line, and the names that follow it.
func (g Group) heading() (title string, names []string) {
	first := g.Changes[0]
	var owner string
	if g.PartOf != "" {
		owner = " of " + string(g.PartOf)
	}
	if len(g.Changes) == 1 {
		return printable(string(first.Address) + owner), []string{printable(briefOf(first))}
	}
	title = printable(fmt.Sprintf("%s (%d)%s", g.Title, len(g.Changes), owner))
	if first.Description.Pooled {
		return title, nil
	}
	return title + ":", g.names(lineWidth - len(title) - fieldIndent)
}

// names lists some of the group's members. It leaves none out if they change access.
func (g Group) names(room int) []string {
	members := g.Changes
	const andMore = len(", and 1000 more")
	hasBriefs := slices.ContainsFunc(members, func(change engine.Change) bool { return change.Description.Brief != "" })
	var names []string
	for i, change := range members {
		name := strings.TrimSpace(g.nameOf(change) + " " + briefOf(change))
		room -= len(name) + len(", ")
		fits := i == 0 || room >= andMore || (room >= 0 && i == len(members)-1) || (hasBriefs && i < maxBriefs)
		if !fits && !change.Description.Access {
			names = append(names, fmt.Sprintf("and %d more", len(members)-i))
			break
		}
		names = append(names, printable(name))
	}
	return names
}

func (g Group) nameOf(change engine.Change) string {
	return strings.TrimPrefix(string(change.Address), g.Title+"/")
}

func briefOf(change engine.Change) string {
	if change.Description.Brief == "" {
		return ""
	}
	return "(" + change.Description.Brief + ")"
}

// notes returns each note of the group's members once, with their names unless all of them have it.
func (g Group) notes() []string {
	var notes []string
	holders := map[string][]string{}
	for _, change := range g.Changes {
		for _, note := range change.Notes {
			if holders[note] == nil {
				notes = append(notes, note)
			}
			holders[note] = append(holders[note], g.nameOf(change))
		}
	}
	for i, note := range notes {
		switch names := holders[note]; {
		case len(g.Changes) == 1:
			notes[i] = "note: " + note
		case len(names) == len(g.Changes):
			notes[i] = "note on each: " + note
		case len(names) > maxBriefs:
			notes[i] = fmt.Sprintf("note on %d of them: %s", len(names), note)
		default:
			notes[i] = "note on " + strings.Join(names, ", ") + ": " + note
		}
	}
	return notes
}

func sentenceOf(grant engine.Grant) string {
	return printable(strings.TrimSpace(grant.Lead + " " + strings.Join(grant.Items, ", ")))
}
