package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"
)

// root is where a source's files appear. It is not "/", so that a path which climbs out of the source can be told from one in it.
const root = "/source"

// These bound the memory that one source takes.
const (
	maxSize  = 128 << 20
	maxFiles = 50_000
	maxDepth = 64
	maxName  = 1024
)

var (
	errTooLarge = fmt.Errorf("the source is larger than the limit of %d MiB", maxSize>>20)
	errTooMany  = fmt.Errorf("the source has more than the limit of %d files and folders", maxFiles)
)

// Files is a source's content, in memory and read-only. One value can serve many resources at once.
type Files struct {
	fs afero.Fs
}

// FromMap returns the files that a ConfigMap's keys stand for.
func FromMap(files map[string][]byte) (Files, error) {
	b := newBuilder()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := b.addFile(name, files[name]); err != nil {
			return Files{}, err
		}
	}
	return b.files(), nil
}

// A builder collects a source's files, within the limits.
type builder struct {
	fs afero.Fs
	// isFolder has every path so far, with the folders that the paths of files imply.
	isFolder map[string]bool
	size     int64
}

func newBuilder() *builder {
	b := &builder{fs: afero.NewMemMapFs(), isFolder: map[string]bool{root: true}}
	_ = b.fs.Mkdir(root, 0o755) // The file system is empty.
	return b
}

func (b *builder) files() Files { return Files{only(b.fs, isInSource)} }

// locate returns where a relative path is under the root.
func locate(name string) (string, error) {
	if len(name) > maxName || strings.Count(name, "/") > maxDepth {
		return "", fmt.Errorf("the path %.80q is too long", name)
	}
	clean := path.Clean(name)
	if !fs.ValidPath(clean) || strings.ContainsAny(clean, "\\\x00") {
		return "", fmt.Errorf("the path %q does not stay inside the source; give a relative path with no `..` in it", name)
	}
	return path.Join(root, clean), nil
}

func (b *builder) addFile(name string, data []byte) error {
	location, err := locate(name)
	if err != nil {
		return err
	}
	if _, taken := b.isFolder[location]; taken {
		return fmt.Errorf("the source has %q twice", name)
	}
	if b.size += int64(len(data)); b.size > maxSize {
		return errTooLarge
	}
	if err := b.addFolder(path.Dir(location)); err != nil {
		return err
	}
	if err := b.record(location, false); err != nil {
		return err
	}
	return afero.WriteFile(b.fs, location, data, 0o644)
}

func (b *builder) addFolder(location string) error {
	isFolder, taken := b.isFolder[location]
	if isFolder {
		return nil
	}
	if taken {
		return fmt.Errorf("the source has %q both as a file and as a folder", relative(location))
	}
	if err := b.addFolder(path.Dir(location)); err != nil {
		return err
	}
	if err := b.record(location, true); err != nil {
		return err
	}
	return b.fs.Mkdir(location, 0o755)
}

func (b *builder) record(location string, isFolder bool) error {
	if len(b.isFolder) > maxFiles {
		return errTooMany
	}
	b.isFolder[location] = isFolder
	return nil
}

func isInSource(name string) bool { return isWithin(root, name) }

// relative returns what messages call a path under the root.
func relative(location string) string {
	return strings.TrimPrefix(filepath.ToSlash(location), root+"/")
}
