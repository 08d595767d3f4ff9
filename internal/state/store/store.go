// Package store keeps a cluster's keysets, node configs, pins and small records in a folder or an S3 bucket.
package store

import (
	"bytes"
	"context"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/lease"
)

// A Store maps slash-separated keys to contents. Opening and reading it create nothing.
type Store struct {
	backend
	// Location is what At was given.
	Location string
}

type backend interface {
	// Locate returns where a key is, for messages.
	Locate(key string) string
	// Get returns a key's contents, or an error that is fs.ErrNotExist.
	Get(ctx context.Context, key string) ([]byte, error)
	// Download is Get for contents that are too large to hold in memory.
	Download(ctx context.Context, key string) (io.ReadCloser, error)
	// Upload replaces a key's contents atomically. A read error leaves them as they were.
	Upload(ctx context.Context, key string, from io.ReadSeeker) error
	// Delete removes a key, if it is there.
	Delete(ctx context.Context, key string) error
	// List returns the sorted keys under a folder, relative to it.
	List(ctx context.Context, folder string) ([]string, error)
	// Tidy removes what interrupted writes left. The caller holds the lock.
	Tidy() error
	// Lock takes the store's lock, or says who has it. waiting is told of a holder that may be dead.
	Lock(ctx context.Context, operation string, waiting func(holder string)) (Lock, error)
	// Lease returns where the lock is kept, or nil if the kernel keeps it.
	Lease() lease.Medium
}

// A Lock is the right to write to a store.
type Lock interface {
	// Held returns an error once the lock has been lost.
	Held() error
	Release(ctx context.Context) error
}

// Open returns the store in a folder, which need not exist yet.
func Open(fsys afero.Fs, dir string) *Store { return &Store{folder{fsys, dir}, filepath.Dir(dir)} }

// IsURL reports whether a location is not a folder.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// At returns a cluster's store under a location, which is a folder or an s3:// URL. env has the credentials for a bucket.
func At(fsys afero.Fs, env environment.Variables, location, cluster string) (*Store, error) {
	if !IsURL(location) {
		dir, err := filepath.Abs(filepath.Join(location, cluster))
		return Open(fsys, dir), err
	}
	address, err := ParseURL(location)
	address.Prefix = path.Join(address.Prefix, cluster)
	return &Store{&bucket{Address: address, env: env}, location}, err
}

// Put replaces a key's contents atomically.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	return s.Upload(ctx, key, bytes.NewReader(data))
}

// String returns where the store is.
func (s *Store) String() string { return s.Locate("") }

// contents returns every key except those of the lock and the index.
func (s *Store) contents(ctx context.Context) ([]string, error) {
	keys, err := s.List(ctx, "")
	return slices.DeleteFunc(keys, isBookkeeping), err
}

func isBookkeeping(key string) bool {
	return key == lockKey || key == probeKey || key == holderRecord.key() || key == indexRecord.key()
}
