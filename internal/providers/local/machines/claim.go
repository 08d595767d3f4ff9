package machines

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/store"
)

// A claim ties a store and a host's folder to each other, with a record in each.
type (
	owner struct {
		StoreID string `json:"storeID"`
		// Store is the location that held it at the last apply.
		Store string `json:"store"`
	}
	placement struct {
		Host string `json:"host"`
		Dir  string `json:"dir"`
	}
)

const (
	ownerRecord     store.Record[owner]     = "owner"
	placementRecord store.Record[placement] = "placement"
)

func (h *Host) placement() placement {
	name, _ := os.Hostname()
	return placement{name, h.dir}
}

// CheckFolders refuses a store that shares a folder with the machines.
func (a Access) CheckFolders() error {
	for _, pair := range [][2]string{{a.Host.dir, a.Store.String()}, {a.Store.String(), a.Host.dir}} {
		if relative, err := filepath.Rel(pair[0], pair[1]); err == nil && filepath.IsLocal(relative) {
			return fmt.Errorf("the store %s overlaps the machines' folder %s; choose another with --store", a.Store, a.Host.dir)
		}
	}
	return nil
}

// CheckClaim returns an error if the host's folder belongs to another store, or the store to another folder.
func (a Access) CheckClaim(ctx context.Context) error {
	tag, _, err := ownerRecord.Read(ctx, a.Host.Records)
	if err != nil {
		return err
	}
	if tag.StoreID == "" {
		return a.checkPlacement(ctx)
	}
	id, err := a.Store.ID(ctx)
	if err != nil || id == tag.StoreID {
		return err
	}
	const remedy = "If its store is lost for good, `planner destroy --lost-store` removes the cluster"
	if tag.Store != a.Store.Location {
		return fmt.Errorf("the cluster %s exists on this host, and belongs to the store in %s, not to the one in %s; "+
			"pass that with --store. %s", a.Host.Cluster(), tag.Store, a.Store.Location, remedy)
	}
	return fmt.Errorf("the cluster %s exists on this host, but its store %s has been deleted or replaced; restore it from a backup. %s",
		a.Host.Cluster(), a.Store, remedy)
}

// checkPlacement is for a host that does not have the cluster. It refuses a store whose machines are elsewhere.
func (a Access) checkPlacement(ctx context.Context) error {
	place, found, err := placementRecord.Read(ctx, a.Store)
	if found && place != a.Host.placement() {
		return fmt.Errorf("the machines of the cluster %s are in %s on %s, not in %s here; "+
			"run planner there, with the same PLANNER_LOCAL_DIR; %w",
			a.Host.Cluster(), place.Dir, place.Host, a.Host.dir, store.ErrElsewhere)
	}
	return errors.Join(err, a.Store.CheckFolder(ctx))
}

// CheckStoreIsLost looks for the cluster's store where it is said to be, and where it last was.
func (a Access) CheckStoreIsLost(ctx context.Context, env environment.Variables) error {
	tag, _, _ := ownerRecord.Read(ctx, a.Host.Records) // one that cannot be read leads to no store
	if tag.StoreID == "" {
		return nil
	}
	stores := []*store.Store{a.Store}
	if last, err := store.At(a.Host.fs, env, tag.Store, a.Host.Cluster()); err == nil {
		stores = append(stores, last)
	}
	for _, s := range stores {
		err := s.CheckLost(ctx, tag.StoreID)
		if errors.Is(err, store.ErrUnreadable) {
			return fmt.Errorf("%w. If it is out of reach for good, remove %s.json first", err, a.Host.Records.Locate(string(ownerRecord)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Claim ties the store and the host's folder together, ahead of an apply's first write.
// The caller holds both locks, and has called CheckClaim.
func (a Access) Claim(ctx context.Context) error {
	id, err := a.Store.EnsureID(ctx)
	if err != nil {
		return err
	}
	if err := placementRecord.Write(ctx, a.Store, a.Host.placement()); err != nil {
		return err
	}
	return ownerRecord.Write(ctx, a.Host.Records, owner{StoreID: id, Store: a.Store.Location})
}

// ReleaseClaim undoes Claim, once the cluster has been destroyed. a.Store is nil if the store is lost.
func (a Access) ReleaseClaim(ctx context.Context) error {
	// The host's record goes first: one that outlived the store's ID would refuse the next run.
	if err := ownerRecord.Delete(ctx, a.Host.Records); err != nil {
		return err
	}
	if a.Store == nil {
		return nil
	}
	if err := placementRecord.Delete(ctx, a.Store); err != nil {
		return err
	}
	return a.Store.DeleteID(ctx)
}
