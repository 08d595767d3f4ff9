package machines

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/store"
)

// mirrorRecord holds the hash of each mirrored asset, by key.
const mirrorRecord store.Record[map[string]string] = "mirror"

const mirrorMount = "/mnt/planner-mirror"

// MirrorURL returns where a machine finds a mirrored file.
func MirrorURL(sha256 string) string { return "file://" + mirrorMount + "/" + sha256 }

func (h *Host) mirrorPath(sha256 string) string { return h.path("mirror", sha256) }

// Mirrored reports whether the mirror has the file with a hash.
func (h *Host) Mirrored(sha256 string) bool {
	exists, _ := afero.Exists(h.fs, h.mirrorPath(sha256))
	return exists
}

// Mirror returns the hashes of the assets that the mirror really has, by key.
func (h *Host) Mirror(ctx context.Context) (hashes map[string]string, found bool, err error) {
	hashes, found, err = mirrorRecord.Read(ctx, h.Records)
	maps.DeleteFunc(hashes, func(_, hash string) bool { return !h.Mirrored(hash) })
	return hashes, found, err
}

// FillMirror makes the mirror hold exactly these assets. sources has the paths, by hash, of those that it lacks.
func (h *Host) FillMirror(ctx context.Context, hashes, sources map[string]string) error {
	present, err := afero.ReadDir(h.fs, h.mirrorPath(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	wanted := slices.Collect(maps.Values(hashes))
	for _, file := range present {
		if slices.Contains(wanted, file.Name()) || file.Name() == loadedDir {
			continue
		}
		if err := files.Remove(h.fs, h.mirrorPath(file.Name())); err != nil {
			return err
		}
	}
	if err := mirrorRecord.Write(ctx, h.Records, hashes); err != nil {
		return err
	}
	if err := h.fs.MkdirAll(h.mirrorPath(""), 0o700); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(hashes)) {
		hash := hashes[key]
		if h.Mirrored(hash) {
			continue
		}
		if err := h.mirror(ctx, key, hash, sources[hash]); err != nil {
			return fmt.Errorf("copying %s from %s: %w", key, sources[hash], err)
		}
	}
	return nil
}

// mirror keeps the user's own images out of the cache, so that they go with the cluster.
func (h *Host) mirror(ctx context.Context, key, hash, source string) error {
	copyTo := func(path string) error { return h.copyAsset(hash, source, path) }
	if assets.IsPreloadKey(key) {
		return copyTo(h.mirrorPath(hash))
	}
	return h.shelf(assetShelf).link(ctx, hash, h.mirrorPath(hash), copyTo)
}

// copyAsset makes a copy and not a link, since a link would change with a file that is rewritten in place.
func (h *Host) copyAsset(hash, source, path string) error {
	file, err := h.fs.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	return files.Copy(h.fs, path, files.Verifying(file, hash), 0o644)
}

// DeleteMirror removes the mirror.
func (h *Host) DeleteMirror(ctx context.Context) error {
	if err := h.fs.RemoveAll(h.mirrorPath("")); err != nil {
		return err
	}
	return mirrorRecord.Delete(ctx, h.Records)
}
