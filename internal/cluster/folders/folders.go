// Package folders finds and reads the clusters of a tree that has a folder for each.
package folders

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/planner/planner/models"
)

// manifestsFolder holds the rest of a golden case's input, unless its spec lists its manifests itself.
const manifestsFolder = "manifests"

// Found is the result of a search.
type Found struct {
	// Specs are the folders that have a spec, each ahead of those inside it.
	Specs []string
	// Warnings name what may have been meant as a cluster, and is passed over.
	Warnings []string
}

// Find searches the folders under root. It is an error if none has a spec.
func Find(fsys afero.Fs, root string) (Found, error) {
	var found Found
	info, err := fsys.Stat(root)
	if err != nil {
		return found, err
	}
	if !info.IsDir() {
		return found, fmt.Errorf("%s is a file; give the folder that holds the clusters' folders", root)
	}
	err = found.search(fsys, filepath.Clean(root), []fs.FileInfo{info})
	if err != nil || len(found.Specs) > 0 {
		return found, err
	}
	none := fmt.Sprintf("no folder under %s has a %s", root, models.DefaultFile)
	return found, errors.New(strings.Join(append([]string{none}, found.Warnings...), "\n"))
}

func (f *Found) warn(path, reason string) {
	f.Warnings = append(f.Warnings, filepath.ToSlash(path)+" is passed over, since "+reason)
}

// isMisnamed reports whether a file has the name of a spec but for its case or its extension.
func isMisnamed(name string) bool {
	return slices.Contains([]string{models.DefaultFile, "cluster.yml", "cluster.yaml.txt"}, strings.ToLower(name))
}

// search follows links. trail has the folders from the root down to dir.
func (f *Found) search(fsys afero.Fs, dir string, trail []fs.FileInfo) error {
	// The listing has a spec that is a broken link too, so that its folder fails and is not passed over.
	entries, err := afero.ReadDir(fsys, dir)
	if err != nil {
		return err
	}
	hasSpec := slices.ContainsFunc(entries, func(entry fs.FileInfo) bool { return entry.Name() == models.DefaultFile })
	if hasSpec {
		f.Specs = append(f.Specs, dir)
	}

	var errs []error
	for _, entry := range entries {
		if !hasSpec && isMisnamed(entry.Name()) {
			f.warn(filepath.Join(dir, entry.Name()), "a spec must be named "+models.DefaultFile)
		}
		isInput := entry.Name() == models.DefaultFile || (hasSpec && entry.Name() == manifestsFolder)
		if !isInput && !entry.Mode().IsRegular() {
			errs = append(errs, f.enter(fsys, filepath.Join(dir, entry.Name()), trail))
		}
	}
	return errors.Join(errs...)
}

// enter searches a path, if that is a folder which is neither hidden nor on the trail.
func (f *Found) enter(fsys afero.Fs, path string, trail []fs.FileInfo) error {
	if strings.HasPrefix(filepath.Base(path), ".") {
		if hasSpec, _ := afero.Exists(fsys, filepath.Join(path, models.DefaultFile)); hasSpec {
			f.warn(path, "it is hidden")
		}
		return nil
	}
	info, err := fsys.Stat(path)
	isAbove := err == nil && slices.ContainsFunc(trail, func(above fs.FileInfo) bool { return os.SameFile(info, above) })
	if isAbove || errors.Is(err, syscall.ELOOP) {
		f.warn(path, "it is a link that leads in a circle")
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		f.warn(path, "it is a link that leads nowhere")
		return nil
	}
	if err != nil || !info.IsDir() {
		return err
	}
	return f.search(fsys, path, append(trail, info))
}
