package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
)

// LabelsAndTaints returns a group's labels and taints, for a provider that changes them on the running Nodes.
func LabelsAndTaints(group models.NodeGroup) kubeapi.LabelsAndTaints {
	return kubeapi.LabelsAndTaints{Labels: group.Labels, Taints: slices.Sorted(slices.Values(group.Taints))}
}

// ParsedTaints returns a group's taints, in the spec's order.
func ParsedTaints(group models.NodeGroup) (taints []corev1.Taint) {
	for _, text := range group.Taints {
		taint, _ := nodeconfig.ParseTaint(text) // Loading has checked it.
		taints = append(taints, taint)
	}
	return taints
}

// Rollouts gives groups what their rollouts need.
type Rollouts struct {
	builder *Builder
	// Serving is whether the cluster has been initialised, and is not being restored.
	Serving engine.Value[bool]
	// Restore is the restore that this run is told to make, or finds unfinished.
	Restore  engine.Value[rollout.Restore]
	restored engine.Value[struct{}]
	// ceiling is the oldest version of a control plane that this run holds back. No other machine may be newer.
	ceiling engine.Value[string]
}

// AddRollouts looks up the state of the control plane, and warns of certificates that will soon expire.
// allHeld says that the run replaces no machine.
func (b *Builder) AddRollouts(controlPlanes engine.Value[[]rollout.Machine], allHeld bool) Rollouts {
	b.Warn(engine.Map2(controlPlanes, engine.Now(), certificateWarnings))
	snapshot := b.Cluster.RunOptions.Restore
	readState := func(ctx context.Context, s *store.Store) (rollout.ControlPlaneState, error) {
		return rollout.ReadControlPlaneState(ctx, s, snapshot)
	}
	state := engine.Lookup(b.Store, "whether the cluster serves", readState)
	r := Rollouts{builder: b, Serving: Pick(state, func(s rollout.ControlPlaneState) bool { return s.Serving })}
	if b.store != nil { // Offline there is no cluster to restore.
		r.Restore = Pick(state, func(s rollout.ControlPlaneState) rollout.Restore { return s.Restore })
		if !allHeld {
			r.restored = engine.LookupWith(b.Store, "the restored cluster", r.Restore, awaitRestore)
		}
	}
	isHeldControlPlane := func(group models.NodeGroup) bool {
		return group.Role == nodeconfig.ControlPlane && b.Cluster.RunOptions.Holds(group.Name)
	}
	if allHeld || b.HasGroup(isHeldControlPlane) {
		r.ceiling = Pick(controlPlanes, rollout.Oldest)
	}
	return r
}

// certificateWarnings begin a month ahead of the plan that renews a control plane's certificates.
func certificateWarnings(controlPlanes []rollout.Machine, now time.Time) (warnings []string, _ error) {
	for _, m := range controlPlanes {
		end := m.Created.Add(rollout.CertificateLife)
		if m.Created.IsZero() || end.Sub(now) >= 2*rollout.RenewalTime {
			continue
		}
		renewal := end.Add(-rollout.RenewalTime)
		warnings = append(warnings, fmt.Sprintf("the certificates of %s expire on %s; any apply from %s on replaces it",
			m.Name, end.Format(time.DateOnly), renewal.Format(time.DateOnly)))
	}
	return warnings, nil
}

// awaitRestore defers what depends on the cluster's objects, since nobody knows those of a snapshot until it is served.
func awaitRestore(_ context.Context, _ *store.Store, restore rollout.Restore) (struct{}, error) {
	if restore.Snapshot == "" {
		return struct{}{}, nil
	}
	return struct{}{}, engine.Unreachable(errors.New("its workers and objects get a plan of their own once the control plane is back"))
}

// AfterRestore returns a client whose tasks are left for a second plan while the cluster is being restored.
func AfterRestore[C any](r Rollouts, client engine.Value[C]) engine.Value[C] {
	return engine.Map2(client, r.restored, func(client C, _ struct{}) (C, error) { return client, nil })
}

// Snapshot returns the name of the snapshot that a group is to be rebuilt from, or "".
func Snapshot(settings rollout.GroupSettings) engine.Value[string] {
	return Pick(settings.Restore, func(restore rollout.Restore) string { return restore.Snapshot })
}

// GroupSettings returns what the rollout of a group goes by.
func (r Rollouts) GroupSettings(group models.NodeGroup) rollout.GroupSettings {
	cluster := r.builder.Cluster
	version, _, _ := strings.Cut(cluster.Spec.Kubernetes.Version, "+")
	settings := rollout.GroupSettings{
		Policy:        cluster.Policy(group),
		Version:       version,
		Serving:       r.Serving,
		Ceiling:       r.ceiling,
		HasPodNetwork: cluster.Spec.Network.CNI != nodeconfig.NoCNI,
		Keysets:       cluster.Components().Keysets(),
	}
	switch group.Role {
	case nodeconfig.ControlPlane:
		settings.Restore = r.Restore
		settings.Standalone = r.builder.Standalone
	case nodeconfig.Worker:
		settings.Restored = r.restored
		settings.LastWorkers = !r.builder.HasGroup(func(other models.NodeGroup) bool { return canTakePods(other, group) })
	}
	return settings
}

// canTakePods reports whether the spec gives a group machines, and no taint that would keep another group's pods off them.
func canTakePods(group, from models.NodeGroup) bool {
	hasMachines := *group.Count > 0 || (group.Desired != nil && *group.Desired > 0)
	if group.Name == from.Name || group.Role != nodeconfig.Worker || !hasMachines {
		return false
	}
	return !slices.ContainsFunc(group.Taints, func(taint string) bool {
		return !strings.HasSuffix(taint, ":PreferNoSchedule") && !slices.Contains(from.Taints, taint)
	})
}

// WarnOfHeld lists the outdated machines that an earlier run held back too. The plan shows no change for them.
func (b *Builder) WarnOfHeld(held engine.Value[[]string]) {
	b.Warn(Pick(held, func(names []string) []string {
		if len(names) == 0 {
			return nil
		}
		return []string{"outdated, and held back: " + strings.Join(names, ", ")}
	}))
}
