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
	key, privateKey, err := newKey()
	if err != nil {
		return pair, "", err
	}
	var der []byte
	switch t {
	case Authority:
		template := &x509.Certificate{
			Subject:   pkix.Name{CommonName: name},
			NotBefore: now.Add(-clockSkew), NotAfter: now.Add(authorityLife),
			KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
			IsCA:     true, BasicConstraintsValid: true,
		}
		der, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		pair.Public = toPEM("CERTIFICATE", der)
	case Signing:
		der, err = x509.MarshalPKIXPublicKey(key.Public())
		pair.Public = toPEM("PUBLIC KEY", der)
	case Login:
		var public ssh.PublicKey
		if public, err = ssh.NewPublicKey(key.Public()); err == nil {
			pair.Public = string(ssh.MarshalAuthorizedKey(public))
		}
	case Symmetric:
		secret := make([]byte, 32)
		_, err = rand.Read(secret)
		privateKey, pair.Public = base64.StdEncoding.EncodeToString(secret), files.Hash(secret)+"\n"
	default:
		err = fmt.Errorf("unknown type of keyset %q", t)
	}
	pair.ID = files.Hash([]byte(pair.Public))[:16]
	return pair, privateKey, err
}

// IssueClient returns a client certificate and its key, as PEM, signed by an authority.
func (s Signer) IssueClient(user string, groups []string, now time.Time, life time.Duration) (certificate, privateKey string, err error) {
	return s.issue(&x509.Certificate{Subject: pkix.Name{CommonName: user, Organization: groups}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, now, life)
}

// IssueServer is IssueClient for a server with a host name.
func (s Signer) IssueServer(name string, now time.Time, life time.Duration) (certificate, privateKey string, err error) {
	return s.issue(&x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}, now, life)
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
	template.NotBefore, template.NotAfter, template.KeyUsage = now.Add(-clockSkew), now.Add(life), x509.KeyUsageDigitalSignature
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
