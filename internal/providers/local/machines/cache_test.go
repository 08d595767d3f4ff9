//go:build linux

package machines

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/testing/testrig"
)

// A cacheUser takes files from a shelf of two entries, and notes which had to be made.
type cacheUser struct {
	t     *testing.T
	dir   string
	shelf shelf
	taken int
	made  []string
}

func newCacheUser(t *testing.T) *cacheUser {
	dir := t.TempDir()
	host := Open(afero.NewOsFs(), filepath.Join(dir, "demo"))
	return &cacheUser{t: t, dir: dir, shelf: host.shelf(shelf{dir: "test", keep: 2})}
}

// take returns the path of a new link to an entry, whose content is its key.
func (u *cacheUser) take(key string) string {
	u.taken++
	target := filepath.Join(u.dir, strconv.Itoa(u.taken))
	testrig.Must(u.t, u.shelf.link(u.t.Context(), key, target, func(path string) error {
		u.made = append(u.made, key)
		return os.WriteFile(path, []byte(key), 0o600)
	}))
	u.expect(target, key)
	return target
}

func (u *cacheUser) expect(path, want string) {
	data, err := os.ReadFile(path)
	testrig.Must(u.t, err)
	testrig.Equal(u.t, path, string(data), want)
}

func TestTheCacheKeepsWhatWasUsedLast(t *testing.T) {
	u := newCacheUser(t)
	u.take("a")
	evicted := u.take("b")
	for _, key := range []string{"a", "c", "a", "b"} {
		u.take(key)
	}
	testrig.Equal(t, "what was made", u.made, []string{"a", "b", "c", "b"})

	testrig.Must(t, os.RemoveAll(filepath.Join(u.dir, cacheDir)))
	u.expect(evicted, "b")
	u.take("b")
}

func TestTheCacheGivesNothingThatWasChangedOrLeftHalfMade(t *testing.T) {
	u := newCacheUser(t)
	testrig.Must(t, os.WriteFile(u.take("a"), []byte("written through a link"), 0o600))
	u.take("a")

	failure := errors.New("the disk is full")
	err := u.shelf.link(t.Context(), "b", filepath.Join(u.dir, "never"), func(path string) error {
		return errors.Join(os.WriteFile(path, []byte("half"), 0o600), failure)
	})
	testrig.Equal(t, "the failure is reported", errors.Is(err, failure), true)
	// This is what a kill in the middle of a fill leaves.
	testrig.Must(t, os.MkdirAll(filepath.Join(u.shelf.dir, partialName, contentName), 0o700))
	u.take("b")
	testrig.Equal(t, "what was made", u.made, []string{"a", "a", "b"})
}
