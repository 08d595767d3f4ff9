package models

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/kube/kustomize"
	"github.com/planner/planner/internal/text/decode"
)

const (
	blankFile    = "%s is blank, as when the command that wrote it has failed; if that is meant, put a comment in it"
	unreadFolder = "the subfolder %s was not read, so %s is no part of the input; spec.manifests reads subfolders, and -f does not"
)

// unreadBelow returns one file of each subfolder that has input which no path has read, relative to the folder.
func (r *reader) unreadBelow(dir string) []string {
	unread := r.findUnread(dir, nil)
	for i, path := range unread {
		unread[i], _ = filepath.Rel(dir, path) // It was joined to that folder.
	}
	return unread
}

// findUnread looks no deeper than the first such file. It follows links, but not back into one of the folders above.
func (r *reader) findUnread(dir string, above []fs.FileInfo) (unread []string) {
	info, err := r.fs.Stat(dir)
	if err != nil || !info.IsDir() || slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return nil
	}
	entries, err := afero.ReadDir(r.fs, dir)
	if err != nil {
		return []string{filepath.Join(dir, "*")}
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		_, read := r.indexes[decode.Absolute(path)]
		if IsInputFile(entry) && !read {
			return []string{path}
		}
	}
	for _, entry := range entries {
		if !entry.Mode().IsRegular() && !isHidden(entry) {
			unread = append(unread, r.findUnread(filepath.Join(dir, entry.Name()), append(above, info))...)
		}
	}
	return unread
}

// Unread returns a warning for each place in the input's folders where objects may have been lost: a subfolder, or a blank file.
func (c *Cluster) Unread(sources []Source) (warnings []string) {
	for _, source := range sources {
		if len(bytes.TrimSpace(source.Data)) == 0 {
			warnings = append(warnings, fmt.Sprintf(blankFile, source.Name))
		}
		for _, below := range source.Below {
			if c.namesFolderOf(filepath.Join(source.Dir, below)) {
				continue
			}
			file := filepath.Join(filepath.Dir(source.Name), below)
			warnings = append(warnings, fmt.Sprintf(unreadFolder, filepath.ToSlash(filepath.Dir(file)), filepath.ToSlash(file)))
		}
	}
	return warnings
}

// HasRead reports whether loading has read a file because the spec names it.
func (c *Cluster) HasRead(file string) bool { return c.named.seen.Has(decode.Absolute(file)) }

// namesFolderOf reports whether the spec has another use for a file: it names it, or a chart, store or assets that hold it.
func (c *Cluster) namesFolderOf(file string) bool {
	if c.HasRead(file) {
		return true
	}
	return slices.ContainsFunc(c.foldersInUse(), func(folder string) bool {
		return kustomize.IsWithin(decode.Absolute(folder), decode.Absolute(file))
	})
}

// foldersInUse returns the paths of the local charts, the store and the assets.
func (c *Cluster) foldersInUse() (folders []string) {
	named := []string{c.Spec.Store, c.Spec.Assets.Folder}
	for _, addon := range c.Spec.Addons {
		if addon.IsLocal() {
			named = append(named, addon.Chart)
		}
	}
	for _, folder := range named {
		if folder != "" {
			folders = append(folders, c.Path(folder))
		}
	}
	return folders
}
