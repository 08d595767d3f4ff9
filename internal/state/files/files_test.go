package files_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/state/files"
)

// abcHash is the SHA-256 of "abc", from FIPS 180-2.
const abcHash = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestACopyLeavesTheOldContentsOrTheNew(t *testing.T) {
	errBroken := errors.New("the connection broke")
	for name, c := range map[string]struct {
		from     io.Reader
		wantErr  error
		contents string
	}{
		"whole":          {strings.NewReader("abc"), nil, "abc"},
		"cut short":      {io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(errBroken)), errBroken, "old"},
		"the right hash": {files.Verifying(strings.NewReader("abc"), abcHash), nil, "abc"},
		"the wrong hash": {files.Verifying(strings.NewReader("abd"), abcHash), files.ErrWrongHash, "old"},
		"empty":          {files.Verifying(strings.NewReader(""), abcHash), files.ErrWrongHash, "old"},
	} {
		t.Run(name, func(t *testing.T) {
			disk := afero.NewMemMapFs()
			must(t, files.Write(disk, "/folder/file", []byte("old"), 0o600))
			if err := files.Copy(disk, "/folder/file", c.from, 0o600); !errors.Is(err, c.wantErr) {
				t.Errorf("got the error %v, want %v", err, c.wantErr)
			}
			contents, err := afero.ReadFile(disk, "/folder/file")
			must(t, err)
			if string(contents) != c.contents {
				t.Errorf("the file holds %q, want %q", contents, c.contents)
			}
			entries, err := afero.ReadDir(disk, "/folder")
			must(t, err)
			if len(entries) != 1 || entries[0].Mode().Perm() != 0o600 {
				t.Errorf("the folder holds %d files, the first with mode %v; want one private file", len(entries), entries[0].Mode())
			}
		})
	}
}

func TestOnlyPlannersOwnLeftoversArePartial(t *testing.T) {
	for path, want := range map[string]bool{
		"store/.pins.json.123456.partial": true,
		"store/pins.json":                 false,
		"store/notes.partial":             false,
		"store/.notes.partial":            false,
		"store/notes.1.partial":           false,
		".a.1.partial/file":               false,
	} {
		if got := files.IsPartial(path); got != want {
			t.Errorf("IsPartial(%q) = %t", path, got)
		}
	}
}

func TestOutputGoesThroughALink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making a link needs a privilege")
	}
	for _, targetExists := range []bool{true, false} {
		dir := t.TempDir()
		link, target := filepath.Join(dir, "link"), filepath.Join(dir, "target")
		must(t, os.Symlink(target, link))
		if targetExists {
			must(t, os.WriteFile(target, []byte("old"), 0o644))
		}
		must(t, files.WriteOutput(afero.NewOsFs(), link, []byte("abc"), 0o600))
		hash, err := files.HashFile(afero.NewOsFs(), target)
		must(t, err)
		info, err := os.Stat(target)
		must(t, err)
		if hash != abcHash || info.Mode().Perm() != 0o600 {
			t.Errorf("the target (which existed: %t) has the hash %s and the mode %v", targetExists, hash, info.Mode())
		}
	}
}

func TestAPinnedFileIsReadWholeOnlyIfItHasItsHash(t *testing.T) {
	for contents, want := range map[string]string{"abc": "abc", "abd": "ab", "ab": "a", "": ""} {
		fsys := afero.NewMemMapFs()
		must(t, afero.WriteFile(fsys, "asset", []byte(contents), 0o600))
		pinned, err := files.OpenPinned(fsys, "asset", abcHash)
		must(t, err)
		for range 2 { // A request that is retried reads it again.
			got, err := io.ReadAll(iotest.OneByteReader(pinned))
			if string(got) != want || errors.Is(err, files.ErrWrongHash) != (contents != "abc") {
				t.Errorf("%q: got %q, %v", contents, got, err)
			}
			_, err = pinned.Seek(0, io.SeekStart)
			must(t, err)
		}
		must(t, pinned.Close())
	}
}
