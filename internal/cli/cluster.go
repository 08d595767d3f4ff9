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
	return c, err
}

// openOwned is open, for a command that only reads.
func (a *app) openOwned(ctx context.Context, in *input) (*cluster, error) {
	c, err := a.open(in)
	if err == nil && !in.offline {
		err = c.checkOwner(ctx)
	}
	return c, err
}

// checkOwner refuses a store other than the one that the cluster's machines were made with.
func (c *cluster) checkOwner(ctx context.Context) error {
	owner, err := c.Host.Owner(ctx)
	if err != nil || owner.StoreID == "" {
		return err
	}
	id, err := c.Store.ID(ctx)
	if err != nil || id == owner.StoreID {
		return err
	}
	const remedy = "If its store is lost for good, `planner destroy --lost-store` removes the cluster"
	if owner.Store == c.input.Store {
		return fmt.Errorf("the cluster %s exists on this host, but its store %s has been deleted or replaced; restore it from a backup. %s", c.name(), c.Store, remedy)
	}
	return fmt.Errorf("the cluster %s exists on this host, and belongs to the store in %s, not to the one in %s; pass that with --store. %s",
		c.name(), owner.Store, c.input.Store, remedy)
}

// claim ties the store and the machines to each other, ahead of an apply's first write.
func (c *cluster) claim(ctx context.Context) error {
	id, err := c.Store.EnsureID(ctx)
	if err != nil {
		return err
	}
	return c.Host.Claim(ctx, machines.Owner{StoreID: id, Store: c.input.Store})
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
