package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
)

const numbers store.Table[int] = "numbers"

func onDisk(t *testing.T) *store.Store {
	return store.Open(afero.NewOsFs(), filepath.Join(t.TempDir(), "store"))
}

func TestARecordThatCannotBeReadIsNeverAbsent(t *testing.T) {
	for contents, want := range map[string]string{
		``:                                  "corrupt",
		`{"formatVersion": 1, "da`:          "corrupt",
		`{"formatVersion": 1}`:              "lacks formatVersion or data",
		`{"data": 1}`:                       "lacks formatVersion or data",
		`{"formatVersion": 1, "data": "x"}`: "corrupt",
		`{"formatVersion": 2, "data": 1}`:   "use a newer one",
	} {
		s := onDisk(t)
		testrig.Must(t, s.Put(t.Context(), "numbers/a.json", []byte(contents)))
		_, err := numbers.ReadAll(t.Context(), s)
		testrig.Fails(t, err, s.Locate("numbers/a.json"), want)
	}
}

func TestRecordsArePrivateAndListedThroughALink(t *testing.T) {
	s := onDisk(t)
	testrig.Must(t, numbers.Row("a/b").Write(t.Context(), s, 7))
	testrig.Must(t, s.Put(t.Context(), "numbers/.c.json.1.partial", nil))
	info, err := os.Stat(s.Locate("numbers/a/b.json"))
	testrig.Must(t, err)
	if runtime.GOOS != "windows" {
		testrig.Equal(t, "the mode", info.Mode(), 0o600)
	}
	testrig.Must(t, os.Rename(s.Locate("numbers"), s.Locate("elsewhere")))
	testrig.Must(t, os.Symlink("elsewhere", s.Locate("numbers")))
	rows, err := numbers.ReadAll(t.Context(), s)
	testrig.Must(t, err)
	testrig.Equal(t, "the rows", rows, map[string]int{"a/b": 7})
}

func TestTheLockNamesItsHolderAndLeavesNoTrace(t *testing.T) {
	s := onDisk(t)
	lock, err := s.Lock(t.Context(), "apply", nil)
	testrig.Must(t, err)
	_, err = s.Lock(t.Context(), "destroy", nil)
	testrig.Fails(t, err, "locked by `planner apply`", fmt.Sprintf("(pid %d)", os.Getpid()))
	testrig.Must(t, lock.Release(t.Context()))
	if _, err := os.Stat(s.String()); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("the folder is still there: %v", err)
	}
}

func TestOtherPeoplesFilesAreNeverTidied(t *testing.T) {
	s := onDisk(t)
	testrig.Must(t, s.Put(t.Context(), "notes.partial", nil))
	testrig.Must(t, os.MkdirAll(s.Locate(".git/refs"), 0o700))
	testrig.Fails(t, s.CheckFolder(t.Context()), "cannot be the cluster's store", "notes.partial")
	_, err := s.EnsureID(t.Context())
	testrig.Must(t, errors.Join(err, s.CheckFolder(t.Context()), s.Tidy()))
	for _, key := range []string{"notes.partial", ".git/refs"} {
		_, err := os.Stat(s.Locate(key))
		testrig.Must(t, err)
	}
}

func TestALockWhoseFileIsRemovedIsLost(t *testing.T) {
	s := onDisk(t)
	first, err := s.Lock(t.Context(), "apply", nil)
	testrig.Must(t, err)
	testrig.Must(t, os.Remove(s.Locate("lock")))
	second, err := s.Lock(t.Context(), "apply", nil)
	testrig.Must(t, err)
	testrig.Fails(t, first.Held(), "was lost")
	testrig.Must(t, first.Release(t.Context()))
	testrig.Must(t, second.Held())
}

func TestRivalsNeverHoldTheLockTogether(t *testing.T) {
	s := onDisk(t)
	var holders, turns atomic.Int32
	var rivals sync.WaitGroup
	for range 8 {
		rivals.Go(func() {
			for range 10 {
				lock, err := s.Lock(t.Context(), "apply", nil)
				if err != nil {
					if !errors.Is(err, store.ErrLocked) {
						t.Error(err)
					}
					continue
				}
				turns.Add(1)
				if holders.Add(1) != 1 || lock.Held() != nil {
					t.Error("two holders")
				}
				runtime.Gosched()
				holders.Add(-1)
				if err := lock.Release(t.Context()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	rivals.Wait()
	if turns.Load() == 0 {
		t.Error("nobody got the lock")
	}
}

func TestACopyThatIsCutShortIsNoStoreUntilItIsFinished(t *testing.T) {
	source := onDisk(t)
	_, err := source.EnsureID(t.Context())
	testrig.Must(t, err)
	testrig.Must(t, numbers.Row("a").Write(t.Context(), source, 1))
	testrig.Must(t, store.Record[int]("z").Write(t.Context(), source, 2))
	var fuse testrig.Fuse
	target := store.Open(fuse.FS(afero.NewMemMapFs()), "/copy")
	fuse.Set(4)
	_, err = source.CopyTo(t.Context(), target)
	testrig.Fails(t, err, "killed")
	testrig.Fails(t, target.CheckFolder(t.Context()), "has no store.json")

	fuse.Set(0)
	copied, err := source.CopyTo(t.Context(), target)
	testrig.Must(t, errors.Join(err, target.CheckFolder(t.Context()), numbers.Row("a").Write(t.Context(), target, 3)))
	testrig.Equal(t, "the files", copied, 3)
	_, err = source.CopyTo(t.Context(), target)
	testrig.Fails(t, err, "a.json is not as this store has it")
	testrig.Fails(t, source.CheckCopy(t.Context(), store.Open(afero.NewOsFs(), source.Locate("numbers"))), "overlaps the store itself")
}
