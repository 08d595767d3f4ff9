package schedule

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/files"
)

const (
	// Kept is how many of the newest snapshots a folder keeps, which covers two days.
	Kept = 8
	// PlainSuffix follows the name of a snapshot that is not sealed.
	PlainSuffix = ".db.gz"
)

// NameOf returns the name of the snapshot in a file, or "" if the file holds none.
func NameOf(file string) string {
	name, _, _ := strings.Cut(file, ".")
	if rollout.SnapshotTime(name).IsZero() || file != name+PlainSuffix && !sealedFile.MatchString(file) {
		return ""
	}
	return name
}

// Newest returns those of some files that a folder would keep, oldest first.
func Newest(all []string) []string {
	all = slices.DeleteFunc(slices.Clone(all), func(file string) bool { return NameOf(file) == "" })
	slices.Sort(all)
	all = slices.Compact(all)
	return all[max(0, len(all)-Kept):]
}

// A Folder holds snapshots. It is a [Source] of those that are not sealed.
type Folder struct {
	FS  afero.Fs
	Dir string
}

func (f Folder) all() (names []string, _ error) {
	entries, err := afero.ReadDir(f.FS, f.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// Files returns the names of the files that hold snapshots, oldest first.
func (f Folder) Files() ([]string, error) {
	all, err := f.all()
	return Newest(all), err
}

// Save writes a file whole or not at all, and then drops the oldest.
func (f Folder) Save(file string, contents io.Reader) error {
	if err := files.Copy(f.FS, filepath.Join(f.Dir, file), contents, 0o600); err != nil {
		return err
	}
	all, err := f.all()
	kept := Newest(all)
	for _, other := range all {
		if NameOf(other) != "" && !slices.Contains(kept, other) {
			err = errors.Join(err, files.Remove(f.FS, filepath.Join(f.Dir, other)))
		}
	}
	return err
}

// List implements Source.
func (f Folder) List(context.Context) (names []string, _ error) {
	found, err := f.Files()
	for _, file := range found {
		names = append(names, NameOf(file))
	}
	return names, err
}

// Get implements Source.
func (f Folder) Get(_ context.Context, name string) ([]byte, error) {
	return afero.ReadFile(f.FS, filepath.Join(f.Dir, name+PlainSuffix))
}

// Clear implements Source. It leaves the folder itself, which machines may have mounted.
func (f Folder) Clear(context.Context) error {
	all, err := f.all()
	for _, file := range all {
		err = errors.Join(err, files.Remove(f.FS, filepath.Join(f.Dir, file)))
	}
	return err
}
