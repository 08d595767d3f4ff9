package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/pki"
)

// RunOptions are what one run is told beyond its spec.
type RunOptions struct {
	// Only, if set, are the groups whose machines may be replaced. With NoRollout none may.
	Only      []string
	NoRollout bool
	// Replace are groups and machines to replace although nothing has changed.
	Replace    []string
	ForceDrain bool

	Rotation pki.Rotation
	// Restore is the snapshot that `planner restore` is to go back to. It is planned as if it were on record.
	Restore string
}

// Holds reports whether a group keeps its outdated machines for now.
func (o RunOptions) Holds(group string) bool {
	return o.NoRollout || (len(o.Only) > 0 && !slices.Contains(o.Only, group))
}

// ToReplace returns those of a group's machines that the run is told to replace.
func (o RunOptions) ToReplace(group string, machines []string) []string {
	if slices.Contains(o.Replace, group) {
		return slices.Clone(machines)
	}
	return slices.DeleteFunc(slices.Clone(machines), func(name string) bool { return !slices.Contains(o.Replace, name) })
}

// A Policy says how a group's machines are replaced.
type Policy struct {
	// MaxSurge spares join before the first machine goes, and leave after the last. MaxUnavailable more may be away beyond those.
	MaxSurge, MaxUnavailable int
	DrainLimit               time.Duration
	// MaxGroups is how many groups may replace machines at once, this one included. Below two, it goes alone.
	MaxGroups int
	// Hold leaves the outdated machines as they are.
	Hold bool
}

// DrainTimeout returns the policy's limit as a group records it, so that the group is drained by it once it has left the spec.
func (p Policy) DrainTimeout() DrainTimeout {
	if p.DrainLimit == 0 {
		return ""
	}
	return DrainTimeout(p.DrainLimit.String())
}

// A DrainTimeout is a duration, or empty for the default.
type DrainTimeout string

// Limit returns the duration, or zero for the default.
func (t DrainTimeout) Limit() time.Duration {
	limit, _ := time.ParseDuration(string(t)) // Policy.DrainTimeout made it.
	return limit
}

// LimitOrDefault returns the time that a drain gets.
func (t DrainTimeout) LimitOrDefault() time.Duration { return cmp.Or(t.Limit(), drainLimit) }

// GroupSettings are what a provider's group takes from the model, for its rollout.
type GroupSettings struct {
	Policy
	// Version is the version of Kubernetes that new machines get.
	Version string
	// Serving is whether the cluster had been initialised, and was not being restored, when the run began.
	Serving engine.Value[bool]
	// Restore is set for a control plane. Restored holds a worker back until a restore has been made.
	Restore  engine.Value[Restore]
	Restored engine.Value[struct{}]
	// LastWorkers says that the spec keeps no other machines that could take this group's pods.
	LastWorkers bool
	// Standalone says that the group is a control plane that also runs the cluster's pods.
	Standalone bool
	// Ceiling is the version of the oldest control plane, if that is held back.
	Ceiling       engine.Value[string]
	HasPodNetwork bool
	// Keysets names the keysets whose private keys a control plane gets.
	Keysets []string
}
