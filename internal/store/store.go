// Package store keeps a cluster's keysets, node configs, pins and small records in a folder.
package store

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/files"
)

// A Store maps slash-separated keys to contents. Opening and reading it create nothing.
type Store struct {
	fs  afero.Fs
	dir string
}

// Open returns the store in a folder, which need not exist yet.
func Open(fsys afero.Fs, dir string) *Store { return &Store{fs: fsys, dir: dir} }

// String returns where the store is.
func (s *Store) String() string { return s.dir }

// Locate returns where a key is, for messages.
func (s *Store) Locate(key string) string { return filepath.Join(s.dir, filepath.FromSlash(key)) }

// Get returns a key's contents, or an error that is fs.ErrNotExist.
func (s *Store) Get(_ context.Context, key string) ([]byte, error) {
	return afero.ReadFile(s.fs, s.Locate(key))
}

// Put replaces a key's contents atomically. Only the owner can read them.
func (s *Store) Put(_ context.Context, key string, data []byte) error {
	if err := s.fs.MkdirAll(filepath.Dir(s.Locate(key)), 0o700); err != nil {
		return err
	}
	return files.Write(s.fs, s.Locate(key), data, 0o600)
}

// Delete removes a key, if it is there.
func (s *Store) Delete(_ context.Context, key string) error { return files.Remove(s.fs, s.Locate(key)) }

// List returns the sorted keys under a folder, relative to it.
func (s *Store) List(_ context.Context, folder string) ([]string, error) {
	var keys []string
	err := s.walk(folder, func(path string, info fs.FileInfo) error {
		if info.IsDir() || strings.HasPrefix(info.Name(), ".") {
			return nil
		}
		key, err := filepath.Rel(s.Locate(folder), path)
		keys = append(keys, filepath.ToSlash(key))
		return err
	})
	slices.Sort(keys)
	return keys, err
}

// Tidy removes what interrupted writes left, and empty folders. The caller holds the lock.
func (s *Store) Tidy() error {
	var folders []string
	err := s.walk("", func(path string, info fs.FileInfo) error {
		switch {
		case info.IsDir() && path != filepath.Clean(s.dir) && strings.HasPrefix(info.Name(), "."):
			return filepath.SkipDir // such as .git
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

func (s *Store) walk(folder string, visit func(path string, info fs.FileInfo) error) error {
	// The trailing separator follows a folder that is a symbolic link, which would otherwise read as empty.
	return afero.Walk(s.fs, s.Locate(folder)+string(filepath.Separator), func(path string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		return visit(filepath.Clean(path), info)
	})
}
