package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/planner/planner/internal/files"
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

// CheckFolder refuses a folder that holds files and is not a store, since a store's is tidied and emptied.
func (s *Store) CheckFolder(ctx context.Context) error {
	if id, err := s.ID(ctx); err != nil || id != "" {
		return err
	}
	return s.walk("", func(path string, info fs.FileInfo) error {
		if info.IsDir() || files.IsPartial(path) || slices.Contains([]string{lockKey, holderRecord.key(), identityRecord.key()}, info.Name()) {
			return nil
		}
		return fmt.Errorf("%s cannot be the cluster's store: it holds %s, and has no %s; choose another folder with --store", s, path, identityRecord.key())
	})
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
