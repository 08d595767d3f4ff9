package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/node/nodeconfig"
)

const noControlPlanes = "the cluster has been initialised, and this group has none of its control planes; an empty cluster is never started in its place. " +
	"If the group was renamed, give it its name back; if its machines are gone, `planner restore` rebuilds them from a snapshot"

// A Forecast is a change to a group, as a plan sees it.
type Forecast struct {
	// Name is the group's in the spec, and Group what the names of its machines start with.
	Name, Group string
	Role        nodeconfig.Role
	Count       int
	// Fingerprint is empty while it is not known. Causes are the group's fields that it follows from.
	Fingerprint string
	Causes      []string
	// Replace are the machines that the run is told to.
	Replace []string
	GroupSettings
	Progress
	Machines []Machine
	Survey   Survey
}

// fates sorts a group's machines by what a change does to them.
type fates struct {
	nodes              int
	missing            []string // wanted, and not there
	outdated           []string // nodes that are wanted, and that must be replaced
	remade             []string // wanted, but never joined or half deleted
	drained, undrained []string // not wanted
}

func (f Forecast) fates() (sorted fates) {
	wanted := Names(f.Group, f.Count)
	sorted.missing = slices.Clone(wanted)
	for _, m := range f.Machines {
		if sorted.missing = slices.DeleteFunc(sorted.missing, func(name string) bool { return name == m.Name }); m.Phase.Member() {
			sorted.nodes++
		}
		switch isWanted := slices.Contains(wanted, m.Name); {
		case !isWanted && m.Phase.MayBeNode() && m.Running:
			sorted.drained = append(sorted.drained, m.Name)
		case !isWanted:
			sorted.undrained = append(sorted.undrained, m.Name)
		case m.Outdated(f.Fingerprint) || (m.Phase.Member() && slices.Contains(f.Replace, m.Name)):
			sorted.outdated = append(sorted.outdated, m.Name)
		case !m.Phase.Member() && !m.Resumable(f.Fingerprint):
			sorted.remade = append(sorted.remade, m.Name)
		}
	}
	return sorted
}

// Added returns the machines that the change launches under a name that has none, spares included.
func (f Forecast) Added() []string {
	fates := f.fates()
	if f.Hold || f.restore().Snapshot != "" {
		return fates.missing
	}
	return append(fates.missing, Names(f.Group, f.Count+min(f.MaxSurge, len(fates.outdated)))[f.Count:]...)
}

// Launched returns all the machines that it launches.
func (f Forecast) Launched() []string {
	if f.restore().Snapshot != "" {
		return Names(f.Group, f.Count)
	}
	fates := f.fates()
	if f.Hold {
		fates.outdated = nil
	}
	return slices.Concat(f.Added(), fates.remade, fates.outdated)
}

// Verdict says what becomes of each machine, and keeps the control plane from being lost.
func (f Forecast) Verdict(action engine.Action, destroy bool) (verdict engine.Verdict) {
	if action == engine.Delete {
		f.Count = 0
	}
	fates := f.fates()
	note := func(before string, names []string, after string) {
		if len(names) > 0 {
			verdict.Notes = append(verdict.Notes, before+strings.Join(names, ", ")+after)
		}
	}
	if destroy {
		note("deletes ", slices.Sorted(slices.Values(slices.Concat(fates.drained, fates.undrained))), ", with all data")
		return verdict
	}
	if f.restore().Snapshot != "" {
		return f.restoreVerdict()
	}
	if f.Hold {
		note("holds back the replacement of ", fates.outdated, "")
	} else if len(fates.outdated) > 0 {
		note(fmt.Sprintf("replaces %d of %d machines, %s: ", len(fates.outdated), f.Count, f.Pace(f.Role, len(fates.outdated))), fates.outdated, "")
		verdict.Because = append(slices.Clone(f.Causes), "replace")
	}
	note("drains and removes ", fates.drained, "")
	note("removes ", fates.undrained, ", where no pod is running")
	note("makes ", fates.remade, " anew; no node is lost")
	controlPlane := f.Role == nodeconfig.ControlPlane
	inEtcd := controlPlane && f.Serving.IsKnown() && f.Serving.Get() && !f.Destroying
	lost := slices.DeleteFunc(fates.missing, func(name string) bool { return !slices.Contains(Names(f.Group, f.Reached), name) })
	switch {
	case action == engine.Delete && controlPlane:
		verdict.Refusal = "the control plane goes only with `planner destroy`"
	case action == engine.Delete:
		verdict.Losses = append(verdict.Losses, loss.RemovedGroup(f.Name))
	case f.LastWorkers && f.Count == 0 && fates.nodes > 0:
		verdict.Losses = append(verdict.Losses, loss.LastWorkers(f.Name))
	case inEtcd && fates.nodes == 0:
		verdict.Refusal = noControlPlanes
	case inEtcd && fates.nodes <= f.Reached/2 && !f.Unfinished:
		const blocker = "etcd has no quorum with %d of its %d control planes, so none can join; `planner restore` rebuilds them from a snapshot"
		verdict.Blocker = fmt.Sprintf(blocker, fates.nodes, f.Reached)
	case inEtcd:
		note("takes ", lost, " out of etcd, and joins a new machine to the others in its place")
		verdict.Refusal = f.checkUpgrade()
	case !controlPlane && len(f.Launched()) > 0:
		verdict.Refusal = f.CheckCeiling()
	}
	f.reviewHoldings(&verdict, fates, lost)
	return verdict
}

// reviewHoldings says what goes with the machines that go, and what has gone with the lost.
func (f Forecast) reviewHoldings(verdict *engine.Verdict, fates fates, lost []string) {
	going := slices.Concat(fates.drained, fates.undrained, fates.remade)
	if !f.Hold {
		going = append(going, fates.outdated...)
	}
	var nodes []string
	emptied := slices.Clone(lost)
	for _, m := range f.Machines {
		if !slices.Contains(going, m.Name) {
			continue
		}
		emptied = append(emptied, m.Name)
		// One that is being deleted is past saving, and had consent when that began.
		if m.Phase.MayBeNode() {
			nodes = append(nodes, m.Name)
		}
	}
	f.Survey.Review(verdict, nodes)
	if len(nodes) > 0 {
		f.Survey.NoteFailure(verdict)
	}
	for _, name := range emptied {
		for _, volume := range loss.BoundOnlyTo(f.Survey.Survey, name) {
			const note = "makes the claim of PersistentVolume/%s Lost, so that no pod starts without the data of %s"
			verdict.Notes = append(verdict.Notes, fmt.Sprintf(note, volume, name))
		}
	}
}

func (f Forecast) restore() Restore {
	if !f.Restore.IsKnown() {
		return Restore{}
	}
	return f.Restore.Get()
}

func (f Forecast) restoreVerdict() engine.Verdict {
	var names []string
	anyMember := false
	for _, m := range f.Machines {
		names = append(names, m.Name)
		anyMember = anyMember || m.Phase.Member()
	}
	restore := f.restore()
	verdict := engine.Verdict{Notes: []string{RestoreNote(restore.Snapshot, anyMember)}}
	if !restore.Begun && len(names) > 0 {
		verdict.Losses = slices.Concat(loss.Restore(SnapshotTime(restore.Snapshot), names), loss.VolumesOn(f.Survey.Survey, names))
	}
	return verdict
}

// Pace says how a number of outdated machines go.
func (p Policy) Pace(role nodeconfig.Role, outdated int) string {
	spares := min(p.MaxSurge, outdated)
	pace := fmt.Sprintf("%d at a time", min(outdated, max(1, spares+p.MaxUnavailable)))
	if spares > 0 {
		pace += fmt.Sprintf(" with %d spare", spares)
	}
	if role == nodeconfig.ControlPlane {
		pace += ", after a snapshot of etcd"
	}
	return pace
}

// checkUpgrade goes by the machines, so that an upgrade that has not reached any can be reverted.
func (f Forecast) checkUpgrade() (refusal string) {
	for _, m := range f.Machines {
		if m.Phase.Member() {
			refusal = cmp.Or(refusal, CheckUpgrade(m.Name, m.Version, f.Version))
		}
	}
	return refusal
}

// CheckUpgrade returns why a control plane cannot go from one version of Kubernetes to another, or "".
func CheckUpgrade(machine, from, to string) string {
	had, hadErr := semver.NewVersion(from)
	wanted, err := semver.NewVersion(to)
	switch {
	case hadErr != nil || err != nil: // it was not recorded
	case wanted.LessThan(had):
		return fmt.Sprintf("%s runs Kubernetes %s, and a cluster cannot go back to %s", machine, from, to)
	case wanted.Minor() > had.Minor()+1:
		return fmt.Sprintf("%s runs Kubernetes %s, and no minor version can be skipped; apply 1.%d first", machine, from, had.Minor()+1)
	}
	return ""
}

func minorOf(version string) uint64 {
	if parsed, err := semver.NewVersion(version); err == nil {
		return parsed.Minor()
	}
	return 0
}

// Oldest returns the lowest version among the machines that are nodes, or "".
func Oldest(machines []Machine) (version string) {
	for _, m := range machines {
		if m.Phase.Member() && m.Version != "" && (version == "" || minorOf(m.Version) < minorOf(version)) {
			version = m.Version
		}
	}
	return version
}

// CheckCeiling returns why a worker cannot be launched, or "".
func (t GroupSettings) CheckCeiling() string {
	if !t.Ceiling.IsKnown() || minorOf(t.Ceiling.Get()) == 0 || minorOf(t.Version) <= minorOf(t.Ceiling.Get()) {
		return ""
	}
	return "a kubelet of " + t.Version + " would be newer than a control plane that is held back at " + t.Ceiling.Get() + "; let the control planes go first"
}
