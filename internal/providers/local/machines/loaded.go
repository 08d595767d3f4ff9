package machines

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/imagetar"
	"github.com/planner/planner/internal/state/files"
)

// loadedDir is the mirror's folder of the images that the user has loaded. Each load is a folder whose name sorts after
// those of earlier loads, so that a machine which imports them in order ends with the last image of each name.
const (
	loadedDir   = "loaded"
	loadTarball = "images.tar"
	loadNames   = "names.json"
	// incomingDir is hidden from the machines' script, and holds a load until it has been checked.
	incomingDir = ".incoming"
)

// A load is one tarball of images.
type load struct {
	id string
	// names are those of its images that no later load has replaced, and that have not been forgotten.
	names []string
}

func (h *Host) loadPath(elements ...string) string {
	return filepath.Join(h.mirrorPath(loadedDir), filepath.Join(elements...))
}

// loads returns the loads, oldest first.
func (h *Host) loads() ([]load, error) {
	entries, err := afero.ReadDir(h.fs, h.loadPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []load
	for _, entry := range entries {
		if entry.Name() == incomingDir {
			continue
		}
		found := load{id: entry.Name()}
		path := h.loadPath(found.id, loadNames)
		data, err := afero.ReadFile(h.fs, path)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &found.names); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, found)
	}
	return all, nil
}

// LoadedImages returns the names of the images that every new machine gets, sorted.
func (h *Host) LoadedImages() ([]string, error) {
	all, err := h.loads()
	var names []string
	for _, l := range all {
		names = append(names, l.names...)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// addLoad keeps a tarball where machines find it, once it has been read whole and found good.
func (h *Host) addLoad(ctx context.Context, tarball io.Reader) (load, error) {
	if _, found, err := h.Mirror(ctx); err != nil || !found {
		return load{}, errors.Join(err, h.errNoCluster())
	}
	earlier, err := h.loads()
	if err != nil {
		return load{}, err
	}
	names, err := h.receive(tarball)
	if err != nil {
		return load{}, errors.Join(err, h.fs.RemoveAll(h.loadPath(incomingDir)))
	}
	last := 0
	if len(earlier) > 0 {
		_, _ = fmt.Sscanf(earlier[len(earlier)-1].id, "%d-", &last) // Only planner writes these names.
	}
	// The random part keeps a machine from taking this for a load that had the same number, and has been forgotten.
	added := load{id: fmt.Sprintf("%08d-%s", last+1, rand.Text()), names: names}
	return added, h.fs.Rename(h.loadPath(incomingDir), h.loadPath(added.id))
}

func (h *Host) receive(tarball io.Reader) ([]string, error) {
	if err := h.fs.RemoveAll(h.loadPath(incomingDir)); err != nil {
		return nil, err
	}
	if err := h.fs.MkdirAll(h.loadPath(incomingDir), 0o700); err != nil {
		return nil, err
	}
	kept, err := h.fs.OpenFile(h.loadPath(incomingDir, loadTarball), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer kept.Close()
	names, err := imagetar.Check(io.TeeReader(tarball, kept), runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	if err := kept.Sync(); err != nil {
		return nil, err
	}
	return names, h.writeLoadNames(load{id: incomingDir, names: names})
}

func (h *Host) writeLoadNames(l load) error {
	data, err := json.Marshal(l.names)
	if err != nil {
		return err
	}
	return files.Write(h.fs, h.loadPath(l.id, loadNames), data, 0o600)
}

// removeLoad takes the load out of the machines' sight in one step.
func (h *Host) removeLoad(l load) error {
	if err := h.fs.RemoveAll(h.loadPath(incomingDir)); err != nil {
		return err
	}
	if err := h.fs.Rename(h.loadPath(l.id), h.loadPath(incomingDir)); err != nil {
		return err
	}
	return h.fs.RemoveAll(h.loadPath(incomingDir))
}

// ForgetImages has later machines go without these images.
func (h *Host) ForgetImages(names []string) error { return h.forgetImages(names, "") }

// forgetImages strikes the names from every load but one, and removes those that have none left.
func (h *Host) forgetImages(names []string, exceptID string) error {
	all, err := h.loads()
	if err != nil {
		return err
	}
	for _, l := range all {
		left := slices.DeleteFunc(slices.Clone(l.names), func(name string) bool { return slices.Contains(names, name) })
		switch {
		case l.id == exceptID || len(left) == len(l.names):
		case len(left) == 0:
			err = h.removeLoad(l)
		default:
			err = h.writeLoadNames(load{id: l.id, names: left})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
