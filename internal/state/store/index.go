package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// An index holds a copy of a bucket's small objects, so that a plan reads one object and not two for each group.
// It is only a cache: a copy counts while its ETag is the one that the bucket lists.
type index map[string]indexed

type indexed struct {
	ETag string `json:"etag"`
	Data []byte `json:"data"`
}

const indexRecord Record[index] = "index"

// A snapshot is a bucket as one listing saw it.
type snapshot struct {
	*bucket
	etags map[string]string
	index index
}

// Snapshot returns the store as it is now, for reading. That takes a bucket two requests, and one for each object that its index lacks.
func (s *Store) Snapshot(ctx context.Context) (*Store, error) {
	b, isBucket := s.backend.(*bucket)
	if !isBucket {
		return s, nil
	}
	view, err := b.snapshot(ctx)
	return &Store{view, s.Location}, err
}

func (b *bucket) snapshot(ctx context.Context) (view snapshot, err error) {
	view.bucket = b
	if view.etags, err = b.etags(ctx, ""); err == nil {
		view.index, _, _ = indexRecord.Read(ctx, &Store{backend: view}) // without it, each object is read
	}
	return view, err
}

func (s snapshot) Get(ctx context.Context, key string) ([]byte, error) {
	if etag, listed := s.etags[key]; !listed {
		return nil, fmt.Errorf("%s: %w", s.Locate(key), fs.ErrNotExist)
	} else if etag != "" && s.index[key].ETag == etag {
		return s.index[key].Data, nil
	}
	return s.bucket.Get(ctx, key)
}

func (s snapshot) List(_ context.Context, under string) (keys []string, _ error) {
	for _, key := range slices.Sorted(maps.Keys(s.etags)) {
		if rest, inside := strings.CutPrefix(key, strings.TrimPrefix(under+"/", "/")); inside {
			keys = append(keys, rest)
		}
	}
	return keys, nil
}

// WriteIndex brings a bucket's index up to date. It leaves out the assets and the folder of secrets. The caller holds the lock.
func (s *Store) WriteIndex(ctx context.Context, secrets string) error {
	b, isBucket := s.backend.(*bucket)
	if !isBucket {
		return nil
	}
	view, err := b.snapshot(ctx)
	if err != nil {
		return err
	}
	fresh := index{}
	for key, etag := range view.etags {
		if isBookkeeping(key) || isAsset(key) || strings.HasPrefix(key, secrets+"/") {
			continue
		}
		entry := view.index[key]
		if entry.ETag != etag {
			if entry.Data, entry.ETag, err = b.get(ctx, key); errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return err
			}
		}
		fresh[key] = entry
	}
	if maps.EqualFunc(fresh, view.index, func(a, b indexed) bool { return a.ETag == b.ETag }) {
		return nil
	}
	return indexRecord.Write(ctx, s, fresh)
}
