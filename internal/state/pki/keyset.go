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
	// Machines is the secret that their host keys and WireGuard keys are derived from.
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

// A Keypair is the public half of one.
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
	} else if !found {
		return Signer{}, fmt.Errorf("the store %s has no keyset %s; has the cluster been applied?", s, name)
	}
	bundle, err := keyset.Bundle()
	if err != nil {
		return Signer{}, fmt.Errorf("keyset %s: %w", name, err)
	}
	key, found, err := PrivateKeys.Row(KeyName(name, keyset.Primary)).Read(ctx, s)
	if err == nil && !found {
		err = fmt.Errorf("the store %s has lost the private key of keyset %s; restore it from a backup", s, name)
	}
	return Signer{Bundle: bundle, Key: key}, err
}

// Pool returns the authorities in a bundle.
func Pool(bundle string) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(bundle)) // an empty pool trusts nobody
	return pool
}

// LoadKey returns the private key that goes with a machine's bundle, which may be of an earlier stage than the store's:
// that of its first keypair or, if they are symmetric, all of them, a line each.
func LoadKey(ctx context.Context, s *store.Store, name, bundle string) (string, error) {
	keyset, _, err := Keysets.Row(name).Read(ctx, s)
	var keys []string
	for rest := bundle; err == nil && rest != "" && (len(keys) == 0 || keyset.Type == Symmetric); {
		i := slices.IndexFunc(keyset.Keypairs, func(pair Keypair) bool { return pair.Public != "" && strings.HasPrefix(rest, pair.Public) })
		if i < 0 && len(keys) > 0 { // it has been distrusted since
			break
		} else if i < 0 {
			return "", fmt.Errorf("keyset %s in %s lacks the keypair that the node config names", name, s)
		}
		key, found, readErr := PrivateKeys.Row(KeyName(name, keyset.Keypairs[i].ID)).Read(ctx, s)
		if err = readErr; err == nil && !found {
			err = fmt.Errorf("the store %s has lost a private key of keyset %s; restore it from a backup", s, name)
		}
		keys, rest = append(keys, key), rest[len(keyset.Keypairs[i].Public):]
	}
	return strings.Join(keys, "\n"), err
}
