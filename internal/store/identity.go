package store

import (
	"context"
	"crypto/rand"
	"strings"
)

type identity struct {
	ID string `json:"id"`
}

const identityRecord Record[identity] = "store"

// ID returns what tells this store from any other, or "" before its first apply.
func (s *Store) ID(ctx context.Context) (string, error) {
	stored, _, err := identityRecord.Read(ctx, s)
	return stored.ID, err
}

// EnsureID returns the store's ID, giving it one if need be. The caller holds the lock.
func (s *Store) EnsureID(ctx context.Context) (string, error) {
	id, err := s.ID(ctx)
	if err != nil || id != "" {
		return id, err
	}
	id = strings.ToLower(rand.Text())
	return id, identityRecord.Write(ctx, s, identity{id})
}

// DeleteID ends the life of a store whose cluster has been destroyed.
func (s *Store) DeleteID(ctx context.Context) error { return identityRecord.Delete(ctx, s) }
