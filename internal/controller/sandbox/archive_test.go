package sandbox

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/testing/testrig"
)

// archiveOf returns an artifact with these entries. Each file is full of zeros.
func archiveOf(t *testing.T, headers ...tar.Header) io.Reader {
	var out bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	testrig.Must(t, err)
	entries := tar.NewWriter(compressor)
	for _, header := range headers {
		testrig.Must(t, entries.WriteHeader(&header))
		_, err := entries.Write(make([]byte, header.Size))
		testrig.Must(t, err)
	}
	testrig.Must(t, errors.Join(entries.Close(), compressor.Close()))
	return &out
}

func TestAnArchiveAsTarWritesItIsRead(t *testing.T) {
	files, err := FromArchive(archiveOf(t,
		tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "a commit"}},
		tar.Header{Name: "./", Typeflag: tar.TypeDir},
		tar.Header{Name: "./a b/é/file", Size: 3},
		tar.Header{Name: "./a b/", Typeflag: tar.TypeDir},
	))
	testrig.Must(t, err)
	data, err := afero.ReadFile(files.fs, root+"/a b/é/file")
	testrig.Must(t, err)
	testrig.Equal(t, "the file's size", len(data), 3)
	if afero.WriteFile(files.fs, root+"/a b/é/file", nil, 0o600) == nil || files.fs.RemoveAll(root) == nil {
		t.Error("a source can be changed, although resources share it")
	}
}

func TestABadArchiveIsRefused(t *testing.T) {
	many := make([]tar.Header, maxFiles+1)
	for i := range many {
		many[i].Name = fmt.Sprint(i)
	}
	for name, c := range map[string]struct {
		entries []tar.Header
		want    string
	}{
		"a symbolic link":    {[]tar.Header{{Name: "a", Typeflag: tar.TypeSymlink, Linkname: "../b"}}, `"a" is a link`},
		"a hard link":        {[]tar.Header{{Name: "a", Typeflag: tar.TypeLink, Linkname: "b"}}, `"a" is a link`},
		"a pipe":             {[]tar.Header{{Name: "a", Typeflag: tar.TypeFifo}}, "special file"},
		"a path that climbs": {[]tar.Header{{Name: "a/../../b"}}, "does not stay inside"},
		"an absolute path":   {[]tar.Header{{Name: "/a"}}, "does not stay inside"},
		"a backslash":        {[]tar.Header{{Name: `..\a`}}, "does not stay inside"},
		"a deep path":        {[]tar.Header{{Name: strings.Repeat("a/", maxDepth+1) + "a"}}, "too long"},
		"a file twice":       {[]tar.Header{{Name: "a"}, {Name: "./a"}}, "twice"},
		"a file in a file":   {[]tar.Header{{Name: "a"}, {Name: "a/b"}}, "both as a file and as a folder"},
		"too many bytes":     {[]tar.Header{{Name: "a", Size: 1}, {Name: "b", Size: maxSize}}, "128 MiB"},
		"too many files":     {many, "50000 files"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := FromArchive(archiveOf(t, c.entries...))
			testrig.Fails(t, err, c.want)
		})
	}
}

func TestAnArchiveThatIsCutShortOrDamagedIsRefused(t *testing.T) {
	whole := testrig.Gzip(t, testrig.Tarball(t, map[string]string{"a": "one", "b": "two"}))
	for size := range whole {
		if _, err := FromArchive(bytes.NewReader(whole[:size])); err == nil {
			t.Fatalf("the first %d of %d bytes passed for a source", size, len(whole))
		}
	}
	whole[len(whole)-8]++
	_, err := FromArchive(bytes.NewReader(whole))
	testrig.Fails(t, err, "checksum")
}

// FuzzArchive checks that a source that is taken has each file of its archive, under the root, and nothing else.
func FuzzArchive(f *testing.F) {
	f.Add(testrig.Tarball(f, map[string]string{"cluster.yaml": "kind: Cluster", "./a/b/c": "one", "a/d": ""}))
	f.Add(testrig.Tarball(f, map[string]string{strings.Repeat("é", 80) + "/../a": "a name that needs a header of its own"}))
	f.Fuzz(func(t *testing.T, tarball []byte) {
		tarball = slices.Clone(tarball)
		mendChecksums(tarball)
		files, err := FromArchive(bytes.NewReader(testrig.Gzip(t, tarball)))
		if err != nil {
			return
		}
		want, got := map[string]string{}, map[string]string{}
		entries := tar.NewReader(bytes.NewReader(tarball))
		for header, err := entries.Next(); err == nil; header, err = entries.Next() {
			if header.Typeflag != tar.TypeDir && header.Typeflag != tar.TypeXGlobalHeader {
				data, err := io.ReadAll(entries)
				testrig.Must(t, err)
				want[path.Join(root, header.Name)] = string(data)
			}
		}
		testrig.Must(t, afero.Walk(files.fs, root, func(name string, info fs.FileInfo, err error) error {
			if err != nil || info.IsDir() {
				return err
			}
			data, err := afero.ReadFile(files.fs, name)
			got[filepath.ToSlash(name)] = string(data)
			return err
		}))
		testrig.Equal(t, "the files", got, want)
	})
}

// mendChecksums lets a changed header be read, where tar would refuse nearly every one.
func mendChecksums(tarball []byte) {
	for block := range slices.Chunk(tarball, 512) {
		if len(block) < 512 || !bytes.HasPrefix(block[257:], []byte("ustar")) {
			continue
		}
		copy(block[148:], "        ")
		sum := 0
		for _, b := range block {
			sum += int(b)
		}
		copy(block[148:], fmt.Sprintf("%06o\x00", sum))
	}
}
