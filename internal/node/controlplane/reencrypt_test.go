package controlplane

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/crypto/nacl/secretbox"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
)

// promotedStore returns a store with two encryption keys, of which the newer is the primary.
func promotedStore(t *testing.T) *store.Store {
	s := store.Open(afero.NewMemMapFs(), "/store")
	keyset := pki.Keyset{Type: pki.Symmetric}
	for range 2 {
		pair, key, err := pki.Generate(pki.Symmetric, pki.Encryption, time.Now())
		testrig.Must(t, err)
		testrig.Must(t, pki.PrivateKeys.Row(pki.KeyName(pki.Encryption, pair.ID)).Write(t.Context(), s, key))
		keyset.Primary, keyset.Keypairs = pair.ID, append(keyset.Keypairs, pair)
	}
	testrig.Must(t, pki.Keysets.Row(pki.Encryption).Write(t.Context(), s, keyset))
	return s
}

// storedValue returns the last field of etcd's record of a Secret. The end-to-end tests check the format against a real etcd.
func storedValue(key *encryptionKey, plain []byte) []byte {
	var nonce [nonceSize]byte
	value := secretbox.Seal(append(key.prefix(), nonce[:]...), plain, &nonce, (*[keySize]byte)(key))
	return append(binary.AppendUvarint([]byte{valueTag}, uint64(len(value))), value...)
}

func TestSecretsOfEverySizeMoveToThePrimaryKey(t *testing.T) {
	s := promotedStore(t)
	r, err := NewReencrypter(t.Context(), s)
	testrig.Must(t, err)
	old := r.others[0]
	untouched := slices.Concat(
		storedValue(old, []byte("cut off in a free page"))[:120],
		storedValue(&encryptionKey{1}, []byte("of a lost key")),
	)
	database := bytes.Clone(untouched)
	plains := map[int][]byte{}
	for _, size := range []int{0, 1, 2, 300, 16257, 16258, 1 << 20, 3 << 20} {
		plain := bytes.Repeat([]byte{byte(size)}, size)
		value := storedValue(old, plain)
		plains[len(database)+bytes.Index(value, old.prefix())] = plain
		database = append(database, value...)
	}
	compressed, err := packSnapshot(database)
	testrig.Must(t, err)
	name, err := rollout.SaveSnapshot(t.Context(), s, compressed)
	testrig.Must(t, err)

	testrig.Must(t, r.Run(t.Context()))

	compressed, err = s.Get(t.Context(), rollout.SnapshotKey(name))
	testrig.Must(t, err)
	after, err := unpackSnapshot(compressed)
	testrig.Must(t, err)
	testrig.Equal(t, "the size", len(after), len(database))
	testrig.Equal(t, "what the old key cannot open", after[:len(untouched)], untouched)
	for start, want := range plains {
		plain, found := decryptAt(after, start, r.primary)
		if !found || !bytes.Equal(plain, want) || !bytes.HasPrefix(after[start:], r.primary.prefix()) {
			t.Errorf("the primary key does not open the value of %d bytes", len(want))
		}
	}
}

func TestADamagedSnapshotIsNotGivenAGoodChecksum(t *testing.T) {
	s := promotedStore(t)
	r, err := NewReencrypter(t.Context(), s)
	testrig.Must(t, err)
	name, err := rollout.SaveSnapshot(t.Context(), s, testrig.Gzip(t, storedValue(r.others[0], make([]byte, 100))))
	testrig.Must(t, err)
	testrig.Fails(t, r.Run(t.Context()), name, "is damaged")
}
