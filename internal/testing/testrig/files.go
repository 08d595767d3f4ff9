package testrig

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

// Root returns a path under the project's root.
func Root(elements ...string) string {
	return filepath.Join(append([]string{root}, elements...)...)
}

// root is found before any test changes its folder.
var root = func() string {
	for dir, _ := os.Getwd(); ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil || dir == filepath.Dir(dir) {
			return dir
		}
	}
}()

// Tool returns a path that `make test` provides, and fails the test if it is missing.
func Tool(t testing.TB, path string) string {
	t.Helper()
	if _, err := os.Stat(Root(path)); err != nil {
		t.Fatalf("%v; `make test` installs it", err)
	}
	return Root(path)
}

// Corpus returns a path in the public input files beside the project, and skips the test where they are absent.
func Corpus(t testing.TB, path string) string {
	t.Helper()
	path = Root("..", "shared", "corpus", path)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the corpus is not part of the project, and is not beside it: %v", err)
	}
	return path
}

// WriteFiles makes executable files under a folder, by path, and returns the folder.
func WriteFiles(t testing.TB, dir string, contents map[string]string) string {
	t.Helper()
	for name, content := range contents {
		Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
	}
	return dir
}

// Gzip returns data compressed.
func Gzip(t testing.TB, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	_, err := compressor.Write(data)
	Must(t, errors.Join(err, compressor.Close()))
	return out.Bytes()
}

// Tarball returns an archive of executable files, by path.
func Tarball(t testing.TB, contents map[string]string) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		Must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(contents[name]))}))
		_, err := archive.Write([]byte(contents[name]))
		Must(t, err)
	}
	Must(t, archive.Close())
	return out.Bytes()
}

// ImageTarball returns what `docker save` writes for an image with no files.
func ImageTarball(t testing.TB, reference string) []byte {
	t.Helper()
	return Tarball(t, ImageFiles(reference, Tarball(t, nil)))
}

// ImageFiles returns the files of what `docker save` writes for an image of one layer, which is for this host.
func ImageFiles(reference string, layer []byte) map[string]string {
	const config = `{"os": "linux", "architecture": %q, "config": {"Env": ["PATH=/bin"]},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`
	return map[string]string{
		"manifest.json": `[{"Config": "config.json", "RepoTags": ["` + reference + `"], "Layers": ["layer.tar"]}]`,
		"config.json":   fmt.Sprintf(config, runtime.GOARCH, sha256.Sum256(layer)),
		"layer.tar":     string(layer),
	}
}
