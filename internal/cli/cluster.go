package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/machines"
	"github.com/planner/planner/internal/store"
	"github.com/planner/planner/models"
	localmodel "github.com/planner/planner/models/local"
	"github.com/planner/planner/tasks/local"
)

// A cluster is a spec with its store and its machines. Offline, it has neither.
type cluster struct {
	*models.Cluster
	machines.Access
	input *input
}

func (c *cluster) name() string { return c.Metadata.Name }

// open reads the spec and finds the cluster's store, changing nothing.
func (a *app) open(in *input) (*cluster, error) {
	spec, err := a.load(in)
	if err != nil {
		return nil, err
	}
	c := &cluster{Cluster: spec, input: in}
	if in.offline {
		return c, nil
	}
	if runtime.GOOS != "linux" {
		return nil, machines.ErrUnsupported
	}
	if in.Store, err = in.storeFolder(spec); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Join(machines.Dir(), c.name()))
	c.Access = machines.Access{Host: machines.Open(a.fs, dir), Store: store.Open(a.fs, filepath.Join(in.Store, c.name()))}
	return c, cmp.Or(err, c.CheckFolders())
}

// openOwned is open, for a command that only reads.
func (a *app) openOwned(ctx context.Context, in *input) (*cluster, error) {
	c, err := a.open(in)
	if err == nil && !in.offline {
		err = c.CheckClaim(ctx)
	}
	return c, err
}

func (c *cluster) client() *local.Client {
	if c.input.offline {
		return nil
	}
	return &local.Client{Host: c.Host, Store: c.Store, Nodes: c.Access}
}

func (a *app) model(c *cluster) (localmodel.Model, error) {
	folder, chosen := c.input.assetsFolder(a.fs, c.Cluster)
	if exists, _ := afero.DirExists(a.fs, folder); chosen && !exists && !c.input.offline {
		return localmodel.Model{}, fmt.Errorf("the assets folder %s does not exist", folder)
	}
	return localmodel.Build(c.Cluster, localmodel.Options{
		Client: c.client(), FS: a.fs, AssetsFolder: folder, Arch: runtime.GOARCH, Upgrade: c.input.Upgrade,
		// Not os.Executable: that file may be rebuilt while this process runs.
		Nodeup: cmp.Or(c.input.Nodeup, "/proc/self/exe"),
	})
}

// locks are the store's and the host's. The second keeps out a run that has another store.
type locks []*store.Lock

func (l locks) Held() (err error) {
	for _, lock := range l {
		err = errors.Join(err, lock.Held())
	}
	return err
}

// locked runs f as the cluster's only writer.
func (c *cluster) locked(ctx context.Context, operation string, f func(locks) error) (err error) {
	if err := machines.CheckPrivileges(); err != nil {
		return err
	}
	var held locks
	defer func() {
		for _, lock := range held {
			err = errors.Join(err, lock.Release(context.WithoutCancel(ctx)))
		}
		if len(held) > 0 {
			c.Host.Tidy()
		}
	}()
	for _, s := range []*store.Store{c.Store, c.Host.Records} {
		if s == nil {
			continue
		}
		lock, err := s.Lock(ctx, operation)
		if err != nil {
			return err
		}
		held = append(held, lock)
	}
	return f(held)
}
