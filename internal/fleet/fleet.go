// Package fleet plans, applies and shows the clusters of a tree that has a folder for each.
//
// It decides only which clusters to work on, and in which order. The package cluster does the work, and each cluster is
// opened by itself, with its own credentials and its own lock. It knows no terminal.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/models"
)

// DefaultConcurrency is how many clusters are worked on at once, unless the options say otherwise.
const DefaultConcurrency = 8

// Options say which clusters make up a fleet, and how to work on them.
type Options struct {
	// Cluster is what each is opened with. Its OnEvent is not called.
	Cluster cluster.Options
	// Selector, if set, picks the clusters by their labels.
	Selector labels.Selector
	// Bases are the folders that are clusters although others extend them.
	Bases []string
	// Concurrency bounds the clusters in flight.
	Concurrency int
	Waves       WaveOptions
	// OnEvent, if set, follows each cluster. It is called from several goroutines at once.
	OnEvent func(*Member, cluster.Event)
}

// A Fleet is some clusters whose specs have been read.
type Fleet struct {
	// Members are sorted by folder.
	Members []*Member
	// Warnings name the folders that are passed over, and might have been expected.
	Warnings []string

	options Options
	isSaved bool
}

// A Member is one folder's cluster.
type Member struct {
	// Folder is relative to the root of the tree, and has slashes.
	Folder string
	// Label is what reports call the cluster: its name, with its folder if the name is not enough.
	Label string
	// Metadata is as much as could be read.
	models.Metadata
	// Wave is the value of its wave label, or "".
	Wave string
	// Cluster is nil if Err says why the folder cannot be used.
	Cluster *cluster.Cluster
	Err     error

	// warnings are about the folder, and are added to those of its plan.
	warnings []string
	// saved is set if the cluster comes from a saved plan.
	saved *cluster.Saved
	// applying is set while the cluster is being applied.
	applying *Result
}

// optionsOf returns what one member is opened with.
func (f *Fleet) optionsOf(m *Member) cluster.Options {
	options := f.options.Cluster
	options.IsOneOfMany = true
	options.OnEvent = func(event cluster.Event) { f.emit(m, event) }
	return options
}

func (f *Fleet) emit(m *Member, event cluster.Event) {
	if m.applying != nil {
		m.applying.observe(event)
	}
	if f.options.OnEvent != nil {
		f.options.OnEvent(m, event)
	}
}

// contextOf tells the retries that no task makes from those of the other members.
func (f *Fleet) contextOf(ctx context.Context, m *Member) context.Context {
	return engine.WithReports(ctx, func(event engine.Event) { f.emit(m, cluster.Reading(event)) })
}

// sideBySide returns the result of some work on each item, in the items' order. No item's failure stops another's work.
func sideBySide[Item, Result any](f *Fleet, items []Item, work func(Item) Result) []Result {
	results := make([]Result, len(items))
	var group errgroup.Group
	group.SetLimit(cmp.Or(f.options.Concurrency, DefaultConcurrency))
	for i, item := range items {
		group.Go(func() error {
			results[i] = work(item)
			return nil
		})
	}
	_ = group.Wait() // A failure is a part of its result.
	return results
}

// withAdvice adds the remedy that the member's provider knows for an error. It returns nil for nil.
func (m *Member) withAdvice(err error) error {
	if err == nil {
		return nil
	}
	if advice := m.Cluster.Advice(err); advice != "" {
		return errors.Join(err, errors.New(advice))
	}
	return err
}

// labelMembers gives each member a label that no other has. That of a folder with a mistake says where to look.
func (f *Fleet) labelMembers() {
	namesakes := map[string]int{}
	for _, m := range f.Members {
		namesakes[m.Name]++
	}
	for _, m := range f.Members {
		switch {
		case m.Err != nil:
			m.Label = m.Folder + "/"
		case namesakes[m.Name] > 1:
			m.Label = m.Name + " (" + m.Folder + ")"
		default:
			m.Label = m.Name
		}
	}
}

func labelsOf(members []*Member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Label
	}
	return names
}

// those returns the items for which keep is true.
func those[Item any](items []Item, keep func(Item) bool) []Item {
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return !keep(item) })
}
