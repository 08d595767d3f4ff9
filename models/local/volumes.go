package local

import (
	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/providers/local/provisioner"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/local"
)

const storageClassPath = providerPath + ".defaultStorageClass"

type volumesRef = engine.Ref[local.Volumes, local.VolumesStatus]

// addVolumes declares the folder of the cluster's volumes, and returns what machines must come after.
func (b *builder) addVolumes() []engine.Task {
	wanted := b.Cluster.Spec.Provider.Local.DefaultStorageClass
	if b.Cluster.OldSavedPlan || (wanted != nil && !*wanted) {
		return nil
	}
	origin := engine.At(storageClassPath).With(engine.Origins{"missingOn": nodes.FromDrift(), "folder": nodes.FromDrift()})
	b.volumes = new(engine.Add(b.host, local.VolumesName, local.Volumes{MachinePath: machines.VolumesMount}).From(origin))
	return []engine.Task{*b.volumes}
}

// addProvisioner declares the process and its objects. Nothing waits for them, since a claim can wait for its volume.
func (b *builder) addProvisioner(inside *contents.Options, cluster *models.Cluster, controlPlane groupRef) error {
	if b.volumes == nil {
		return nil
	}
	engine.Add(b.host, local.VolumesName, local.Provisioner{
		Volumes: b.volumes.ID(),
		Trust:   b.helperTrust(),
		State:   local.Running,
	}).From(engine.At(storageClassPath).With(engine.Origins{
		"state": nodes.FromDrift(),
		"trust": engine.Described("not the spec: a keyset's rotation"),
		"login": engine.Described("not the spec: its certificate lasts a year"),
	})).DependsOn(controlPlane)

	if err := grant(inside, cluster, provisioner.User, provisioner.Rules()); err != nil {
		return err
	}
	hasOwnDefault := false
	for _, m := range cluster.Manifests {
		if m.Object.GetKind() != "StorageClass" {
			continue
		}
		if m.Object.GetName() == provisioner.ClassName { // The input's own stands.
			return nil
		}
		hasOwnDefault = hasOwnDefault || provisioner.IsDefault(m.Object.GetAnnotations())
	}
	return addOwnObject(inside, cluster, provisioner.Class(!hasOwnDefault))
}
