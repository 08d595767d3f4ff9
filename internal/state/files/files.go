// Package files writes files so that a crash leaves the old contents or the new, never a part.
package files

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/afero"
)

const partialSuffix = ".partial"

// IsPartial reports whether a file is the remains of a write that was cut short.
func IsPartial(path string) bool {
	matches, _ := filepath.Match(".*.[0-9]*"+partialSuffix, filepath.Base(path))
	return matches
}

// Write replaces a file, making its folder if need be.
func Write(fsys afero.Fs, path string, data []byte, mode fs.FileMode) error {
	return Copy(fsys, path, bytes.NewReader(data), mode)
}

// Copy is Write from a reader. A read error leaves the file as it was.
func Copy(fsys afero.Fs, path string, from io.Reader, mode fs.FileMode) error {
	if err := fsys.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial, err := afero.TempFile(fsys, filepath.Dir(path), "."+filepath.Base(path)+".*"+partialSuffix)
	if err != nil {
		return err
	}
	if err := fillAndRename(fsys, partial, from, path, mode); err != nil {
		_ = fsys.Remove(partial.Name())
		return err
	}
	// Syncing the folder makes the rename durable. Windows cannot do it, so a failure is ignored.
	if dir, err := fsys.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

// fillAndRename closes partial, whether or not it succeeds.
func fillAndRename(fsys afero.Fs, partial afero.File, from io.Reader, path string, mode fs.FileMode) error {
	if _, err := io.Copy(partial, from); err != nil {
		return errors.Join(err, partial.Close())
	}
	if err := errors.Join(partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := fsys.Chmod(partial.Name(), mode); err != nil {
		return err
	}
	return fsys.Rename(partial.Name(), path)
}

// WriteOutput is Write to a path that the user named. It writes through a link, and into a pipe or a device.
func WriteOutput(fsys afero.Fs, path string, data []byte, mode fs.FileMode) error {
	if info, err := fsys.Stat(path); err == nil && !info.Mode().IsRegular() {
		return afero.WriteFile(fsys, path, data, mode)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return Write(fsys, target, data, mode)
	}
	if _, err := os.Readlink(path); err == nil {
		// The link's target does not exist yet.
		return afero.WriteFile(fsys, path, data, mode)
	}
	return Write(fsys, path, data, mode)
}

// Remove deletes a file or an empty folder. One that is already gone is no error.
func Remove(fsys afero.Fs, path string) error {
	if err := fsys.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Hash returns the SHA-256 of data, in hex.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// HashFile returns the SHA-256 of a file, in hex.
func HashFile(fsys afero.Fs, path string) (string, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// ErrWrongHash marks contents that are not what was pinned.
var ErrWrongHash = errors.New("wrong SHA-256")

// Verifying returns a reader that fails in place of EOF unless what it read has the given SHA-256.
func Verifying(from io.Reader, want string) io.Reader {
	sum := sha256.New()
	return io.MultiReader(io.TeeReader(from, sum), atEnd(func() error { return cmp.Or(checkHash(sum, want), io.EOF) }))
}

func checkHash(sum hash.Hash, want string) error {
	if got := hex.EncodeToString(sum.Sum(nil)); got != want {
		return fmt.Errorf("%w: it is %s, and should be %s", ErrWrongHash, got, want)
	}
	return nil
}

type atEnd func() error

func (f atEnd) Read([]byte) (int, error) { return 0, f() }
