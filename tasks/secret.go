package tasks

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

// A Secret is one that a user has given once, and that the store keeps for everyone who applies after them.
type Secret struct {
	Value string `plan:"value,update,secret"`
}

type secretObject = engine.Object[Secret, struct{}]

// givenFolder is among the private keys, so that whatever guards those guards it.
const (
	givenFolder                      = "given"
	givenSecrets store.Table[string] = pki.PrivateKeys + "/" + givenFolder
)

// StoredSecret returns a Secret's value, or "" if there is none.
func StoredSecret(ctx context.Context, s *store.Store, name string) (string, error) {
	value, _, err := givenSecrets.Row(name).Read(ctx, s)
	return value, err
}

// Kind implements engine.Kind.
func (Secret) Kind() string { return "Secret" }

// List implements engine.Kind.
func (Secret) List(ctx context.Context, s *store.Store) (objects []secretObject, _ error) {
	values, err := givenSecrets.ReadAll(ctx, s)
	for name, value := range values {
		objects = append(objects, secretObject{ID: engine.ID[Secret](name), Name: name, Spec: Secret{value}})
	}
	return objects, err
}

// Create implements engine.Kind.
func (v Secret) Create(ctx context.Context, s *store.Store, request engine.Request) (secretObject, error) {
	return v.Update(ctx, s, secretObject{ID: engine.ID[Secret](request.Name), Name: request.Name})
}

// Update implements engine.Updater.
func (v Secret) Update(ctx context.Context, s *store.Store, object secretObject) (secretObject, error) {
	object.Spec = v
	return object, givenSecrets.Row(object.Name).Write(ctx, s, v.Value)
}

// Delete implements engine.Kind.
func (Secret) Delete(ctx context.Context, s *store.Store, object secretObject) error {
	return givenSecrets.Row(object.Name).Delete(ctx, s)
}
