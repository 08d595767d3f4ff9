package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

const (
	formatVersion = 1
	recordSuffix  = ".json"
)

var errCorrupt = errors.New("corrupt")

type envelope[T any] struct {
	FormatVersion int `json:"formatVersion"`
	Data          T   `json:"data"`
}

// A Record is the key of a versioned JSON document of type T.
type Record[T any] string

// Read returns the record, and whether there is one. One that cannot be understood is an error, never absent.
func (r Record[T]) Read(ctx context.Context, s *Store) (value T, found bool, err error) {
	data, err := s.Get(ctx, r.key())
	if errors.Is(err, fs.ErrNotExist) {
		return value, false, nil
	}
	if err != nil {
		return value, false, err
	}
	value, err = r.decode(s, data)
	return value, err == nil, err
}

func (r Record[T]) decode(s *Store, data []byte) (value T, err error) {
	corrupt := func(cause error) error {
		return fmt.Errorf("%s is %w (%w); restore it from a backup", s.Locate(r.key()), errCorrupt, cause)
	}
	var stored envelope[json.RawMessage]
	if err := json.Unmarshal(data, &stored); err != nil {
		return value, corrupt(err)
	}
	if stored.FormatVersion > formatVersion {
		return value, fmt.Errorf("%s has format version %d, and this planner reads up to %d; use a newer one",
			s.Locate(r.key()), stored.FormatVersion, formatVersion)
	}
	if stored.FormatVersion != formatVersion || stored.Data == nil {
		return value, corrupt(errors.New("it lacks formatVersion or data"))
	}
	if err := json.Unmarshal(stored.Data, &value); err != nil {
		return value, corrupt(err)
	}
	return value, nil
}

func encode[T any](value T) ([]byte, error) {
	data, err := json.MarshalIndent(envelope[T]{formatVersion, value}, "", "  ")
	return append(data, '\n'), err
}

// Write replaces the record.
func (r Record[T]) Write(ctx context.Context, s *Store, value T) error {
	data, err := encode(value)
	if err != nil {
		return err
	}
	return s.Put(ctx, r.key(), data)
}

// Delete removes the record, if it is there.
func (r Record[T]) Delete(ctx context.Context, s *Store) error { return s.Delete(ctx, r.key()) }

func (r Record[T]) key() string { return string(r) + recordSuffix }

// A Table is a folder of records of type T.
type Table[T any] string

// Row returns the record with the given name.
func (t Table[T]) Row(name string) Record[T] { return Record[T](path.Join(string(t), name)) }

// Names returns the names of the records, without reading any.
func (t Table[T]) Names(ctx context.Context, s *Store) ([]string, error) {
	keys, err := s.List(ctx, string(t))
	var names []string
	for _, key := range keys {
		if name, isRecord := strings.CutSuffix(key, recordSuffix); isRecord {
			names = append(names, name)
		}
	}
	return names, err
}

// ReadAll returns every record, by name.
func (t Table[T]) ReadAll(ctx context.Context, s *Store) (map[string]T, error) {
	names, err := t.Names(ctx, s)
	if err != nil {
		return nil, err
	}
	rows := map[string]T{}
	for _, name := range names {
		value, found, err := t.Row(name).Read(ctx, s)
		if err != nil {
			return nil, err
		}
		if found {
			rows[name] = value
		}
	}
	return rows, nil
}
