package local

import (
	"context"
	"io"

	"github.com/planner/planner/internal/cluster"
)

var _ cluster.ImageLoader = (*backend)(nil)

func (b *backend) LoadImages(ctx context.Context, tarball io.Reader) ([]string, error) {
	return b.access.LoadImages(ctx, tarball)
}

func (b *backend) LoadedImages() ([]string, error) { return b.access.Host.LoadedImages() }

func (b *backend) ForgetImages(names []string) error { return b.access.Host.ForgetImages(names) }
