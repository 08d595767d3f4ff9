package local

import (
	"context"
	"maps"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/local/machines"
)

// MountsName is the name of a cluster's one Mounts.
const MountsName = "host"

// Mounts are the user's folders of this host that every machine has. Nothing that planner does changes what they hold.
type Mounts struct {
	// Folders are by their path in the machines.
	Folders map[string]Folder `plan:"folders,update"`
	// MissingOn is empty in every task. As listed, it names the running machines whose mounts differ from the record.
	MissingOn []string `plan:"missingOn,update,set"`
}

// A Folder is one of this host's.
type Folder struct {
	HostPath engine.Value[string] `json:"hostPath"`
	ReadOnly bool                 `json:"readOnly"`
}

type mountsObject = engine.Object[Mounts, struct{}]

// Kind implements engine.Kind.
func (Mounts) Kind() string { return "local.Mounts" }

// List implements engine.Kind.
func (Mounts) List(ctx context.Context, c *Client) ([]mountsObject, error) {
	mounts, found, unfinished, err := c.Host.Mounts(ctx)
	if err != nil || !found {
		return nil, err
	}
	listed := Mounts{Folders: map[string]Folder{}}
	for _, mount := range mounts {
		listed.Folders[mount.MachinePath] = Folder{HostPath: engine.Known(mount.HostPath), ReadOnly: mount.ReadOnly}
	}
	if listed.MissingOn, err = c.lacking(ctx, mounts...); err != nil {
		return nil, err
	}
	object := listed.object()
	if unfinished {
		object.Unfinished = []engine.Work{engine.NeedsUpdate("unfinished", true)}
	}
	return []mountsObject{object}, nil
}

// lacking does not look into machines that are being destroyed, so that a broken one cannot stand in the way.
func (c *Client) lacking(ctx context.Context, mounts ...machines.Mount) ([]string, error) {
	if c.Destroying {
		return nil, nil
	}
	return c.Host.Lacking(ctx, mounts)
}

func (m Mounts) object() mountsObject { return mountsObject{ID: MountsName, Name: MountsName, Spec: m} }

// Create implements engine.Kind.
func (m Mounts) Create(ctx context.Context, c *Client, _ engine.Request) (mountsObject, error) {
	return m.Update(ctx, c, mountsObject{})
}

// Update implements engine.Updater.
func (m Mounts) Update(ctx context.Context, c *Client, _ mountsObject) (mountsObject, error) {
	var mounts []machines.Mount
	for _, path := range slices.Sorted(maps.Keys(m.Folders)) {
		folder := m.Folders[path]
		mounts = append(mounts, machines.Mount{HostPath: folder.HostPath.Get(), MachinePath: path, ReadOnly: folder.ReadOnly})
	}
	return m.object(), c.Host.SetMounts(ctx, mounts)
}

// Delete implements engine.Kind.
func (Mounts) Delete(ctx context.Context, c *Client, _ mountsObject) error {
	return c.Host.DeleteMounts(ctx)
}

// Review implements engine.Reviewer.
func (Mounts) Review(p engine.Proposal[Mounts, struct{}]) (verdict engine.Verdict) {
	if p.Action == engine.Delete {
		verdict.Notes = append(verdict.Notes, "the folders stay on this host, with all that they hold")
	}
	if !p.Destroy {
		verdict.Notes = append(verdict.Notes, "no machine restarts; a running pod keeps the folders that it started with")
	}
	return verdict
}
