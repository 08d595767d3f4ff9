package schedule

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"

	"golang.org/x/crypto/chacha20poly1305"
)

var sealedFile = regexp.MustCompile(`^\w+\.[0-9a-f]{32}\.sealed$`)

// A Key seals snapshots, so that a machine without it can keep them, but neither read nor forge one.
type Key []byte

func (k Key) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// File returns the name of a sealed snapshot's file. Only the key's holder can make it, so even a listing cannot be forged.
func (k Key) File(name string) string {
	return fmt.Sprintf("%s.%x.sealed", name, k.derive("file/" + name)[:16])
}

// Seal encrypts a snapshot under a key that follows from its name, so that it cannot pass for another.
func (k Key) Seal(name string, snapshot []byte) ([]byte, error) {
	cipher, err := chacha20poly1305.NewX(k.derive("contents/" + name))
	if err != nil {
		return nil, err
	}
	nonce := make([]byte, cipher.NonceSize())
	_, _ = rand.Read(nonce) // It never fails.
	return cipher.Seal(nonce, nonce, snapshot, nil), nil
}

// Open returns what Seal was given.
func (k Key) Open(name string, sealed []byte) ([]byte, error) {
	cipher, err := chacha20poly1305.NewX(k.derive("contents/" + name))
	if err != nil {
		return nil, err
	}
	if len(sealed) < cipher.NonceSize() {
		return nil, errors.New("it is cut short")
	}
	snapshot, err := cipher.Open(nil, sealed[:cipher.NonceSize()], sealed[cipher.NonceSize():], nil)
	if err != nil {
		return nil, errors.New("it is damaged, or no control plane made it")
	}
	return snapshot, nil
}
