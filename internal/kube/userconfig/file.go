package userconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/afero"
	yamlstream "go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"
	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/planner/planner/internal/state/files"
)

const (
	// lockLimit is far longer than any program holds a kubeconfig's lock.
	lockLimit = 2 * time.Second
	lockPause = 20 * time.Millisecond
)

// A file is one kubeconfig. One that does not exist has no info, and an empty config.
type file struct {
	path   string
	info   fs.FileInfo
	data   []byte
	config *clientapi.Config
}

// readAll returns a file only once, even if links give it several of the paths.
func (f Files) readAll() ([]file, error) {
	var all []file
	for _, path := range f.paths {
		found, err := f.read(path)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(all, func(earlier file) bool { return os.SameFile(earlier.info, found.info) }) {
			all = append(all, found)
		}
	}
	return all, nil
}

func (f Files) read(path string) (file, error) {
	found := file{path: path, config: clientapi.NewConfig()}
	info, err := f.fs.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	}
	if err != nil {
		return found, err
	}
	found.info = info
	if !info.Mode().IsRegular() { // Reading a pipe might never end. Like /dev/null, it can be listed but not changed.
		return found, nil
	}
	if found.data, err = afero.ReadFile(f.fs, path); err != nil {
		return found, err
	}
	if found.config, err = clientcmd.Load(found.data); err != nil {
		return found, fmt.Errorf("%s is not a valid kubeconfig, and was left as it is: %w", path, err)
	}
	return found, nil
}

// changeAll rewrites the files that a change alters. It writes none unless the change, and the rewriting, suit them all.
func (f Files) changeAll(all []file, change func(file) error) error {
	var altered []string
	for _, found := range all {
		differs, err := f.try(found, change)
		if err != nil {
			return err
		}
		if differs {
			altered = append(altered, found.path)
		}
	}
	for _, path := range altered {
		if err := f.ownerOf(path).do(func() error { return f.rewrite(path, change) }); err != nil {
			return err
		}
	}
	return nil
}

// try makes a change to a file's config, and checks that the file can take it.
func (f Files) try(found file, change func(file) error) (differs bool, _ error) {
	before := found.config.DeepCopy()
	if err := change(found); err != nil {
		return false, err
	}
	if reflect.DeepEqual(before, found.config) {
		return false, nil
	}
	if err := checkNothingIsLost(found.data); err != nil {
		return false, fmt.Errorf("%s was left as it is, since rewriting it would lose some of it: %w", found.path, err)
	}
	if found.info == nil {
		return true, nil
	}
	return true, f.checkWritable(found)
}

// checkWritable asks for the file itself, since a rename would replace one that is protected, if its folder is not.
func (f Files) checkWritable(found file) error {
	if !found.info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; set KUBECONFIG to one", found.path)
	}
	opened, err := f.fs.OpenFile(found.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return opened.Close()
}

// checkNothingIsLost refuses what kubectl's reader passes over: an unknown field, a repeated key or a second document.
func checkNothingIsLost(data []byte) error {
	if err := yaml.UnmarshalStrict(data, new(clientv1.Config)); err != nil {
		return err
	}
	decoder := yamlstream.NewDecoder(bytes.NewReader(data))
	for read := 0; ; read++ {
		var document yamlstream.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if read > 0 && len(document.Content) > 0 && document.Content[0].ShortTag() != "!!null" {
			return fmt.Errorf("a second document begins on line %d", document.Line)
		}
	}
}

// rewrite reads the file again under its lock, since another program may have changed it meanwhile.
func (f Files) rewrite(path string, change func(file) error) (err error) {
	if err := f.fs.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := path + ".lock"
	if err := f.takeLock(lock); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, files.Remove(f.fs, lock)) }()
	found, err := f.read(path)
	if err != nil {
		return err
	}
	if differs, err := f.try(found, change); err != nil || !differs {
		return err
	}
	data, err := clientcmd.Write(*found.config)
	if err != nil {
		return err
	}
	return files.WriteOutput(f.fs, path, data, 0o600)
}

// takeLock makes the file that kubectl makes while it writes.
func (f Files) takeLock(lock string) error {
	for deadline := time.Now().Add(lockLimit); time.Now().Before(deadline); time.Sleep(lockPause) {
		made, err := f.fs.OpenFile(lock, os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			return made.Close()
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return fmt.Errorf("%s says that another program is writing the kubeconfig; if none is, remove that file", lock)
}
