package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/planner/planner/internal/text/decode"
)

// DefaultWaveLabel is the label that puts clusters in waves, unless the options name another.
const DefaultWaveLabel = "wave"

// WaveOptions say how clusters are put in waves.
type WaveOptions struct {
	// Label, if set, is the label whose value is a cluster's wave. Some cluster must then have it.
	Label string
	// Order has the values, first to last. Without it they must be whole numbers.
	Order []string
}

func (o WaveOptions) label() string { return cmp.Or(o.Label, DefaultWaveLabel) }

// A Wave is some clusters that are applied side by side.
type Wave struct {
	// Name is the label's value. It is "" for the clusters that have none, which go last.
	Name    string
	Members []*Member
}

// String is for the middle of a sentence.
func (w Wave) String() string {
	if w.Name == "" {
		return "the clusters with no wave"
	}
	return "wave " + w.Name
}

// Labels returns what reports call its members.
func (w Wave) Labels() []string { return labelsOf(w.Members) }

// Waves returns the members in the order in which they are applied.
func (f *Fleet) Waves() ([]Wave, error) {
	byName := map[string][]*Member{}
	for _, m := range f.Members {
		byName[m.Wave] = append(byName[m.Wave], m)
	}
	unlabelled := byName[""]
	delete(byName, "")
	names, err := f.options.Waves.inOrder(byName)
	if err != nil {
		return nil, err
	}
	var waves []Wave
	for _, name := range names {
		waves = append(waves, Wave{Name: name, Members: byName[name]})
	}
	if len(unlabelled) > 0 {
		waves = append(waves, Wave{Members: unlabelled})
	}
	return waves, nil
}

// inOrder never guesses: by the alphabet, prod would come ahead of staging.
func (o WaveOptions) inOrder(byName map[string][]*Member) ([]string, error) {
	names := slices.Sorted(maps.Keys(byName))
	switch {
	case len(names) == 0 && (o.Label != "" || len(o.Order) > 0):
		return nil, fmt.Errorf("no cluster has the label %q, so there would be no waves", o.label())
	case len(o.Order) > 0:
		return o.asListed(names, byName)
	case len(names) == 1:
		return names, nil
	}

	byNumber := map[uint64]string{}
	for _, name := range names {
		number, err := strconv.ParseUint(name, 10, 64)
		if err != nil {
			const message = "the label %q has the values %s, which are not all whole numbers; give their order with --waves"
			return nil, fmt.Errorf(message, o.label(), strings.Join(names, ", "))
		}
		if other, isTaken := byNumber[number]; isTaken {
			return nil, fmt.Errorf("the label %q has the values %s and %s, which are one number; write it one way", o.label(), other, name)
		}
		byNumber[number] = name
	}
	for i, number := range slices.Sorted(maps.Keys(byNumber)) {
		names[i] = byNumber[number]
	}
	return names, nil
}

// asListed allows for a wave that has no cluster, since a selector may have left those out.
func (o WaveOptions) asListed(names []string, byName map[string][]*Member) ([]string, error) {
	for i, name := range o.Order {
		if slices.Contains(o.Order[:i], name) {
			return nil, fmt.Errorf("--waves has %q twice", name)
		}
	}
	for _, name := range names {
		if !slices.Contains(o.Order, name) {
			const message = "%s is in the wave %q, which --waves does not have; %s"
			return nil, fmt.Errorf(message, byName[name][0].Label, name, decode.Suggest(name, o.Order...))
		}
	}
	return those(o.Order, func(name string) bool { return byName[name] != nil }), nil
}
