package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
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

// IsLost reports whether the store with an ID is surely not here. One that cannot be reached is not lost.
func (s *Store) IsLost(ctx context.Context, id string) (bool, error) {
	found, err := s.ID(ctx)
	if errors.Is(err, errCorrupt) || errors.Is(err, errNoBucket) {
		return true, nil
	}
	return err == nil && found != id, err
}

// ErrElsewhere marks a store whose cluster was made somewhere else: on another host, or in another account or project.
// Its text is the remedy, and ends the message that wraps it.
var ErrElsewhere = errors.New("if the cluster is gone for good, `planner destroy --lost-machines` empties the store")

// ErrUnreadable marks an error from CheckLost for a store that may still exist.
var ErrUnreadable = errors.New("a store that cannot be read is not lost")

// CheckLost returns an error unless the store with an ID is surely not here. Only then may its cluster be destroyed without it.
func (s *Store) CheckLost(ctx context.Context, id string) error {
	lost, err := s.IsLost(ctx, id)
	if err != nil {
		return fmt.Errorf("%w; %w", err, ErrUnreadable)
	}
	if !lost {
		return fmt.Errorf("the store %s is this cluster's, so use it and drop --lost-store; if it is beyond repair, move it away first", s)
	}
	return nil
}

// CheckFolder refuses a place that holds files and is not a store, since planner tidies a store and finally empties it.
func (s *Store) CheckFolder(ctx context.Context) error {
	if id, err := s.ID(ctx); err != nil || id != "" {
		return err
	}
	keys, err := s.contents(ctx)
	if err != nil {
		return err
	}
	// A first apply may have written the ID since it was read.
	if len(keys) == 0 || slices.Contains(keys, identityRecord.key()) {
		return nil
	}
	return fmt.Errorf("%s cannot be the cluster's store: it holds %s, and has no %s; choose another with --store",
		s, keys[0], identityRecord.key())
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
func (s *Store) DeleteID(ctx context.Context) error {
	if err := indexRecord.Delete(ctx, s); err != nil {
		return err
	}
	return identityRecord.Delete(ctx, s)
}
