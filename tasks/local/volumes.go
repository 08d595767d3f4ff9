package local

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
)

// VolumesName is the name of a cluster's one Volumes, and of its one Provisioner.
const VolumesName = "standard"

// Volumes is the folder of this host in which a cluster keeps its persistent volumes. Every machine has it mounted.
type Volumes struct {
	MachinePath string `plan:"machinePath,immutable"`
	// MissingOn is empty in every task. As listed, it names the running machines that lack the folder.
	MissingOn []string `plan:"missingOn,update,set"`
}

// VolumesStatus is the output of Volumes.
type VolumesStatus struct {
	// claims has each volume's claim, by the volume's name.
	claims map[string]string
	folder string
}

type volumesObject = engine.Object[Volumes, VolumesStatus]

// Kind implements engine.Kind.
func (Volumes) Kind() string { return "local.Volumes" }

// List implements engine.Kind.
func (Volumes) List(ctx context.Context, c *Client) ([]volumesObject, error) {
	claims, hasFolder, err := c.Host.Volumes(ctx)
	if err != nil || (!hasFolder && len(claims) == 0) {
		return nil, err
	}
	mount := c.Host.VolumesFolder()
	missingOn, err := c.lacking(ctx, mount)
	object := Volumes{MachinePath: mount.MachinePath, MissingOn: missingOn}.object()
	object.Out = VolumesStatus{claims: claims, folder: mount.HostPath}
	if !hasFolder {
		object.Unfinished = []engine.Work{engine.NeedsUpdate("folder", "missing")}
	}
	return []volumesObject{object}, err
}

func (v Volumes) object() volumesObject {
	return volumesObject{ID: VolumesName, Name: VolumesName, Spec: v}
}

// Create implements engine.Kind.
func (v Volumes) Create(ctx context.Context, c *Client, _ engine.Request) (volumesObject, error) {
	return v.Update(ctx, c, volumesObject{})
}

// Update implements engine.Updater.
func (v Volumes) Update(ctx context.Context, c *Client, _ volumesObject) (volumesObject, error) {
	return v.object(), c.Host.MountVolumes(ctx)
}

// Delete implements engine.Kind.
func (Volumes) Delete(ctx context.Context, c *Client, _ volumesObject) error {
	// A claim may have come since the plan. By now the provisioner has stopped, so no other can.
	claims, _, err := c.Host.Volumes(ctx)
	if err != nil {
		return err
	}
	if len(claims) > 0 && !c.Destroying {
		return errors.New(VolumesStatus{claims: claims, folder: c.Host.VolumesFolder().HostPath}.refusal())
	}
	return c.Host.DestroyVolumes(ctx)
}

// Review implements engine.Reviewer.
func (Volumes) Review(p engine.Proposal[Volumes, VolumesStatus]) (verdict engine.Verdict) {
	status := p.Current.Out
	switch {
	case p.Action != engine.Delete || len(status.claims) == 0:
	case p.Destroy:
		for _, name := range slices.Sorted(maps.Keys(status.claims)) {
			verdict.Losses = append(verdict.Losses, loss.DestroyedVolume(name, status.claims[name]))
		}
	default:
		verdict.Refusal = status.refusal()
	}
	return verdict
}

func (s VolumesStatus) refusal() string {
	var held []string
	for _, name := range slices.Sorted(maps.Keys(s.claims)) {
		if claim := s.claims[name]; claim != "" {
			name += " (of the claim " + claim + ")"
		}
		held = append(held, name)
	}
	const text = "%s still holds %s; keep provider.local.defaultStorageClass true, or first delete the claims and what was retained"
	return fmt.Sprintf(text, s.folder, strings.Join(held, ", "))
}
