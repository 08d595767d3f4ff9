package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/afero"
)

var errOutside = errors.New("it is outside the resource's source, and the controller reads nothing else")

// only returns a read-only view of some of a file system's paths. It does not offer to read links.
func only(fsys afero.Fs, allows func(name string) bool) afero.Fs {
	return &partialFS{afero.NewReadOnlyFs(fsys), allows}
}

type partialFS struct {
	afero.Fs
	allows func(name string) bool
}

// isWithin reports whether a path is a folder or lies in it. Nothing lies in an empty path.
func isWithin(folder, name string) bool {
	inner, err := filepath.Rel(folder, name)
	return folder != "" && err == nil && filepath.IsLocal(inner)
}

func (p *partialFS) Open(name string) (afero.File, error) {
	if !p.allows(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errOutside}
	}
	return p.Fs.Open(name)
}

func (p *partialFS) OpenFile(name string, flag int, _ fs.FileMode) (afero.File, error) {
	if flag != os.O_RDONLY {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrPermission}
	}
	return p.Open(name)
}

func (p *partialFS) Stat(name string) (fs.FileInfo, error) {
	if !p.allows(name) {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: errOutside}
	}
	return p.Fs.Stat(name)
}
