package tasks

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

// A Keyset is several keypairs with one primary. Its output is its trust bundle.
type Keyset struct {
	Type pki.Type `plan:"type,immutable"`
	// Stage is set only by a rotation.
	Stage pki.Stage `plan:"stage,update,default"`
	// InUse says that the cluster exists, and so trusts a keyset that a new one could not replace.
	InUse engine.Value[bool] `plan:"-"`
}

type keysetObject = engine.Object[Keyset, string]

// Bundle returns a keyset's trusted certificates or public keys.
func Bundle(keyset engine.Ref[Keyset, string]) engine.Value[string] {
	return engine.StandIn(keyset.Latest(), "(known after apply)")
}

// Kind implements engine.Kind.
func (Keyset) Kind() string { return "Keyset" }

// List reads no private key. A key that a crash has left outside any keyset is listed by itself, so that it is pruned.
func (Keyset) List(ctx context.Context, s *store.Store) ([]keysetObject, error) {
	keysets, err := pki.Keysets.ReadAll(ctx, s)
	if err != nil {
		return nil, err
	}
	keys, err := pki.PrivateKeys.Names(ctx, s)
	if err != nil {
		return nil, err
	}
	var objects []keysetObject
	for name, keyset := range keysets {
		bundle, err := keyset.Bundle()
		if err == nil && !slices.Contains(keys, pki.KeyName(name, keyset.Primary)) {
			err = fmt.Errorf("the private key of its primary keypair %s is missing", keyset.Primary)
		}
		if err != nil {
			return nil, fmt.Errorf("keyset %s in %s cannot be used: %w; restore it from a backup", name, s, err)
		}
		spec := Keyset{Type: keyset.Type, Stage: keyset.Stage()}
		objects = append(objects, keysetObject{ID: engine.ID[Keyset](name), Name: name, Spec: spec, Out: bundle})
	}
	for _, key := range keys {
		folder := path.Dir(key)
		if folder == givenFolder || folder == rotationFolder {
			continue
		}
		if !slices.ContainsFunc(keysets[folder].Keypairs, func(pair pki.Keypair) bool { return pair.ID == path.Base(key) }) {
			objects = append(objects, keysetObject{ID: engine.ID[Keyset](key), Name: key})
		}
	}
	return objects, nil
}

// Create writes the key before the keyset, so that a keyset never lacks its key.
func (k Keyset) Create(ctx context.Context, s *store.Store, request engine.Request) (keysetObject, error) {
	pair, err := k.newKeypair(ctx, s, request.Name)
	if err != nil {
		return keysetObject{}, err
	}
	spec := Keyset{Type: k.Type, Stage: pki.None}
	object := keysetObject{ID: engine.ID[Keyset](request.Name), Name: request.Name, Spec: spec, Out: pair.Public}
	return object, pki.Keysets.Row(request.Name).Write(ctx, s, pki.Keyset{Type: k.Type, Primary: pair.ID, Keypairs: []pki.Keypair{pair}})
}

// newKeypair generates a keypair, and stores its private key.
func (k Keyset) newKeypair(ctx context.Context, s *store.Store, name string) (pki.Keypair, error) {
	pair, key, err := pki.Generate(k.Type, name, time.Now())
	if err != nil {
		return pki.Keypair{}, err
	}
	return pair, pki.PrivateKeys.Row(pki.KeyName(name, pair.ID)).Write(ctx, s, key)
}

// Update writes a new key before the keyset that names it, and deletes an old one after.
func (k Keyset) Update(ctx context.Context, s *store.Store, object keysetObject) (keysetObject, error) {
	keyset, _, err := pki.Keysets.Row(object.Name).Read(ctx, s)
	if err != nil {
		return object, err
	}
	if k.Stage != pki.None && keyset.Stage() == pki.None {
		pair, err := k.newKeypair(ctx, s, object.Name)
		if err != nil {
			return object, err
		}
		keyset.Keypairs = append(keyset.Keypairs, pair)
	}
	next := keyset.At(k.Stage)
	if err := pki.Keysets.Row(object.Name).Write(ctx, s, next); err != nil {
		return object, err
	}
	for _, pair := range keyset.Keypairs {
		if k.Stage == pki.None && pair.ID != next.Primary {
			if err := pki.PrivateKeys.Row(pki.KeyName(object.Name, pair.ID)).Delete(ctx, s); err != nil {
				return object, err
			}
		}
	}
	object.Spec = k
	object.Out, err = next.Bundle()
	return object, err
}

// Delete implements engine.Kind.
func (Keyset) Delete(ctx context.Context, s *store.Store, object keysetObject) error {
	if isStrayKey(object) {
		return pki.PrivateKeys.Row(object.Name).Delete(ctx, s)
	}
	keyset, _, err := pki.Keysets.Row(object.Name).Read(ctx, s)
	if err != nil {
		return err
	}
	if err := pki.Keysets.Row(object.Name).Delete(ctx, s); err != nil {
		return err
	}
	for _, pair := range keyset.Keypairs {
		if err := pki.PrivateKeys.Row(pki.KeyName(object.Name, pair.ID)).Delete(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// Review implements engine.Reviewer.
func (k Keyset) Review(p engine.Proposal[Keyset, string]) (verdict engine.Verdict) {
	switch {
	case p.Action == engine.Create && k.InUse.IsKnown() && k.InUse.Get():
		verdict.Refusal = "the cluster exists, but this keyset is missing from its store, and its machines would not trust a new one; " +
			"restore the store from a backup"
	case p.Action == engine.Update && k.Stage == pki.None && p.Current.Spec.Stage == pki.Promoted:
		verdict.Notes = []string{"deletes the old key, and whatever it has signed stops working; this cannot be undone"}
		if k.Type == pki.Symmetric {
			verdict.Notes = []string{"encrypts every Secret with the new key, in the cluster and in the store's snapshots, " +
				"and then deletes the old key; this cannot be undone"}
		}
	case p.Action == engine.Update && k.Type == pki.Symmetric && k.Stage == pki.Added && p.Current.Spec.Stage == pki.Trusted:
		verdict.Notes = []string{"first encrypts every Secret with the old key, in the cluster and in the store's snapshots"}
	case p.Action == engine.Update && k.Type == pki.Symmetric && k.Stage == pki.None:
		verdict.Notes = []string{"deletes the new key, once no Secret in the store's snapshots is encrypted with it"}
	case p.Action == engine.Delete && isStrayKey(p.Current):
		verdict.Notes = []string{"a private key that no keyset uses"}
	case p.Action == engine.Delete && !p.Destroy:
		verdict.Refusal = "a keyset goes only with `planner destroy`"
	}
	return verdict
}

func isStrayKey(object keysetObject) bool { return strings.Contains(object.Name, "/") }
