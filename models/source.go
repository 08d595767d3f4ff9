package models

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"
)

const maxFileSize = 4 << 20

// A Source is one input file.
type Source struct {
	// Name is for messages.
	Name string `json:"name"`
	// Dir is where relative paths in it start from.
	Dir  string `json:"dir"`
	Data []byte `json:"data"`
}

// ReadSources reads files, the YAML and JSON files directly in folders, and "-" for stdin.
func ReadSources(fsys afero.Fs, paths []string, stdin io.Reader) ([]Source, error) {
	var sources []Source
	var errs []error
	seen := map[string]bool{}
	for _, path := range paths {
		names, err := expand(fsys, path)
		errs = append(errs, err)
		for _, name := range names {
			if !seen[filepath.Clean(name)] {
				seen[filepath.Clean(name)] = true
				source, err := readSource(fsys, name, stdin)
				sources, errs = append(sources, source), append(errs, err)
			}
		}
	}
	return sources, errors.Join(errs...)
}

func expand(fsys afero.Fs, path string) ([]string, error) {
	if isDir, _ := afero.IsDir(fsys, path); path == "-" || !isDir {
		return []string{path}, nil
	}
	entries, err := afero.ReadDir(fsys, path)
	var names []string
	for _, entry := range entries {
		extension := strings.ToLower(filepath.Ext(entry.Name()))
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
			names = append(names, filepath.Join(path, entry.Name()))
		}
	}
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s: the folder has no .yaml, .yml or .json file", path)
	}
	return names, err
}

func readSource(fsys afero.Fs, name string, stdin io.Reader) (Source, error) {
	source, from := Source{Name: "<stdin>", Dir: filepath.Dir(name)}, stdin
	if name != "-" {
		file, err := fsys.Open(name)
		if err != nil {
			return source, err
		}
		defer file.Close()
		source.Name, from = name, file
	}
	var err error
	if source.Data, err = io.ReadAll(io.LimitReader(from, maxFileSize+1)); len(source.Data) > maxFileSize {
		err = fmt.Errorf("%s: the file is larger than the limit of %d MiB", source.Name, maxFileSize>>20)
	}
	return source, err
}
