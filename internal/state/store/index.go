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

// A bucketView is a bucket as one listing saw it.
type bucketView struct {
	*bucket
	etags map[string]string
	index index
}

// Snapshot returns the store as it is now, for reading.
// For a bucket that takes two requests, and one more for each object that is read and that the index lacks.
func (s *Store) Snapshot(ctx context.Context) (*Store, error) {
	b, isBucket := s.backend.(*bucket)
	if !isBucket {
		return s, nil
	}
	view, err := b.view(ctx)
	return &Store{backend: view, Location: s.Location}, err
}

func (b *bucket) view(ctx context.Context) (bucketView, error) {
	etags, err := b.etags(ctx, "")
	if err != nil {
		return bucketView{bucket: b}, err
	}
	view := bucketView{bucket: b, etags: etags}
	// If the index cannot be read, each object is read from the bucket.
	view.index, _, _ = indexRecord.Read(ctx, &Store{backend: view})
	return view, nil
}

func (s bucketView) Get(ctx context.Context, key string) ([]byte, error) {
	etag, listed := s.etags[key]
	if !listed {
		return nil, fmt.Errorf("%s: %w", s.Locate(key), fs.ErrNotExist)
	}
	if etag != "" && s.index[key].ETag == etag {
		return s.index[key].Data, nil
	}
	return s.bucket.Get(ctx, key)
}

func (s bucketView) List(_ context.Context, under string) (keys []string, _ error) {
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
	view, err := b.view(ctx)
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
			entry.Data, entry.ETag, err = b.get(ctx, key)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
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
