package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
)

// Warn adds warnings that come from what a run finds. While that is unknown there are none.
func (b *Builder) Warn(more engine.Value[[]string]) {
	b.Warnings = engine.Map2(b.Warnings, engine.StandIn(more, nil), func(a, b []string) ([]string, error) { return slices.Concat(a, b), nil })
}

// rotating has every pod get a token of the new signer, and every machine the new login, before the old one goes.
func rotating(signing, login string) (bundles string, _ error) {
	if _, more := pki.First(signing); more {
		bundles += signing
	}
	if strings.Count(login, "\n") > 1 {
		bundles += login
	}
	return bundles, nil
}

// LabelsAndTaints returns a group's labels and taints, for a provider that changes them on the running Nodes.
func LabelsAndTaints(group models.NodeGroup) kubeapi.LabelsAndTaints {
	return kubeapi.LabelsAndTaints{Labels: group.Labels, Taints: slices.Sorted(slices.Values(group.Taints))}
}

// Rollouts gives groups what their rollouts need.
type Rollouts struct {
	builder *Builder
	// Serving is whether the cluster has been initialised, and is not being restored.
	Serving engine.Value[bool]
	// Restore is the one that this run is told to make, or finds unfinished.
	Restore  engine.Value[rollout.Restore]
	restored engine.Value[struct{}]
	ceiling  engine.Value[string]
}

// AddRollouts also warns of the control planes' certificates, a month ahead of the plan that renews them.
func (b *Builder) AddRollouts(controlPlanes engine.Value[[]rollout.Machine], allHeld bool) Rollouts {
	b.Warn(Pick(controlPlanes, func(machines []rollout.Machine) (warnings []string) {
		for _, m := range machines {
			if end := m.Created.Add(rollout.CertificateLife); !m.Created.IsZero() && time.Until(end) < 2*rollout.RenewalTime {
				warnings = append(warnings, fmt.Sprintf("the certificates of %s expire on %s; any apply from %s on replaces it",
					m.Name, end.Format(time.DateOnly), end.Add(-rollout.RenewalTime).Format(time.DateOnly)))
			}
		}
		return warnings
	}))
	ordered := b.Cluster.RunOptions.Restore
	standing := engine.Lookup(b.Store, "whether the cluster serves", func(ctx context.Context, s *store.Store) (rollout.ControlPlaneState, error) {
		return rollout.ReadControlPlaneState(ctx, s, ordered)
	})
	r := Rollouts{builder: b, Serving: Pick(standing, func(s rollout.ControlPlaneState) bool { return s.Serving })}
	if b.store.IsKnown() { // Offline there is no cluster to restore.
		r.Restore = Pick(standing, func(s rollout.ControlPlaneState) rollout.Restore { return s.Restore })
	}
	if !allHeld {
		r.restored = engine.Lookup(engine.NewScope(b.Graph, "store", r.Restore), "the restored cluster", awaitRestore)
	}
	if allHeld || slices.ContainsFunc(b.Cluster.Spec.NodeGroups, func(g models.NodeGroup) bool {
		return g.Role == nodeconfig.ControlPlane && b.Cluster.RunOptions.Holds(g.Name)
	}) {
		r.ceiling = Pick(controlPlanes, rollout.Oldest)
	}
	return r
}

// awaitRestore defers what depends on the cluster's objects, since nobody knows those of a snapshot until it is served.
func awaitRestore(_ context.Context, restore rollout.Restore) (struct{}, error) {
	if restore.Snapshot == "" {
		return struct{}{}, nil
	}
	return struct{}{}, engine.Unreachable(errors.New("its workers and objects get a plan of their own once the control plane is back"))
}

// AfterRestore returns a client whose tasks are left for a second plan while the cluster is being restored.
func AfterRestore[C any](r Rollouts, client engine.Value[C]) engine.Value[C] {
	return engine.Map2(client, r.restored, func(client C, _ struct{}) (C, error) { return client, nil })
}

// Snapshot returns the name of the one that a group is to be rebuilt from, or "".
func Snapshot(terms rollout.GroupSettings) engine.Value[string] {
	return Pick(terms.Restore, func(restore rollout.Restore) string { return restore.Snapshot })
}

// GroupSettings returns a group's.
func (r Rollouts) GroupSettings(group models.NodeGroup) rollout.GroupSettings {
	cluster := r.builder.Cluster
	version, _, _ := strings.Cut(cluster.Spec.Kubernetes.Version, "+")
	terms := rollout.GroupSettings{
		Policy: cluster.Policy(group), Version: version, Serving: r.Serving, Ceiling: r.ceiling,
		HasPodNetwork: cluster.Spec.Network.CNI != nodeconfig.NoCNI, Keysets: cluster.Spec.Kubernetes.Keysets(),
	}
	switch group.Role {
	case nodeconfig.ControlPlane:
		terms.Restore = r.Restore
	case nodeconfig.Worker:
		terms.Restored = r.restored
		terms.LastWorkers = !slices.ContainsFunc(cluster.Spec.NodeGroups, func(other models.NodeGroup) bool { return canTakePods(other, group) })
	}
	return terms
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

// WarnOfHeld lists the machines that an earlier run has held back too, and of which this plan therefore shows no change.
func (b *Builder) WarnOfHeld(held engine.Value[[]string]) {
	b.Warn(Pick(held, func(names []string) []string {
		if len(names) == 0 {
			return nil
		}
		return []string{"outdated, and held back: " + strings.Join(names, ", ")}
	}))
}
