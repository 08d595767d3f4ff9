package tasks

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/store"
)

// Uploads are the assets that a cloud's machines get from this host, by way of the store. A cluster has one such task.
//
// Each file is listed as an object of its own, so that it stays while anything refers to it and is then pruned.
type Uploads struct {
	// Files are hashes, by asset key.
	Files engine.Value[map[string]engine.ID[Uploads]] `plan:"files,update,detail"`
	// Sources are paths in FS, by hash.
	Sources engine.Value[map[string]string] `plan:"-"`
	FS      afero.Fs                        `plan:"-"`
}

type uploadsObject = engine.Object[Uploads, struct{}]

func uploadKey(hash engine.ID[Uploads]) string { return path.Join(store.AssetFolder, string(hash)) }

// UploadURL returns where a machine finds an uploaded file.
func UploadURL(sha256 string) string {
	return nodeconfig.StoreScheme + uploadKey(engine.ID[Uploads](sha256))
}

func uploadsOf(assets map[string]nodeconfig.Asset) (uses []engine.Reference) {
	for _, asset := range assets {
		uses = append(uses, engine.ID[Uploads](asset.SHA256))
	}
	return uses
}

// Kind implements engine.Kind.
func (Uploads) Kind() string { return "Uploads" }

// List implements engine.Kind.
func (Uploads) List(ctx context.Context, s *store.Store) (objects []uploadsObject, _ error) {
	hashes, err := s.List(ctx, store.AssetFolder)
	for _, hash := range hashes {
		objects = append(objects, uploadsObject{ID: engine.ID[Uploads](hash), Name: hash[:min(len(hash), 12)]})
	}
	return objects, err
}

// Observe returns those of the wanted files that the store has.
func (u Uploads) Observe(ctx context.Context, s *store.Store, name string) (*uploadsObject, error) {
	hashes, err := s.List(ctx, store.AssetFolder)
	if err != nil || len(hashes) == 0 || !u.Files.IsKnown() {
		return nil, err
	}
	present := maps.Clone(u.Files.Get())
	maps.DeleteFunc(present, func(_ string, hash engine.ID[Uploads]) bool { return !slices.Contains(hashes, string(hash)) })
	return &uploadsObject{ID: engine.ID[Uploads](name), Name: name, Spec: Uploads{Files: engine.Known(present)}}, nil
}

// Create implements engine.Kind.
func (u Uploads) Create(ctx context.Context, s *store.Store, request engine.Request) (uploadsObject, error) {
	return u.Update(ctx, s, uploadsObject{ID: engine.ID[Uploads](request.Name), Name: request.Name})
}

// Update implements engine.Updater.
func (u Uploads) Update(ctx context.Context, s *store.Store, object uploadsObject) (uploadsObject, error) {
	present, err := s.List(ctx, store.AssetFolder)
	if err != nil {
		return object, err
	}
	for _, hash := range slices.Compact(slices.Sorted(maps.Values(u.Files.Get()))) {
		if slices.Contains(present, string(hash)) {
			continue
		}
		if err := u.upload(ctx, s, hash); err != nil {
			return object, err
		}
	}
	object.Spec = u
	return object, nil
}

func (u Uploads) upload(ctx context.Context, s *store.Store, hash engine.ID[Uploads]) error {
	source := u.Sources.Get()[string(hash)]
	engine.ReportProgress(ctx, "uploading "+source)
	file, err := files.OpenPinned(u.FS, source, string(hash))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := s.Upload(ctx, uploadKey(hash), file); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	return nil
}

// Delete implements engine.Kind.
func (Uploads) Delete(ctx context.Context, s *store.Store, object uploadsObject) error {
	return s.Delete(ctx, uploadKey(object.ID))
}
