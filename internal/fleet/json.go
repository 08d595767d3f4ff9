package fleet

import (
	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/targets/dryrun"
)

const formatVersion = 1

// A Document is what `planner fleet` prints with -o json. docs/fleet.md describes it.
type Document[Cluster any] struct {
	FormatVersion int       `json:"formatVersion"`
	Clusters      []Cluster `json:"clusters"`
	Groups        []group   `json:"groups,omitempty"`
	Warnings      []string  `json:"warnings"`
}

func newDocument[Cluster any](f *Fleet) Document[Cluster] {
	return Document[Cluster]{FormatVersion: formatVersion, Warnings: append([]string{}, f.Warnings...)}
}

// An identity starts each cluster's entry.
type identity struct {
	Folder string            `json:"folder"`
	Labels map[string]string `json:"labels,omitempty"`
	Wave   string            `json:"wave,omitempty"`
	Error  string            `json:"error,omitempty"`
}

func identify(m *Member, failure error) identity {
	return identity{Folder: m.Folder, Labels: m.Labels, Wave: m.Wave, Error: textOf(failure)}
}

// A PlanEntry has the fields of one cluster's own JSON plan, if it has a plan.
type PlanEntry struct {
	Cluster string `json:"cluster"`
	identity
	*dryrun.Document
}

// A group is some changes that are the same in each of some clusters.
type group struct {
	Section string       `json:"section"`
	Folders []string     `json:"folders"`
	Changes []changeName `json:"changes"`
}

// A changeName finds a change in a cluster's entry.
type changeName struct {
	Address engine.Address `json:"address"`
	Action  engine.Action  `json:"action"`
	PartOf  engine.Address `json:"partOf,omitempty"`
}

func (p Planned) entry() PlanEntry {
	entry := PlanEntry{Cluster: p.Name, identity: identify(p.Member, p.Failure)}
	if p.Plan != nil {
		entry.Document = new(p.Plan.Document())
	}
	return entry
}

// Document returns the plan for scripts. The same plans give the same bytes.
func (p *Plan) Document(merged dryrun.Merged) Document[PlanEntry] {
	document := newDocument[PlanEntry](p.Fleet)
	for _, m := range p.Members {
		document.Clusters = append(document.Clusters, m.entry())
	}
	for topic, all := range merged.Changes {
		for _, shared := range all {
			g := group{Section: dryrun.Topic(topic).String()}
			for _, i := range shared.Members {
				g.Folders = append(g.Folders, p.Members[i].Folder)
			}
			for _, change := range shared.Items {
				g.Changes = append(g.Changes, changeName{change.Address, change.Action, change.PartOf})
			}
			document.Groups = append(document.Groups, g)
		}
	}
	return document
}

// A ResultEntry is a cluster's plan, with what has come of it.
type ResultEntry struct {
	PlanEntry
	Result  State            `json:"result"`
	Message string           `json:"message"`
	Changed []engine.Address `json:"changed"`
}

// ResultsDocument returns the results of an apply for scripts.
func (f *Fleet) ResultsDocument(results []Result) Document[ResultEntry] {
	document := newDocument[ResultEntry](f)
	for _, r := range results {
		entry := ResultEntry{PlanEntry: r.entry(), Result: r.State, Message: r.Message, Changed: append([]engine.Address{}, r.Changed...)}
		document.Clusters = append(document.Clusters, entry)
	}
	return document
}

// A StatusEntry has the fields of one cluster's own JSON status, if that could be read.
type StatusEntry struct {
	Cluster string `json:"cluster"`
	identity
	Health Health `json:"health"`
	*cluster.Status
}

// StatusDocument returns the members' statuses for scripts.
func (f *Fleet) StatusDocument(statuses []Status) Document[StatusEntry] {
	document := newDocument[StatusEntry](f)
	for _, s := range statuses {
		entry := StatusEntry{Cluster: s.Name, identity: identify(s.Member, s.Failure), Health: s.Health()}
		if s.Failure == nil {
			entry.Status = &s.Status
		}
		document.Clusters = append(document.Clusters, entry)
	}
	return document
}
