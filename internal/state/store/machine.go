package store

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"strings"
)

// AssetFolder holds what a cloud's machines install from this host, by SHA-256.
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
	address, err := ParseURL(s.Location) // not the bucket's, whose encryption the lock may have filled in
	address.Prefix, address.Region = b.Prefix, b.region
	return address, err
}

func (s *Store) bucket() *bucket {
	if view, ok := s.backend.(snapshot); ok {
		return view.bucket
	}
	b, _ := s.backend.(*bucket)
	return b
}

// String returns the URL that ParseURL reads.
func (a Address) String() string {
	options := url.Values{}
	for name, value := range map[string]string{"region": a.Region, "endpoint": a.Endpoint, "encryption": string(a.Encryption), "kmsKey": a.KMSKey} {
		if value != "" {
			options.Set(name, value)
		}
	}
	return (&url.URL{Scheme: "s3", Host: a.Bucket, Path: path.Join("/", a.Prefix), RawQuery: options.Encode()}).String()
}

// Open returns the store at an address that Shared gave.
func (a Address) Open() *Store { return &Store{&bucket{Address: a, onMachine: true}, a.String()} }

// Swap changes a record without the lock, as machines must. Of several that swap at once, all but one get lease.ErrConflict.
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
	if err == nil {
		data, err = encode(next)
	}
	if err != nil {
		return err
	}
	return b.putIf(ctx, r.key(), data, etag)
}

// putIf writes a key if it has an ETag or, with none, if it is absent. A read has connected.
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
