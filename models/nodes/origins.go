package nodes

import (
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/models"
)

// FromDrift is the origin of a field that differs only when the world has changed.
func FromDrift() engine.Origin {
	return engine.Described("not the spec: this has stopped, or been changed outside planner")
}

// FromPins is the origin of a field that follows the pinned assets.
func FromPins() engine.Origin {
	return engine.Described("the pins, which move with spec.kubernetes.version, spec.assets, the preloaded images and --upgrade")
}

func fromRotation() engine.Origin { return engine.Described("not the spec: a keyset's rotation") }

// Groups yields each node group with its path in the spec.
func (b *Builder) Groups(yield func(string, models.NodeGroup) bool) {
	for i, group := range b.Cluster.Spec.NodeGroups {
		if !yield(models.ItemPath("spec.nodeGroups", i), group) {
			return
		}
	}
}

// FindGroup returns the path of the first node group that matches, or "" if none does.
func (b *Builder) FindGroup(match func(models.NodeGroup) bool) string {
	i := slices.IndexFunc(b.Cluster.Spec.NodeGroups, match)
	if i < 0 {
		return ""
	}
	return models.GroupPath(i)
}

// HasGroup reports whether any node group matches.
func (b *Builder) HasGroup(match func(models.NodeGroup) bool) bool {
	return slices.ContainsFunc(b.Cluster.Spec.NodeGroups, match)
}

// GroupPath returns the path of a node group in the spec.
func (b *Builder) GroupPath(name string) string {
	if b.groupPaths == nil {
		b.groupPaths = map[string]string{}
		for path, group := range b.Groups {
			b.groupPaths[group.Name] = path
		}
	}
	return b.groupPaths[name]
}

// GroupOrigin returns the origin of a task that stands for the group at a path, with the fields that such tasks share.
func GroupOrigin(path string) engine.Origin {
	return engine.At(path).WithSame("role", "count", "taints").With(engine.Origins{
		"labels":       engine.Under(path + ".labels"),
		"drainTimeout": engine.At(path + ".rollout.drainTimeout"),
	})
}

// RecordOrigin returns the origin of a cluster's record, with the fields that every provider has.
func RecordOrigin() engine.Origin {
	return engine.At("spec").WithSame("provider", "store", "deletionProtection").With(engine.Origins{
		"defaults":        engine.Described("not the spec: the version of planner's defaults, which moves with --upgrade"),
		"distribution":    engine.At("spec.kubernetes.distribution"),
		"encryptSecrets":  engine.At("spec.kubernetes.encryptSecrets"),
		"encryptionStage": engine.At("spec.kubernetes.encryptSecrets"),
		"network":         engine.Under("spec.network"),
		"snapshots":       engine.Under(models.SnapshotsPath),
	})
}

func pinsOrigin() engine.Origin {
	return engine.At("spec.kubernetes.version").With(engine.Origins{"assets": FromPins()})
}

func configOrigin(group string) engine.Origin {
	return GroupOrigin(group).With(engine.Origins{
		"plainSecrets":       engine.At("spec.kubernetes.encryptSecrets"),
		"kubelet":            engine.Under(group + ".kubelet"),
		"kubelet.clusterDNS": engine.At(group+".kubelet.clusterDNS", models.NodeCachePath),
		"kubernetes":         engine.At("spec.kubernetes.version"),
		"components":         engine.Under("spec.kubernetes"),
		"network":            engine.Under("spec.network"),
		"registryMirrors":    engine.Under("spec.registryMirrors"),
		"assets":             FromPins(),
		"snapshots":          engine.Described("not the spec: planner's schedule of snapshots"),
		"rotating":           fromRotation(),
		"trust":              fromRotation(),
		"sha256":             FromDrift(),
	})
}

func userDataOrigin(group string) engine.Origin {
	return engine.At(group).With(engine.Origins{"nodeup": FromPins(), "parts": engine.Under(group + ".userData")})
}
