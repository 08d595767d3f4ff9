package tasks

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/state/store"
)

// Pins hold the hashes of a cluster's assets, so that an unchanged spec plans empty whatever has been released since.
type Pins struct {
	Assets engine.Value[map[string]assets.Pin] `plan:"assets,update,detail"`
}

type pinsObject = engine.Object[Pins, struct{}]

const (
	// PinsName is the name of a cluster's one Pins task.
	PinsName                                      = "assets"
	pinRecords store.Table[map[string]assets.Pin] = "pins"
)

// Pinned returns the stored pins.
func Pinned(ctx context.Context, s *store.Store) (map[string]assets.Pin, error) {
	pins, _, err := pinRecords.Row(PinsName).Read(ctx, s)
	return pins, err
}

// Kind implements engine.Kind.
func (Pins) Kind() string { return "Pins" }

// List implements engine.Kind.
func (Pins) List(ctx context.Context, s *store.Store) ([]pinsObject, error) {
	records, err := pinRecords.ReadAll(ctx, s)
	var objects []pinsObject
	for name, pins := range records {
		objects = append(objects, pinsObject{ID: engine.ID[Pins](name), Name: name, Spec: Pins{engine.Known(pins)}})
	}
	return objects, err
}

// Create implements engine.Kind.
func (p Pins) Create(ctx context.Context, s *store.Store, request engine.Request) (pinsObject, error) {
	return p.Update(ctx, s, pinsObject{ID: engine.ID[Pins](request.Name), Name: request.Name})
}

// Update implements engine.Updater.
func (p Pins) Update(ctx context.Context, s *store.Store, object pinsObject) (pinsObject, error) {
	object.Spec = p
	return object, pinRecords.Row(object.Name).Write(ctx, s, p.Assets.Get())
}

// Delete implements engine.Kind.
func (Pins) Delete(ctx context.Context, s *store.Store, object pinsObject) error {
	return pinRecords.Row(object.Name).Delete(ctx, s)
}
