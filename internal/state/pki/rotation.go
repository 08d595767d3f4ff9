package pki

import (
	"crypto/x509"
	"encoding/pem"
	"slices"
	"time"
)

// A Stage is how far a keyset's rotation has come. Each is named after the step that leads to it.
type Stage string

// The stages, in order. The step from the last to None is the distrust of the old keypair.
const (
	None     Stage = "none"
	Added    Stage = "add"     // a new keypair is in the store, and nothing trusts it
	Trusted  Stage = "trust"   // both are trusted, and the old one signs
	Promoted Stage = "promote" // both are trusted, and the new one signs
)

// Stages lists the stages in order.
// A Rotation is one step in the rotation of a keyset, forward or back.
// DropsKey reports whether machines stop trusting a keypair after the step.
// Stage returns how far the keyset's rotation has come.
var Stages = []Stage{None, Added, Trusted, Promoted}

// Rotatable are the keysets of which a machine can trust two keypairs at once.
var Rotatable = []string{ClusterCA, EtcdCA, FrontProxyCA, ServiceAccount, Encryption, SSH}

// A Rotation is one step of one keyset's, forward or back.
type Rotation struct {
	Keyset string `json:"keyset"`
	From   Stage  `json:"from"`
	To     Stage  `json:"to"`
}

// KeepsBundle reports whether machines see nothing of the step.
func (r Rotation) KeepsBundle() bool {
	return (r.From == None || r.From == Added) && (r.To == None || r.To == Added)
}

// DropsKey reports whether machines trust a keypair less after the step.
func (r Rotation) DropsKey() bool {
	return (r.From == Promoted && r.To == None) || (r.From == Trusted && r.To == Added)
}

// Stage returns the keyset's.
func (k Keyset) Stage() Stage {
	newest := len(k.Keypairs) - 1
	switch {
	case newest < 1:
		return None
	case k.Keypairs[newest].Distrusted:
		return Added
	case k.Keypairs[newest].ID == k.Primary:
		return Promoted
	}
	return Trusted
}

// At returns a copy of the keyset at another stage. For any stage except None, the keyset must already have its new keypair.
func (k Keyset) At(stage Stage) Keyset {
	k.Keypairs = slices.Clone(k.Keypairs)
	if stage == None {
		k.Keypairs = slices.DeleteFunc(k.Keypairs, func(pair Keypair) bool { return pair.ID != k.Primary })
		return k
	}
	newest := &k.Keypairs[len(k.Keypairs)-1]
	newest.Distrusted = stage == Added
	k.Primary = k.Keypairs[0].ID
	if stage == Promoted {
		k.Primary = newest.ID
	}
	return k
}

// First returns the first PEM block of a bundle, which is the signer's, and whether there are more.
func First(bundle string) (first string, more bool) {
	block, rest := pem.Decode([]byte(bundle))
	if block == nil {
		return bundle, false
	}
	next, _ := pem.Decode(rest)
	return string(pem.EncodeToMemory(block)), next != nil
}

// Expiry returns when the signer of a bundle expires, or zero if it is not a certificate.
func Expiry(bundle string) time.Time {
	block, _ := pem.Decode([]byte(bundle))
	if block == nil {
		return time.Time{}
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return time.Time{}
	}
	return certificate.NotAfter
}
