package dryrun

import (
	"iter"
	"strings"

	"github.com/planner/planner/engine"
)

type pageSection struct {
	Topic   Topic
	Title   string
	Count   int
	Changes iter.Seq[pageChange]
	Groups  []pageGroup
}

type pageChange struct {
	// Task is an index in the graph.
	Task   int
	Action engine.Action
	IsOpen bool
	// Heading and Body are the change as a text plan shows it. Everything is the verbose body, if that has more.
	Heading, Body, Everything string
}

type pageGroup struct {
	Title   string
	Names   []string
	Grants  []pageGrant
	Notes   []string
	Changes iter.Seq[pageChange]
}

type pageGrant struct {
	Sentence string
	IsPublic bool
}

// list adds the changes in the order of the text plan. What that leaves to --verbose is a click away.
func (p *page) list(outline Outline, index map[engine.Address]int) {
	for _, loss := range outline.Losses {
		sentence := loss.Subject + " " + loss.Reason
		if loss.Cause != "" {
			sentence += " (" + string(loss.Cause) + ")"
		}
		p.Losses = append(p.Losses, printable(sentence))
	}
	isGrouped := outline.isLong()
	for _, section := range outline.Sections {
		listed := pageSection{Topic: section.Topic, Title: section.Topic.title(), Count: len(section.Changes)}
		single, groups := section.shown(isGrouped)
		listed.Changes = lazily(single, func(change engine.Change) pageChange { return openChange(change, index[change.Address]) })
		for _, group := range groups {
			listed.Groups = append(listed.Groups, newPageGroup(group, index))
		}
		p.Sections = append(p.Sections, listed)
	}
}

func newPageGroup(group Group, index map[engine.Address]int) pageGroup {
	title, names := group.heading()
	g := pageGroup{Title: title, Names: names}
	for _, grant := range group.Grants {
		g.Grants = append(g.Grants, pageGrant{sentenceOf(grant), grant.Public})
	}
	for _, note := range group.notes() {
		g.Notes = append(g.Notes, printable(note))
	}
	g.Changes = lazily(group.Changes, func(change engine.Change) pageChange {
		member := pageChange{Task: index[change.Address], Action: change.Action, IsOpen: len(group.Changes) == 1}
		member.Heading, member.Body = headingAndBody(change, true)
		return member
	})
	return g
}

// lazily makes the text of each change as the page is written, so that it is never all in memory.
func lazily(changes []engine.Change, show func(engine.Change) pageChange) iter.Seq[pageChange] {
	return func(yield func(pageChange) bool) {
		for _, change := range changes {
			if !yield(show(change)) {
				return
			}
		}
	}
}

func openChange(change engine.Change, task int) pageChange {
	c := pageChange{Task: task, Action: change.Action, IsOpen: true}
	c.Heading, c.Body = headingAndBody(change, false)
	if _, everything := headingAndBody(change, true); everything != c.Body {
		c.Everything = everything
	}
	return c
}

func headingAndBody(change engine.Change, verbose bool) (heading, body string) {
	p := &printer{TextOptions: TextOptions{Verbose: verbose}, showsAccess: true}
	p.change(change)
	text := strings.ReplaceAll(p.out.String(), "\n"+strings.Repeat(" ", fieldIndent), "\n")
	heading, body, _ = strings.Cut(text, "\n")
	return strings.TrimSpace(heading), body
}
