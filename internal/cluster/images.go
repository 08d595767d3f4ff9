package cluster

import (
	"context"
	"fmt"
	"io"
	"slices"
)

// BuildImages builds the images that the cluster's machines boot from, and tells built of each.
// For a provider that needs none it builds those of the first provider that does, so that any spec can name the assets folder.
func (c *Cluster) BuildImages(ctx context.Context, log io.Writer, built func(image string)) error {
	for _, provider := range slices.Concat([]Provider{c.provider}, c.options.Providers) {
		if builder, ok := provider.(ImageBuilder); ok {
			return builder.BuildImages(ctx, c.newRequest(), log, built)
		}
	}
	return fmt.Errorf("the provider %s needs no image built", c.provider.Name())
}

// An ImageLoader is a [Backend] whose machines can take container images from this host.
type ImageLoader interface {
	// LoadImages gives a tarball's images to every machine, later ones too, and returns their names.
	LoadImages(ctx context.Context, tarball io.Reader) ([]string, error)
	// LoadedImages returns the names of those that later machines get, and ForgetImages takes names off that list.
	LoadedImages() ([]string, error)
	ForgetImages(names []string) error
}

const loadFeature Feature = "load images"

// LoadImages gives the images in a tarball to every machine, later ones too, and returns their names. It replaces no machine.
// source is what messages call the tarball.
func (c *Cluster) LoadImages(ctx context.Context, source string, tarball io.Reader) (names []string, _ error) {
	r, loader, err := connectAs[ImageLoader](ctx, c, loadFeature)
	if err != nil {
		return nil, err
	}
	err = r.locked(ctx, ChangingImages, func() error {
		names, err = loader.LoadImages(ctx, tarball)
		if err != nil {
			return fmt.Errorf("%s was not loaded: %w", source, err)
		}
		return nil
	})
	return names, err
}

// LoadedImages returns the names of the images that have been loaded.
func (c *Cluster) LoadedImages(ctx context.Context) ([]string, error) {
	loader, err := Connect[ImageLoader](ctx, c, loadFeature)
	if err != nil {
		return nil, err
	}
	return loader.LoadedImages()
}

// ForgetImages has later machines go without images that were loaded. The present machines keep them.
func (c *Cluster) ForgetImages(ctx context.Context, names []string) error {
	r, loader, err := connectAs[ImageLoader](ctx, c, loadFeature)
	if err != nil {
		return err
	}
	return r.locked(ctx, ChangingImages, func() error {
		loaded, err := loader.LoadedImages()
		if err != nil {
			return err
		}
		for _, name := range names {
			if !slices.Contains(loaded, name) {
				return fmt.Errorf("no image %q is loaded; `planner image list` shows those that are", name)
			}
		}
		return loader.ForgetImages(names)
	})
}
