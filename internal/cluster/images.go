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
