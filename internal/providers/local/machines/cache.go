package machines

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/afero"
)

// cacheDir lies beside the clusters' folders, where hard links can reach them. No cluster's name starts with a dot.
const cacheDir = ".cache"

// A shelf is one part of the cache of what every cluster on the host would otherwise copy or unpack for itself.
// A cluster takes hard links to an entry and never refers to it again, so the cache can be deleted at any time.
type shelf struct {
	fs  afero.Fs
	dir string
	// keep is how many entries stay. Those used least recently go first.
	keep int
}

// Each shelf has room for the needs of two versions of Kubernetes.
var (
	assetShelf             = shelf{dir: "assets", keep: 28}
	machineImageShelf      = shelf{dir: "machine-images", keep: 2}
	containerdShelf        = shelf{dir: "containerd", keep: 2}
	containerdProgramShelf = shelf{dir: "containerd-programs", keep: 2}
)

// An entry is a folder with the name of its key, which holds its content. The folder's time is that of its last use.
const (
	contentName = "content"
	partialName = ".partial"
	lockPause   = 10 * time.Millisecond
)

// sealed is the time of every entry's content. A write to a file through one of its links changes it.
var sealed = time.Unix(1, 0)

func (h *Host) shelf(s shelf) shelf {
	s.fs = h.fs
	s.dir = filepath.Join(filepath.Dir(h.dir), cacheDir, s.dir)
	return s
}

// link makes target, a file or a folder, out of hard links to an entry. If there is no such entry, fill first makes it at a path.
func (s shelf) link(ctx context.Context, key, target string, fill func(path string) error) error {
	// Machine images have setuid programs, which the host's users must not reach.
	if err := s.fs.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(s.dir + ".lock")
	if _, err := lock.TryLockContext(ctx, lockPause); err != nil {
		return fmt.Errorf("locking the cache %s: %w", s.dir, err)
	}
	defer lock.Close()

	entry := filepath.Join(s.dir, key)
	content := filepath.Join(entry, contentName)
	info, err := s.fs.Stat(content)
	if err != nil || !info.ModTime().Equal(sealed) {
		if err := s.add(entry, fill); err != nil {
			return err
		}
	}
	if err := s.fs.Chtimes(entry, time.Now(), time.Now()); err != nil {
		return err
	}
	if err := linkAll(ctx, content, target); err != nil {
		return err
	}
	return s.evict()
}

// add makes an entry, which appears only once it is whole and on the disk.
func (s shelf) add(entry string, fill func(path string) error) error {
	if err := s.remove(entry); err != nil {
		return err
	}
	partial := filepath.Join(s.dir, partialName)
	if err := s.fs.Mkdir(partial, 0o700); err != nil {
		return err
	}
	content := filepath.Join(partial, contentName)
	if err := fill(content); err != nil {
		return errors.Join(err, s.fs.RemoveAll(partial))
	}
	if err := s.fs.Chtimes(content, sealed, sealed); err != nil {
		return err
	}
	if err := flushFileSystem(partial); err != nil {
		return err
	}
	return s.fs.Rename(partial, entry)
}

// remove takes an entry's name away first, so that one half deleted is never used. It also clears what a killed run has left.
func (s shelf) remove(entry string) error {
	partial := filepath.Join(s.dir, partialName)
	if err := s.fs.RemoveAll(partial); err != nil {
		return err
	}
	if err := s.fs.Rename(entry, partial); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.fs.RemoveAll(partial)
}

func (s shelf) evict() error {
	entries, err := afero.ReadDir(s.fs, s.dir)
	if err != nil || len(entries) <= s.keep {
		return err
	}
	slices.SortFunc(entries, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, entry := range entries[s.keep:] {
		if err := s.remove(filepath.Join(s.dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// linkAll copies folders with their owners and attributes, and links the files in them.
func linkAll(ctx context.Context, source, target string) error {
	var output bytes.Buffer
	cp := exec.CommandContext(ctx, "cp", "--archive", "--link", "--no-target-directory", source, target)
	cp.Stderr = &output
	if err := runAttached(cp); err != nil {
		return fmt.Errorf("linking %s to %s: %w %s", target, source, err, output.Bytes())
	}
	return nil
}
