package local

import (
	"context"

	"github.com/planner/planner/engine"
)

// A Mirror holds the assets that come from this host, where machines can read
// them. New machines get the pinned bytes even after the originals have changed. A cluster has one.
type Mirror struct {
	// Hashes has each file's hash by its asset key, and Sources has each file's path on this host by its hash.
	Hashes  engine.Value[map[string]string] `plan:"files,update,detail"`
	Sources engine.Value[map[string]string] `plan:"-"`
}

type mirrorObject = engine.Object[Mirror, struct{}]

// Kind implements engine.Kind.
func (Mirror) Kind() string { return "local.Mirror" }

// List implements engine.Kind.
func (Mirror) List(ctx context.Context, c *Client) ([]mirrorObject, error) {
	hashes, found, err := c.Host.Mirror(ctx)
	if !found {
		return nil, err
	}
	return []mirrorObject{Mirror{Hashes: engine.Known(hashes)}.object()}, err
}

func (m Mirror) object() mirrorObject { return mirrorObject{ID: MirrorName, Name: MirrorName, Spec: m} }

// Create implements engine.Kind.
func (m Mirror) Create(ctx context.Context, c *Client, _ engine.Request) (mirrorObject, error) {
	return m.Update(ctx, c, mirrorObject{})
}

// Update implements engine.Updater.
func (m Mirror) Update(ctx context.Context, c *Client, _ mirrorObject) (mirrorObject, error) {
	return m.object(), c.Host.FillMirror(ctx, m.Hashes.Get(), m.Sources.Get())
}

// Delete implements engine.Kind.
func (Mirror) Delete(ctx context.Context, c *Client, _ mirrorObject) error {
	return c.Host.DeleteMirror(ctx)
}
