package folders

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

// ReadSpec returns what `planner plan` reads in a folder.
func ReadSpec(fsys afero.Fs, dir string) ([]models.Source, error) {
	return readIn(fsys, dir, filepath.Join(dir, models.DefaultFile))
}

// Read returns the input of a golden case: its spec, and its manifests folder unless the spec lists its manifests itself.
func Read(dir string, options cluster.Options) ([]models.Source, error) {
	sources, err := ReadSpec(options.FS, dir)
	folder := filepath.Join(dir, manifestsFolder)
	if exists, _ := afero.DirExists(options.FS, folder); exists && !options.Loader("").ListsManifests(sources) {
		return readIn(options.FS, dir, filepath.Join(dir, models.DefaultFile), folder)
	}
	return sources, err
}

// readIn names each source relative to a folder, so that no plan depends on the working folder.
func readIn(fsys afero.Fs, dir string, paths ...string) ([]models.Source, error) {
	sources, err := models.ReadSources(fsys, paths, nil)
	for i, source := range sources {
		if name, err := filepath.Rel(dir, source.Name); err == nil {
			sources[i].Name = filepath.ToSlash(name)
		}
	}
	return sources, err
}

// CheckUnread looks for objects beside a folder's spec that are no part of its input, and that someone may apply with -f.
// A file draws a warning. A manifests folder is an error, since `planner test` reads that.
func CheckUnread(fsys afero.Fs, dir string, spec *models.Cluster) (warnings []string, _ error) {
	hasManifests, _ := afero.DirExists(fsys, filepath.Join(dir, manifestsFolder))
	if hasManifests && len(spec.Spec.Manifests) == 0 {
		return nil, errors.New("the folder manifests beside the spec is no part of its input; add `manifests: [manifests]` to the spec")
	}
	entries, _ := afero.ReadDir(fsys, dir) // The spec has been read from it.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Name() == models.DefaultFile || entry.Name() == models.GoldenJSON || !models.IsInputFile(entry) || spec.HasRead(path) {
			continue
		}
		data, _ := afero.ReadFile(fsys, path) // A file that cannot be read is not known to have objects.
		documents, _ := decode.Split(entry.Name(), data)
		isObject := func(d *decode.Document) bool { return d.Text("kind") != "" && d.Text("kind") != "Config" }
		if slices.ContainsFunc(documents, isObject) {
			warnings = append(warnings, entry.Name()+" is no part of the input; name it in spec.manifests")
		}
	}
	return warnings, nil
}
