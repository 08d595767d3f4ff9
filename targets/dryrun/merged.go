package dryrun

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
)

// A Member is one cluster of a [Merged] report.
type Member struct {
	// Label tells the cluster from all the others.
	Label string
	// Report is nil if the cluster could not be planned.
	Report *Report
	// Failure is set if it could not, or if its plan is in error.
	Failure string
}

// A Shared is what some of the members have, and the others lack.
type Shared[T any] struct {
	// Members are their indexes, in order.
	Members []int
	Items   []T
}

// A Merged is the plans of many clusters, with each thing that is the same in several of them once.
type Merged struct {
	Members  []Member
	Losses   []Shared[Loss]
	Failures []Shared[string]
	Warnings []Shared[string]
	// Versions say in a few words what moves from one version to another.
	Versions []Shared[string]
	// Changes are by topic.
	Changes [Creates + 1][]Shared[engine.Change]
}

// Merge finds what the members' plans have in common.
func Merge(members []Member) Merged {
	var losses pool[Loss, Loss]
	var failed, warned, moves pool[string, string]
	var changes [Creates + 1]pool[changeKey, engine.Change]
	for i, member := range members {
		if member.Failure != "" {
			failed.add(i, member.Failure, member.Failure)
		}
		if member.Report == nil {
			continue
		}
		for _, warning := range member.Report.Warnings {
			warned.add(i, warning, warning)
		}
		for _, move := range versionMoves(member.Report.Plan) {
			moves.add(i, move, move)
		}
		outline := member.Report.Outline()
		for _, loss := range outline.Losses {
			losses.add(i, loss, loss)
		}
		for _, section := range outline.Sections {
			for _, change := range section.Changes {
				changes[section.Topic].add(i, keyOf(i, change), change)
			}
		}
	}

	m := Merged{Members: members, Losses: losses.shared(), Failures: failed.shared(), Warnings: warned.shared(), Versions: moves.shared()}
	for topic := range changes {
		m.Changes[topic] = changes[topic].shared()
	}
	return m
}

// A changeKey is equal for the changes that are the same.
type changeKey struct {
	hash [sha256.Size]byte
	// onlyFor is the index of the one member that can have the change, or -1.
	onlyFor int
}

// keyOf leaves out only what no report shows: a change's edges, and the ID of an object that stays.
//
// A change that withholds a value is like no other. Were secrets compared, whoever can add a cluster to a pull request
// could test a guess at another's secret by whether the two are shown as one.
func keyOf(member int, change engine.Change) changeKey {
	key := changeKey{onlyFor: -1}
	var unfinished []string
	for _, field := range change.Fields {
		if withholds(change, field) {
			key.onlyFor = member
		}
		if field.Unfinished {
			unfinished = append(unfinished, field.Path)
		}
	}
	change.DependsOn = nil
	if change.Action != engine.Delete {
		change.ID = ""
	}
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(struct {
		Change      engine.Change
		Description engine.Description
		Unfinished  []string
	}{change, change.Description, unfinished})
	if err != nil {
		key.onlyFor = member
	}
	hash.Sum(key.hash[:0])
	return key
}

// withholds reports whether a field has a value, old or new, that the plan knows and does not show.
func withholds(change engine.Change, field engine.FieldChange) bool {
	hasNoValueYet := field.Unknown && change.Action == engine.Create
	return field.SensitiveBefore || (field.Sensitive && !hasNoValueYet)
}

// versionMoves returns a line such as "cilium 1.18.6 -> 1.18.7" for each task whose version changes.
func versionMoves(plan engine.Plan) (moves []string) {
	for _, change := range plan.Changes {
		for _, field := range change.Fields {
			var before, after string
			if field.Path != "version" || json.Unmarshal(field.Before, &before) != nil || json.Unmarshal(field.After, &after) != nil {
				continue
			}
			// A name in a namespace, as an add-on has, speaks for itself. Any other needs its kind.
			name := string(change.Address)
			if strings.Contains(change.Name, "/") {
				name = path.Base(change.Name)
			}
			moves = append(moves, name+" "+before+" -> "+after)
		}
	}
	return moves
}

// A pool gathers items from the members, which must come in order, and notes who has each.
type pool[Key comparable, T any] struct {
	index map[occurrence[Key]]int
	items []pooled[T]
}

// An occurrence tells apart the items that one member has more than once.
type occurrence[Key comparable] struct {
	key     Key
	earlier int
}

type pooled[T any] struct {
	item    T
	members []int
}

func (p *pool[Key, T]) add(member int, key Key, item T) {
	if p.index == nil {
		p.index = map[occurrence[Key]]int{}
	}
	for o := (occurrence[Key]{key: key}); ; o.earlier++ {
		i, isKnown := p.index[o]
		if !isKnown {
			p.index[o] = len(p.items)
			p.items = append(p.items, pooled[T]{item, []int{member}})
			return
		}
		if known := &p.items[i]; known.members[len(known.members)-1] != member {
			known.members = append(known.members, member)
			return
		}
	}
}

// shared puts together the items that the same members have. What most members have comes first.
func (p *pool[Key, T]) shared() (all []Shared[T]) {
	index := map[string]int{}
	for _, one := range p.items {
		key := fmt.Sprint(one.members)
		i, isKnown := index[key]
		if !isKnown {
			i = len(all)
			index[key] = i
			all = append(all, Shared[T]{Members: one.members})
		}
		all[i].Items = append(all[i].Items, one.item)
	}
	slices.SortFunc(all, func(a, b Shared[T]) int {
		return cmp.Or(cmp.Compare(len(b.Members), len(a.Members)), slices.Compare(a.Members, b.Members))
	})
	return all
}
