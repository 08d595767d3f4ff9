package nodes

import (
	"fmt"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/tasks"
)

// AddKeyset declares a keyset. inUse says that machines would not trust a new one.
func (b *Builder) AddKeyset(name string, kind pki.Type, inUse engine.Value[bool]) engine.Task {
	rotation := b.Cluster.RunOptions.Rotation
	wanted := tasks.Keyset{Type: kind, InUse: inUse}
	if rotation.Keyset == name {
		wanted.Stage = rotation.To
	}
	keyset := engine.Add(b.Store, name, wanted).From(engine.At("spec").With(engine.Origins{"stage": fromRotation()}))
	b.Bundles[name] = tasks.Bundle(keyset)
	if rotation.Keyset == name && rotation.KeepsBundle() {
		b.Bundles[name] = keyset.Out()
	}
	b.Warn(engine.Map2(keyset.Out(), engine.Now(), func(bundle string, now time.Time) ([]string, error) {
		end := pki.Expiry(bundle)
		if end.IsZero() || end.Sub(now) >= rollout.CertificateLife {
			return nil, nil
		}
		return []string{fmt.Sprintf("the CA %[1]s expires on %s; `planner rotate %[1]s` renews it", name, end.Format(time.DateOnly))}, nil
	}))
	return keyset
}

// AddKeysets declares the keysets that kubeadm needs.
func (b *Builder) AddKeysets(inUse engine.Value[bool]) {
	for _, name := range []string{pki.ClusterCA, pki.FrontProxyCA, pki.EtcdCA} {
		b.AddKeyset(name, pki.Authority, inUse)
	}
	b.AddKeyset(pki.ServiceAccount, pki.Signing, inUse)
	if !b.Cluster.EncryptsSecrets() {
		return
	}
	keyInUse := Pick(inUse, func(inUse bool) bool { return inUse && b.Cluster.Encryption.KeyInUse })
	b.AddKeyset(pki.Encryption, pki.Symmetric, keyInUse)
}
