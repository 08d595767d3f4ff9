package dryrun

import (
	"slices"
	"strings"

	"github.com/planner/planner/engine"
)

// A Topic is why a change matters to a reviewer. The topics are in order of falling weight.
type Topic int

// These are the topics.
const (
	Blocked Topic = iota
	Destructive
	ReplacesMachines
	Access
	Deletes
	Replacements
	Updates
	Creates
)

// String returns the topic's heading.
func (t Topic) String() string {
	return [...]string{"cannot be applied", "destructive", "replaces machines", "access", "delete", "replace", "update", "create"}[t]
}

// TopicOf returns the weightiest topic that a change belongs to.
func TopicOf(change engine.Change) Topic {
	switch {
	case change.Refusal != "" || change.Blocker != "":
		return Blocked
	case change.Destructive || len(change.Losses) > 0:
		return Destructive
	case len(change.Because) > 0 || len(change.Causes) > 0 || change.Description.ReplacesMachines:
		return ReplacesMachines
	case change.Description.Access:
		return Access
	case change.Action == engine.Delete:
		return Deletes
	case change.Action == engine.Replace:
		return Replacements
	case change.Action == engine.Update:
		return Updates
	}
	return Creates
}

// An Outline is a plan in the order in which a reviewer should read it. It has each change once, and each part apart from its task.
type Outline struct {
	Losses []Loss
	// Sections are in the order of their topics, and none is empty.
	Sections []Section
}

// A Section holds the changes of one topic.
type Section struct {
	Topic   Topic
	Changes []engine.Change
}

// Outline sorts the plan's changes by topic.
func (r Report) Outline() Outline {
	var counts [Creates + 1]int
	for change := range each(r.Plan.Changes) {
		counts[TopicOf(change)]++
	}
	var byTopic [Creates + 1][]engine.Change
	for topic, count := range counts {
		byTopic[topic] = make([]engine.Change, 0, count)
	}
	for _, i := range r.byScope() {
		for change := range each(r.Plan.Changes[i : i+1]) {
			topic := TopicOf(change)
			byTopic[topic] = append(byTopic[topic], change)
		}
	}
	outline := Outline{Losses: r.losses()}
	for topic, changes := range byTopic {
		if len(changes) > 0 {
			outline.Sections = append(outline.Sections, Section{Topic(topic), changes})
		}
	}
	return outline
}

// byScope returns the indexes of the changes. It sorts their scopes in reverse,
// which puts the store and its causes ahead of a provider and their effects.
func (r Report) byScope() []int {
	changes := r.Plan.Changes
	order := make([]int, len(changes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return strings.Compare(changes[b].Scope, changes[a].Scope) })
	return order
}

// maxCreateLines is how many lines a plan's creates may take before they are shown in groups.
const maxCreateLines = 40

// isLong reports whether the creates would crowd out the rest if each were shown with its fields.
func (o Outline) isLong() bool {
	lines := 0
	for _, section := range o.Sections {
		for _, change := range section.Changes {
			if !section.canGroup(change) {
				continue
			}
			printed := &printer{}
			printed.change(change)
			lines += strings.Count(printed.out.String(), "\n")
			if lines > maxCreateLines {
				return true
			}
		}
	}
	return false
}

func (s Section) canGroup(change engine.Change) bool {
	// Where a kind has not put them into words, only the fields can say what is allowed.
	if d := change.Description; len(d.AccessFields) > 0 && len(d.Grants) == 0 {
		return false
	}
	return change.Action == engine.Create && (s.Topic == Access || s.Topic == Creates)
}
