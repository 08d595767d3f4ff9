package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// CheckCopy returns why the store cannot be copied to a place. That must be empty, or hold a part of this very copy.
func (s *Store) CheckCopy(ctx context.Context, target *Store) error {
	here, there := filepath.ToSlash(s.String())+"/", filepath.ToSlash(target.String())+"/"
	if s.endpoint() == target.endpoint() && (strings.HasPrefix(here, there) || strings.HasPrefix(there, here)) {
		return fmt.Errorf("%s overlaps the store itself; choose another place", target)
	} else if id, err := s.ID(ctx); err != nil || id == "" {
		return cmp.Or(err, fmt.Errorf("there is no store at %s; has the cluster been applied?", s))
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
		if ours, err := s.Get(ctx, key); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if err != nil || !bytes.Equal(ours, theirs) {
			return fmt.Errorf("%s is not as this store has it, so nothing was copied; a copy overwrites nothing, not even an earlier one, so choose an empty place", target.Locate(key))
		}
	}
	return nil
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
	if err = cmp.Or(err, s.CheckCopy(ctx, target)); err != nil {
		return 0, err
	}
	// The ID goes last, since no run accepts a store without it.
	for _, key := range append(slices.DeleteFunc(keys, func(key string) bool { return key == identityRecord.key() }), identityRecord.key()) {
		data, err := s.Get(ctx, key)
		if err == nil {
			err = target.Put(ctx, key, data)
		}
		if err != nil {
			return copied, err
		}
		copied++
	}
	return copied, nil
}
