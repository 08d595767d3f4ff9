// Package golden compares plans with the files that are kept beside their specs.
package golden

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/models"
)

// manifestsFolder holds the rest of a case's input, unless its spec lists its manifests itself.
const manifestsFolder = "manifests"

// FindCases returns the folders under root that have a spec. It is an error if there is none.
func FindCases(fsys afero.Fs, root string) ([]string, error) {
	cases, err := findCases(fsys, filepath.Clean(root), nil)
	if err == nil && len(cases) == 0 {
		err = fmt.Errorf("no folder under %s has a %s", root, models.DefaultFile)
	}
	return cases, err
}

// findCases follows links, but not back into one of the folders above.
func findCases(fsys afero.Fs, dir string, above []fs.FileInfo) ([]string, error) {
	info, err := fsys.Stat(dir)
	if err != nil || slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return nil, err
	}
	// The listing has a spec that is a broken link too, so that its case fails and is not passed over.
	entries, err := afero.ReadDir(fsys, dir)
	if err != nil {
		return nil, err
	}
	var cases []string
	isCase := slices.ContainsFunc(entries, func(entry fs.FileInfo) bool { return entry.Name() == models.DefaultFile })
	if isCase {
		cases = append(cases, dir)
	}

	var errs []error
	for _, entry := range entries {
		child := filepath.Join(dir, entry.Name())
		isDir, _ := afero.IsDir(fsys, child)
		if !isDir || strings.HasPrefix(entry.Name(), ".") || (isCase && entry.Name() == manifestsFolder) {
			continue
		}
		more, err := findCases(fsys, child, append(above, info))
		cases = append(cases, more...)
		errs = append(errs, err)
	}
	return cases, errors.Join(errs...)
}

// readCase names each source relative to the case, so that no golden file depends on the working folder.
func readCase(dir string, options cluster.Options) ([]models.Source, error) {
	spec, folder := filepath.Join(dir, models.DefaultFile), filepath.Join(dir, manifestsFolder)
	sources, err := models.ReadSources(options.FS, []string{spec}, nil)
	if exists, _ := afero.DirExists(options.FS, folder); exists && !options.Loader("").ListsManifests(sources) {
		sources, err = models.ReadSources(options.FS, []string{spec, folder}, nil)
	}
	for i, source := range sources {
		if name, err := filepath.Rel(dir, source.Name); err == nil {
			sources[i].Name = filepath.ToSlash(name)
		}
	}
	return sources, err
}
