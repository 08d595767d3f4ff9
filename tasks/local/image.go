package local

import (
	"context"

	"github.com/planner/planner/engine"
)

// An Image is the cluster's copy of the root file system that machines boot from. Its ID is its hash.
type Image struct {
	SHA256 engine.Value[engine.ID[Image]] `plan:"sha256,replace"`
	// Unpacked is true in every task. A listed image has false after a crash in mid-copy.
	Unpacked bool                 `plan:"unpacked,update,detail"`
	Tarball  engine.Value[string] `plan:"-"`
}

type imageObject = engine.Object[Image, struct{}]

// Kind implements engine.Kind.
func (Image) Kind() string { return "local.Image" }

// List implements engine.Kind.
func (Image) List(ctx context.Context, c *Client) ([]imageObject, error) {
	images, err := c.Host.Images(ctx)
	var objects []imageObject
	for hash, unpacked := range images {
		objects = append(objects, Image{SHA256: engine.Known(engine.ID[Image](hash)), Unpacked: unpacked}.object())
	}
	return objects, err
}

func (i Image) object() imageObject { return imageObject{ID: i.SHA256.Get(), Name: ImageName, Spec: i} }

// Create implements engine.Kind.
func (i Image) Create(ctx context.Context, c *Client, _ engine.Request) (imageObject, error) {
	return i.Update(ctx, c, imageObject{})
}

// Update implements engine.Updater.
func (i Image) Update(ctx context.Context, c *Client, _ imageObject) (imageObject, error) {
	return i.object(), c.Host.UnpackImage(ctx, string(i.SHA256.Get()), i.Tarball.Get())
}

// Delete implements engine.Kind.
func (Image) Delete(ctx context.Context, c *Client, object imageObject) error {
	return c.Host.DeleteImage(ctx, string(object.ID))
}
