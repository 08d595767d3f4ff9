// Package pki keeps keysets in the store. What is public is stored apart from
// the private keys, so that a plan never reads one.
package pki

import (
	"context"
	"crypto/x509"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/planner/planner/internal/state/store"
)

// The keysets of a cluster.
const (
	ClusterCA      = "kubernetes-ca"
	FrontProxyCA   = "front-proxy-ca"
	EtcdCA         = "etcd-ca"
	ServiceAccount = "service-account"
	SSH            = "ssh"
	Encryption     = "secrets-encryption"
	// Machines is the secret that machines' host keys and WireGuard keys are derived from.
	Machines  = "machines"
	K3sServer = "k3s-server-token"
	K3sAgent  = "k3s-agent-token"
)

// ControlPlaneKeysets are those whose private keys a control plane gets. A worker gets none.
var ControlPlaneKeysets = []string{ClusterCA, FrontProxyCA, EtcdCA, ServiceAccount}

// Type says what a keyset's public material is.
type Type string

// The types of keyset.
const (
	Authority Type = "certificate-authority" // a PEM certificate
	Signing   Type = "signing-key"           // a PEM public key
	Login     Type = "ssh-key"               // an authorized_keys line
	Symmetric Type = "symmetric-key"         // the key's hash
)

// Where keysets, and their private keys, are in the store.
const (
	Keysets     store.Table[Keyset] = "keysets"
	PrivateKeys store.Table[string] = "secrets"
)

// A Keyset is several keypairs, of which one signs and all the trusted ones verify.
type Keyset struct {
	Type     Type      `json:"type"`
	Primary  string    `json:"primary"`
	Keypairs []Keypair `json:"keypairs"` // oldest first
}

// A Keypair holds the public half of a key. The private half is in PrivateKeys.
type Keypair struct {
	ID         string `json:"id"`
	Public     string `json:"public,omitempty"`
	Distrusted bool   `json:"distrusted,omitempty"`
}

// KeyName returns the name of a keypair's row in PrivateKeys.
func KeyName(keyset, id string) string { return path.Join(keyset, id) }

func (k Keyset) primary() (Keypair, error) {
	i := slices.IndexFunc(k.Keypairs, func(pair Keypair) bool { return pair.ID == k.Primary })
	if i < 0 || k.Keypairs[i].Distrusted || k.Keypairs[i].Public == "" {
		return Keypair{}, fmt.Errorf("its primary keypair %q is missing or distrusted", k.Primary)
	}
	return k.Keypairs[i], nil
}

// Bundle returns the public material of the trusted keypairs. The primary
// comes first, since kubeadm signs with the first certificate in a file.
func (k Keyset) Bundle() (string, error) {
	primary, err := k.primary()
	if err != nil {
		return "", err
	}
	var bundle strings.Builder
	bundle.WriteString(primary.Public)
	for _, pair := range k.Keypairs {
		if pair.ID != primary.ID && !pair.Distrusted {
			bundle.WriteString(pair.Public)
		}
	}
	return bundle.String(), nil
}

// A Signer is a keyset with the private key of its primary.
type Signer struct {
	Bundle string
	// Key is PEM, or base64 if it is symmetric.
	Key string
}

// LoadSigner reads a keyset's primary private key.
func LoadSigner(ctx context.Context, s *store.Store, name string) (Signer, error) {
	keyset, found, err := Keysets.Row(name).Read(ctx, s)
	if err != nil {
		return Signer{}, err
	}
	if !found {
		return Signer{}, fmt.Errorf("the store %s has no keyset %s; has the cluster been applied?", s, name)
	}
	bundle, err := keyset.Bundle()
	if err != nil {
		return Signer{}, fmt.Errorf("keyset %s: %w", name, err)
	}
	key, found, err := PrivateKeys.Row(KeyName(name, keyset.Primary)).Read(ctx, s)
	if err != nil {
		return Signer{}, err
	}
	if !found {
		return Signer{}, fmt.Errorf("the store %s has lost the private key of keyset %s; restore it from a backup", s, name)
	}
	return Signer{Bundle: bundle, Key: key}, nil
}

// Pool returns the authorities in a bundle.
func Pool(bundle string) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(bundle)) // an empty pool trusts nobody
	return pool
}

// LoadKey returns the private key of the first keypair in a machine's bundle, which may be from an earlier stage than the store is at.
// For a symmetric keyset it returns every key of the bundle, one to a line.
func LoadKey(ctx context.Context, s *store.Store, name, bundle string) (string, error) {
	keyset, _, err := Keysets.Row(name).Read(ctx, s)
	if err != nil || bundle == "" {
		return "", err
	}
	pairs := keyset.pairsIn(bundle)
	if len(pairs) == 0 {
		return "", fmt.Errorf("keyset %s in %s lacks the keypair that the node config names", name, s)
	}
	if keyset.Type != Symmetric {
		pairs = pairs[:1]
	}
	var keys []string
	for _, pair := range pairs {
		key, found, err := PrivateKeys.Row(KeyName(name, pair.ID)).Read(ctx, s)
		if err != nil {
			return "", err
		}
		if !found {
			return "", fmt.Errorf("the store %s has lost a private key of keyset %s; restore it from a backup", s, name)
		}
		keys = append(keys, key)
	}
	return strings.Join(keys, "\n"), nil
}

// pairsIn returns a bundle's keypairs in its order. It stops at one that has been removed from the keyset since.
func (k Keyset) pairsIn(bundle string) []Keypair {
	var pairs []Keypair
	for {
		i := slices.IndexFunc(k.Keypairs, func(pair Keypair) bool { return pair.Public != "" && strings.HasPrefix(bundle, pair.Public) })
		if i < 0 {
			return pairs
		}
		pairs = append(pairs, k.Keypairs[i])
		bundle = strings.TrimPrefix(bundle, k.Keypairs[i].Public)
	}
}
