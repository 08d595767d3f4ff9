package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// CheckCopy returns why the store cannot be copied to a target. The target must be empty, or hold a part of this very copy.
func (s *Store) CheckCopy(ctx context.Context, target *Store) error {
	if s.overlaps(target) {
		return fmt.Errorf("%s overlaps the store itself; choose another place", target)
	}
	id, err := s.ID(ctx)
	if err != nil {
		return err
	}
	if id == "" {
		return fmt.Errorf("there is no store at %s; has the cluster been applied?", s)
	}
	present, err := target.contents(ctx)
	if err != nil {
		return err
	}
	for _, key := range present {
		theirs, err := target.Get(ctx, key)
		if err != nil {
			return err
		}
		ours, err := s.Get(ctx, key)
		isMissing := errors.Is(err, fs.ErrNotExist)
		if err != nil && !isMissing {
			return err
		}
		if isMissing || !bytes.Equal(ours, theirs) {
			return fmt.Errorf("%s is not as this store has it, so nothing was copied; "+
				"a copy overwrites nothing, not even an earlier one, so choose an empty place", target.Locate(key))
		}
	}
	return nil
}

func (s *Store) overlaps(other *Store) bool {
	here := filepath.ToSlash(s.String()) + "/"
	there := filepath.ToSlash(other.String()) + "/"
	return s.endpoint() == other.endpoint() && (strings.HasPrefix(here, there) || strings.HasPrefix(there, here))
}

func (s *Store) endpoint() string {
	if b := s.bucket(); b != nil {
		return b.Endpoint
	}
	return ""
}

// CopyTo copies the store to a place that CheckCopy accepts. The caller holds both locks.
func (s *Store) CopyTo(ctx context.Context, target *Store) (copied int, err error) {
	keys, err := s.contents(ctx)
	if err != nil {
		return 0, err
	}
	if err := s.CheckCopy(ctx, target); err != nil {
		return 0, err
	}
	// The ID goes last, since no run accepts a store without it.
	keys = slices.DeleteFunc(keys, func(key string) bool { return key == identityRecord.key() })
	keys = append(keys, identityRecord.key())
	for _, key := range keys {
		data, err := s.Get(ctx, key)
		if err != nil {
			return copied, err
		}
		if err := target.Put(ctx, key, data); err != nil {
			return copied, err
		}
		copied++
	}
	return copied, nil
}
