package controlplane

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/crypto/nacl/secretbox"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

const (
	keySize   = 32
	nonceSize = 24
	// valueTag starts the value in the protobuf message that etcd stores for each revision of a key.
	valueTag = 5<<3 | 2
)

// An encryptionKey is one of those with which the API server encrypts Secrets.
type encryptionKey [keySize]byte

// prefix returns what the API server writes ahead of the nonce and the ciphertext. nodeup names each key by its hash.
func (k *encryptionKey) prefix() []byte {
	return []byte("k8s:enc:secretbox:v1:" + files.Hash(k[:]) + ":")
}

// A Reencrypter moves the Secrets in the store's snapshots to the primary encryption key, so that the other key can go.
// It keeps both keys in memory, and so still works after the store has dropped one.
type Reencrypter struct {
	store   *store.Store
	primary *encryptionKey
	others  []*encryptionKey
	done    map[string]bool
}

// NewReencrypter reads the keys of the encryption keyset.
func NewReencrypter(ctx context.Context, s *store.Store) (*Reencrypter, error) {
	keyset, _, err := pki.Keysets.Row(pki.Encryption).Read(ctx, s)
	if err != nil {
		return nil, err
	}
	r := &Reencrypter{store: s, done: map[string]bool{}}
	for _, pair := range keyset.Keypairs {
		key, err := loadEncryptionKey(ctx, s, pair)
		if err != nil {
			return nil, err
		}
		if pair.ID == keyset.Primary {
			r.primary = key
		} else {
			r.others = append(r.others, key)
		}
	}
	if r.primary == nil {
		return nil, fmt.Errorf("the store %s has no primary key of keyset %s; restore it from a backup", s, pki.Encryption)
	}
	return r, nil
}

func loadEncryptionKey(ctx context.Context, s *store.Store, pair pki.Keypair) (*encryptionKey, error) {
	text, err := pki.LoadKey(ctx, s, pki.Encryption, pair.Public)
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(key) != keySize || files.Hash(key)+"\n" != pair.Public {
		return nil, fmt.Errorf("the key %s of keyset %s in %s is damaged; restore it from a backup", pair.ID, pki.Encryption, s)
	}
	return (*encryptionKey)(key), nil
}

// Run goes through the snapshots that an earlier call has not. Each is replaced atomically, so a kill harms none.
func (r *Reencrypter) Run(ctx context.Context) error {
	names, err := rollout.Snapshots(ctx, r.store)
	if err != nil {
		return err
	}
	for _, name := range names {
		if r.done[name] {
			continue
		}
		if err := r.rewrite(ctx, rollout.SnapshotKey(name)); err != nil {
			return err
		}
		r.done[name] = true
	}
	return nil
}

func (r *Reencrypter) rewrite(ctx context.Context, key string) error {
	compressed, err := r.store.Get(ctx, key)
	if errors.Is(err, fs.ErrNotExist) { // A control plane on AWS has dropped it since the listing.
		return nil
	}
	if err != nil {
		return err
	}
	database, err := unpackSnapshot(compressed)
	if err != nil {
		return fmt.Errorf("the snapshot %s is damaged (%w), and could not be restored; delete it, and run this again",
			r.store.Locate(key), err)
	}
	moved := 0
	for _, other := range r.others {
		moved += reencrypt(database, other, r.primary)
	}
	if moved == 0 {
		return nil
	}
	compressed, err = packSnapshot(database)
	if err != nil {
		return err
	}
	return r.store.Put(ctx, key, compressed)
}

// unpackSnapshot returns etcd's database file, which a snapshot follows with its SHA-256.
func unpackSnapshot(compressed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	end := max(0, len(data)-sha256.Size)
	if sum := sha256.Sum256(data[:end]); !bytes.Equal(sum[:], data[end:]) {
		return nil, errors.New("its checksum is wrong")
	}
	return data[:end], nil
}

func packSnapshot(database []byte) ([]byte, error) {
	sum := sha256.Sum256(database)
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(append(database, sum[:]...))
	err = errors.Join(err, writer.Close())
	return compressed.Bytes(), err
}

// reencrypt overwrites each value that one key has encrypted, and returns how many there were.
//
// The new value has the length of the old, so the database keeps its structure. Opening it as a database
// would need a copy on disk, and would leave the old values in its free pages.
func reencrypt(database []byte, from, to *encryptionKey) (count int) {
	oldPrefix, newPrefix := from.prefix(), to.prefix()
	for start := 0; ; start += len(oldPrefix) {
		offset := bytes.Index(database[start:], oldPrefix)
		if offset < 0 {
			return count
		}
		start += offset
		plain, found := decryptAt(database, start, from)
		if !found { // A free page may hold a part of a value.
			continue
		}
		var nonce [nonceSize]byte
		_, _ = rand.Read(nonce[:]) // It never fails.
		value := append(bytes.Clone(newPrefix), nonce[:]...)
		copy(database[start:], secretbox.Seal(value, plain, &nonce, (*[keySize]byte)(to)))
		count++
	}
}

// decryptAt opens the value that starts at an offset. Its tag and its length stand just ahead of it, and only the true
// length passes the ciphertext's authentication.
func decryptAt(database []byte, start int, key *encryptionKey) (plain []byte, found bool) {
	header := len(key.prefix()) + nonceSize
	for width := 1; width <= binary.MaxVarintLen32 && width < start; width++ {
		length, read := binary.Uvarint(database[start-width : start])
		if database[start-width-1] != valueTag || read != width {
			continue
		}
		if length < uint64(header) || length > uint64(len(database)-start) {
			continue
		}
		value := database[start : start+int(length)]
		nonce := (*[nonceSize]byte)(value[header-nonceSize : header])
		if plain, found = secretbox.Open(nil, value[header:], nonce, (*[keySize]byte)(key)); found {
			return plain, true
		}
	}
	return nil, false
}
