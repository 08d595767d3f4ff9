package store

import (
	"context"
	"errors"
	"io/fs"
	"strings"
)

// AssetFolder holds, by SHA-256, the files from this host that a cloud's machines install.
// isBulk reports whether a key is slow to move. Two writers of such a key always write the same contents.
const AssetFolder = "assets"

func isAsset(key string) bool { return strings.HasPrefix(key, AssetFolder+"/") }

// SnapshotFolder is among the private keys, since a snapshot of etcd holds every Secret.
const SnapshotFolder = "secrets/snapshots"

func isSnapshot(key string) bool { return strings.HasPrefix(key, SnapshotFolder+"/") }

// isBulk is true of what is slow to move, and of which no two writers can have different ideas.
func isBulk(key string) bool { return isAsset(key) || isSnapshot(key) }

// ErrNotShared marks a store that a cloud's machines cannot reach.
var ErrNotShared = errors.New("machines cannot read a folder of this host")

// Shared returns the address at which machines find the store, with the bucket's own region.
func (s *Store) Shared(ctx context.Context) (Address, error) {
	b := s.bucket()
	if b == nil {
		return Address{}, ErrNotShared
	}
	if _, err := b.connect(ctx); err != nil {
		return Address{}, err
	}
	// The bucket's own Address would not do, because taking the lock may have filled in its encryption.
	address, err := ParseURL(s.Location)
	address.Prefix = b.Prefix
	address.Region = b.region
	return address, err
}

func (s *Store) bucket() *bucket {
	if view, ok := s.backend.(bucketView); ok {
		return view.bucket
	}
	b, _ := s.backend.(*bucket)
	return b
}

// Open returns the store at an address that Shared gave, for a machine. It uses the process's own credentials.
func (a Address) Open() *Store {
	return &Store{backend: &bucket{Address: a, onMachine: true}, Location: a.String()}
}

// Swap changes a record without the lock, as machines must. If several swap at once, one succeeds and the others get lease.ErrConflict.
func (r Record[T]) Swap(ctx context.Context, s *Store, change func(current T) (T, error)) error {
	b := s.bucket()
	if b == nil {
		return ErrNotShared
	}
	var current T
	data, etag, err := b.get(ctx, r.key())
	if err == nil {
		current, err = r.decode(s, data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	next, err := change(current)
	if err != nil {
		return err
	}
	data, err = encode(next)
	if err != nil {
		return err
	}
	return b.putIf(ctx, r.key(), data, etag)
}

// putIf writes a key only if it has the given ETag or, with an empty ETag, only if it is absent. The bucket must be connected.
func (b *bucket) putIf(ctx context.Context, key string, data []byte, etag string) error {
	input := b.putInput(key, data)
	if etag == "" {
		input.IfNoneMatch = new("*")
	} else {
		input.IfMatch = &etag
	}
	_, err := b.client.PutObject(ctx, input)
	return asConflict(err)
}
