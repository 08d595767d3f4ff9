package kustomize

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/afero"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// maxLinks is Linux's limit on the links in one path.
const maxLinks = 40

// RealPath follows the links in an absolute path. It leaves what cannot be followed, for whoever opens the path to report.
func RealPath(fsys afero.Fs, path string) string {
	links, hasLinks := fsys.(afero.LinkReader)
	if !hasLinks {
		return filepath.Clean(path)
	}
	followed := 0
	var follow func(path string) string
	follow = func(path string) string {
		if filepath.Dir(path) == path {
			return path
		}
		dir := follow(filepath.Dir(path))
		path = filepath.Join(dir, filepath.Base(path))
		target, err := links.ReadlinkIfPossible(path)
		if err != nil || followed == maxLinks {
			return path
		}
		followed++
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		return follow(filepath.Clean(target))
	}
	return follow(filepath.Clean(path))
}

// IsWithin reports whether a path is a folder or lies in it. Both are absolute.
func IsWithin(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// A treeFS gives the library the files that Open has read. A build calls only these two methods, and the others see no file.
type treeFS struct {
	filesys.FileSystem
	tree *Tree
}

// CleanedAbs splits a path into a folder and a file's name, which is empty for a folder.
func (f treeFS) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	path = RealPath(f.tree.files.FS, path)
	if f.tree.kustomizations[path] != nil {
		return filesys.ConfirmedDir(path), "", nil
	}
	_, err := f.ReadFile(path)
	return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), err
}

// ReadFile takes a path from CleanedAbs.
func (f treeFS) ReadFile(path string) ([]byte, error) {
	data, isRead := f.tree.contents[path]
	if !isRead {
		return nil, fmt.Errorf("%s is no part of the kustomization", f.tree.files.Name(path))
	}
	return data, nil
}
