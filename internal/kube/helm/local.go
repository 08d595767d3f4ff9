package helm

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/spf13/afero"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"
)

// readLocal reads a chart's folder or archive as Helm does. Helm's own loader can read only the real file system.
func readLocal(fsys afero.Fs, location string) (*chart.Chart, error) {
	info, err := fsys.Stat(location)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return readFolder(fsys, location)
	}
	data, err := afero.ReadFile(fsys, location)
	if err != nil {
		return nil, err
	}
	if err := checkArchive(location, data); err != nil {
		return nil, err
	}
	return loader.LoadArchive(bytes.NewReader(data))
}

// A folderReader collects the files of a chart's folder.
type folderReader struct {
	fs    afero.Fs
	top   string
	rules *ignore.Rules
	files []*archive.BufferedFile
	size  int64
}

func readFolder(fsys afero.Fs, top string) (*chart.Chart, error) {
	ignored, err := afero.ReadFile(fsys, filepath.Join(top, ignore.HelmIgnore))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rules, err := ignore.Parse(bytes.NewReader(ignored))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	rules.AddDefaults()
	r := folderReader{fs: fsys, top: top, rules: rules}
	if err := r.addFolder(""); err != nil {
		return nil, err
	}
	return loader.LoadFiles(r.files)
}

func (r *folderReader) addFolder(name string) error {
	entries, err := afero.ReadDir(r.fs, filepath.Join(r.top, name))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := r.add(path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// add follows links. The file system ends a cycle of them with an error.
func (r *folderReader) add(name string) error {
	location := filepath.Join(r.top, name)
	info, err := r.fs.Stat(location)
	switch {
	case err != nil:
		return err
	case r.rules.Ignore(name, info):
		return nil
	case info.IsDir():
		return r.addFolder(name)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is neither a file nor a folder; list it in %s", location, ignore.HelmIgnore)
	}
	if r.size += info.Size(); r.size > archive.MaxDecompressedChartSize {
		return fmt.Errorf("the chart is larger than Helm's limit of %d MiB", archive.MaxDecompressedChartSize>>20)
	}
	data, err := afero.ReadFile(r.fs, location)
	if err != nil {
		return err
	}
	r.files = append(r.files, &archive.BufferedFile{Name: name, ModTime: info.ModTime(), Data: bytes.TrimPrefix(data, []byte("\uFEFF"))})
	return nil
}
