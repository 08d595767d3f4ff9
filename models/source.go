package models

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/text/decode"
)

// DefaultFile is the spec that is read if none is named.
const DefaultFile = "cluster.yaml"

const maxFileSize = 32 << 20

// A Source is one input file.
type Source struct {
	// Name is what messages call the file.
	Name string
	// Dir is where relative paths in it start from.
	Dir  string
	Data []byte
	// Reread is set, in place of Data, for a file that holds a secret.
	Reread bool
	// Below is set on the first file of a folder. It has one file of each subfolder that was not read, relative to Dir.
	Below []string
}

const stdinName = "<stdin>"

// WithoutSecrets returns sources that can be saved: those with a Secret only say where it is.
func (c *Cluster) WithoutSecrets(sources []Source) ([]Source, error) {
	withSecrets := map[string]bool{}
	for _, m := range c.Manifests {
		if objects.KeyOf(m.Object).GroupKind != objects.Secret {
			continue
		}
		if m.Source == stdinName || strings.HasPrefix(m.Source, "/dev/") {
			return nil, fmt.Errorf("%s: a saved plan holds no Secret, and this input cannot be read again; put the Secret in a file",
				m.Position)
		}
		withSecrets[m.Source] = true
	}
	sources = slices.Clone(sources)
	for i := range sources {
		if withSecrets[sources[i].Name] {
			sources[i].Data = nil
			sources[i].Reread = true
		}
	}
	return sources, nil
}

// RereadSources fills in what WithoutSecrets left out.
func RereadSources(fsys afero.Fs, sources []Source) error {
	for i, saved := range sources {
		if saved.Reread {
			source, err := readSource(fsys, saved.location(), nil)
			if err != nil {
				return fmt.Errorf("%w; it holds a Secret, so the saved plan has no copy of it", err)
			}
			sources[i].Data = source.Data
		}
	}
	return nil
}

// ReadSources reads files, the YAML and JSON files directly in folders, and "-" for stdin.
// Each path must give a document, since a command that fails ahead of a pipe would otherwise have every object deleted.
func ReadSources(fsys afero.Fs, paths []string, stdin io.Reader) ([]Source, error) {
	r := reader{fs: fsys, stdin: stdin, indexes: map[string]int{}}
	var errs []error
	for _, path := range paths {
		errs = append(errs, r.readPath(path))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, first := range r.folders {
		r.sources[first].Below = r.unreadBelow(r.sources[first].Dir)
	}
	return r.sources, nil
}

// A reader reads each file once, however often it is named.
type reader struct {
	fs      afero.Fs
	stdin   io.Reader
	sources []Source
	// indexes has the index of each source, by absolute path.
	indexes map[string]int
	// folders has the index of each folder's first file.
	folders []int
}

func (r *reader) readPath(path string) error {
	isDir, _ := afero.IsDir(r.fs, path) // readFile reports a path that cannot be read.
	if isDir && path != "-" {
		return r.readFolder(path)
	}
	index, err := r.readFile(path)
	if err != nil {
		return err
	}
	if source := r.sources[index]; decode.IsEmpty(source.Data) {
		return fmt.Errorf("%s: there is no document in it; check the command that wrote it, or leave it out of -f", source.Name)
	}
	return nil
}

// readFolder allows files with no document among the others, since people comment an object out and keep its file.
func (r *reader) readFolder(dir string) error {
	entries, err := afero.ReadDir(r.fs, dir)
	if err != nil {
		return err
	}
	var indexes []int
	var errs []error
	for _, entry := range entries {
		if IsInputFile(entry) {
			index, err := r.readFile(filepath.Join(dir, entry.Name()))
			indexes = append(indexes, index)
			errs = append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if len(indexes) == 0 {
		return fmt.Errorf("%s: the folder has no .yaml, .yml or .json file, and subfolders are not read", dir)
	}
	if !slices.ContainsFunc(indexes, func(index int) bool { return !decode.IsEmpty(r.sources[index].Data) }) {
		return fmt.Errorf("%s: there is no document in the folder's files; check the command that wrote them, or leave it out of -f", dir)
	}
	r.folders = append(r.folders, indexes[0])
	return nil
}

func (r *reader) readFile(name string) (int, error) {
	if index, read := r.indexes[decode.Absolute(name)]; read {
		return index, nil
	}
	source, err := readSource(r.fs, name, r.stdin)
	if err != nil {
		return 0, err
	}
	r.indexes[decode.Absolute(name)] = len(r.sources)
	r.sources = append(r.sources, source)
	return len(r.sources) - 1, nil
}

// IsInputFile reports whether -f reads a file when it is given its folder.
func IsInputFile(entry fs.FileInfo) bool {
	return !entry.IsDir() && !isHidden(entry) && hasInputExtension(entry.Name())
}

func hasInputExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

func isHidden(entry fs.FileInfo) bool { return strings.HasPrefix(entry.Name(), ".") }

func readSource(fsys afero.Fs, name string, stdin io.Reader) (Source, error) {
	source := Source{Name: stdinName, Dir: filepath.Dir(name)}
	from := stdin
	if name != "-" {
		file, err := fsys.Open(name)
		if err != nil {
			return Source{}, err
		}
		defer file.Close()
		source.Name = name
		from = file
	}
	data, err := io.ReadAll(io.LimitReader(from, maxFileSize+1))
	if err != nil {
		return Source{}, err
	}
	if len(data) > maxFileSize {
		return Source{}, fmt.Errorf("%s: the file is larger than the limit of %d MiB", source.Name, maxFileSize>>20)
	}
	source.Data = data
	return source, nil
}
