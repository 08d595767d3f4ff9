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

// Stages lists them.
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
	switch newest := len(k.Keypairs) - 1; {
	case newest < 1:
		return None
	case k.Keypairs[newest].Distrusted:
		return Added
	case k.Keypairs[newest].ID == k.Primary:
		return Promoted
	}
	return Trusted
}

// At returns the keyset at another stage. But for None, it must have its new keypair.
func (k Keyset) At(stage Stage) Keyset {
	k.Keypairs = slices.Clone(k.Keypairs)
	if stage == None {
		k.Keypairs = slices.DeleteFunc(k.Keypairs, func(pair Keypair) bool { return pair.ID != k.Primary })
		return k
	}
	newest := &k.Keypairs[len(k.Keypairs)-1]
	if newest.Distrusted, k.Primary = stage == Added, k.Keypairs[0].ID; stage == Promoted {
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

// Expiry returns when the signer of a bundle expires, or zero if it is no certificate.
func Expiry(bundle string) time.Time {
	if block, _ := pem.Decode([]byte(bundle)); block != nil {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return certificate.NotAfter
		}
	}
	return time.Time{}
}
