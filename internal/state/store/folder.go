package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/state/files"
)

// A folder holds each key as a file that only its owner can read.
type folder struct {
	fs  afero.Fs
	dir string
}

func (s folder) Locate(key string) string { return filepath.Join(s.dir, filepath.FromSlash(key)) }

func (s folder) Get(_ context.Context, key string) ([]byte, error) {
	return afero.ReadFile(s.fs, s.Locate(key))
}

func (s folder) Download(_ context.Context, key string) (io.ReadCloser, error) {
	return s.fs.Open(s.Locate(key))
}

func (s folder) Upload(_ context.Context, key string, from io.ReadSeeker) error {
	if err := s.fs.MkdirAll(filepath.Dir(s.Locate(key)), 0o700); err != nil {
		return err
	}
	return files.Copy(s.fs, s.Locate(key), from, 0o600)
}

func (s folder) Delete(_ context.Context, key string) error { return files.Remove(s.fs, s.Locate(key)) }

func (s folder) List(_ context.Context, under string) ([]string, error) {
	var keys []string
	err := s.walk(under, func(path string, info fs.FileInfo) error {
		if s.isHiddenFolder(path, info) {
			return filepath.SkipDir
		}
		if info.IsDir() || strings.HasPrefix(info.Name(), ".") {
			return nil
		}
		key, err := filepath.Rel(s.Locate(under), path)
		keys = append(keys, filepath.ToSlash(key))
		return err
	})
	slices.Sort(keys)
	return keys, err
}

func (s folder) Tidy() error {
	var folders []string
	err := s.walk("", func(path string, info fs.FileInfo) error {
		switch {
		case s.isHiddenFolder(path, info):
			return filepath.SkipDir
		case info.IsDir():
			folders = append(folders, path)
		case files.IsPartial(path):
			return files.Remove(s.fs, path)
		}
		return nil
	})
	for _, folder := range slices.Backward(folders) {
		if empty, _ := afero.IsEmpty(s.fs, folder); empty {
			err = errors.Join(err, files.Remove(s.fs, folder))
		}
	}
	return err
}

// isHiddenFolder reports whether a path is a folder such as .git, which does not belong to the store.
func (s folder) isHiddenFolder(path string, info fs.FileInfo) bool {
	return info.IsDir() && path != filepath.Clean(s.dir) && strings.HasPrefix(info.Name(), ".")
}

func (s folder) walk(under string, visit func(path string, info fs.FileInfo) error) error {
	// The trailing separator follows a folder that is a symbolic link, which would otherwise read as empty.
	return afero.Walk(s.fs, s.Locate(under)+string(filepath.Separator), func(path string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		return visit(filepath.Clean(path), info)
	})
}
