package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/planner/planner/internal/state/files"
)

const (
	authorityLife = 10 * 365 * 24 * time.Hour
	// clockSkew lets a machine whose clock is behind accept a new certificate.
	clockSkew = time.Hour
)

// Generate makes an ECDSA P-256 keypair, or a symmetric key of 32 bytes.
func Generate(t Type, name string, now time.Time) (pair Keypair, privateKey string, err error) {
	if t == Symmetric {
		secret := make([]byte, 32)
		_, _ = rand.Read(secret) // it never fails
		return newKeypair(files.Hash(secret) + "\n"), base64.StdEncoding.EncodeToString(secret), nil
	}
	key, privateKey, err := newKey()
	if err != nil {
		return Keypair{}, "", err
	}
	public, err := publicMaterial(t, key, name, now)
	if err != nil {
		return Keypair{}, "", err
	}
	return newKeypair(public), privateKey, nil
}

func newKeypair(public string) Keypair {
	return Keypair{ID: files.Hash([]byte(public))[:16], Public: public}
}

// publicMaterial returns a key's public half, in the form that a type of keyset stores.
func publicMaterial(t Type, key *ecdsa.PrivateKey, name string, now time.Time) (string, error) {
	switch t {
	case Authority:
		template := &x509.Certificate{
			Subject:               pkix.Name{CommonName: name},
			NotBefore:             now.Add(-clockSkew),
			NotAfter:              now.Add(authorityLife),
			KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
			IsCA:                  true,
			BasicConstraintsValid: true,
		}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		return toPEM("CERTIFICATE", der), err
	case Signing:
		der, err := x509.MarshalPKIXPublicKey(key.Public())
		return toPEM("PUBLIC KEY", der), err
	case Login:
		public, err := ssh.NewPublicKey(key.Public())
		if err != nil {
			return "", err
		}
		return string(ssh.MarshalAuthorizedKey(public)), nil
	}
	return "", fmt.Errorf("unknown type of keyset %q", t)
}

// IssueClient returns a client certificate and its key, as PEM, signed by an authority.
func (s Signer) IssueClient(user string, groups []string, now time.Time, life time.Duration) (certificate, privateKey string, err error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	return s.issue(template, now, life)
}

// IssueServer is IssueClient for a server with a host name.
func (s Signer) IssueServer(name string, now time.Time, life time.Duration) (certificate, privateKey string, err error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{name},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	return s.issue(template, now, life)
}

func (s Signer) issue(template *x509.Certificate, now time.Time, life time.Duration) (certificate, privateKey string, err error) {
	authority, err := tls.X509KeyPair([]byte(s.Bundle), []byte(s.Key))
	if err != nil {
		return "", "", fmt.Errorf("the stored CA is unusable: %w", err)
	}
	key, privateKey, err := newKey()
	if err != nil {
		return "", "", err
	}
	template.NotBefore = now.Add(-clockSkew)
	template.NotAfter = now.Add(life)
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	return toPEM("CERTIFICATE", der), privateKey, err
}

func newKey() (*ecdsa.PrivateKey, string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, toPEM("EC PRIVATE KEY", der), err
}

func toPEM(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}
