package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"time"

	"github.com/gofrs/flock"

	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/lease"
)

const (
	lockKey                     = "lock"
	probeKey                    = "lock-probe"
	holderRecord Record[holder] = "lock-holder"
	// A holder names itself just after it takes the lock, so another process looks a few times before giving up.
	lockAttempts = 5
	lockPause    = 50 * time.Millisecond
)

// ErrLocked marks a store that another process is writing to.
var ErrLocked = errors.New("locked")

type holder struct {
	Operation string    `json:"operation"`
	User      string    `json:"user"`
	Host      string    `json:"host"`
	PID       int       `json:"pid"`
	Since     time.Time `json:"since"`
}

func (h holder) String() string {
	return fmt.Sprintf("`planner %s`, run by %s on %s (pid %d) since %s", h.Operation, h.User, h.Host, h.PID, h.Since.Format(time.RFC3339))
}

// DescribeHolder names this process as a lock does.
func DescribeHolder(operation string) string { return thisProcess(operation).String() }

// A fileLock is the lock on a folder. The kernel frees it when its process dies.
type fileLock struct {
	folder
	store *Store
	file  *flock.Flock
}

func (folder) Lease() lease.Medium { return nil }

// Lock needs the folder to be on the real file system.
func (f folder) Lock(ctx context.Context, operation string, _ func(string)) (Lock, error) {
	s := &Store{backend: f}
	lock := &fileLock{folder: f, store: s, file: flock.New(s.Locate(lockKey))}
	for range lockAttempts {
		taken, err := lock.try()
		if err != nil {
			return nil, fmt.Errorf("locking %s: %w", s, err)
		}
		if taken {
			if err := errors.Join(s.Tidy(), holderRecord.Write(ctx, s, thisProcess(operation))); err != nil {
				return nil, errors.Join(err, lock.Release(ctx))
			}
			return lock, nil
		}
		time.Sleep(lockPause)
	}
	h, found, err := holderRecord.Read(ctx, s)
	if err != nil || !found {
		return nil, errors.Join(fmt.Errorf("%s is %w by another process", s, ErrLocked), err)
	}
	return nil, fmt.Errorf("%s is %w by %s; the lock frees itself when that process ends", s, ErrLocked, h)
}

func (l *fileLock) try() (bool, error) {
	if err := l.fs.MkdirAll(l.dir, 0o700); err != nil {
		return false, err
	}
	taken, err := l.file.TryLock()
	// The last holder removes the file and its folder as it leaves, which can happen between any two of these calls.
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if taken && l.Held() != nil {
		return false, l.file.Unlock()
	}
	return taken, err
}

// Held returns an error if the lock's file has been removed or replaced, which lets another writer in.
func (l *fileLock) Held() error {
	if err := l.checkFile(); err != nil {
		return fmt.Errorf("the lock on %s was lost: %w", l.store, err)
	}
	return nil
}

func (l *fileLock) checkFile() error {
	locked, err := l.file.Stat()
	if err != nil {
		return err
	}
	present, err := l.fs.Stat(l.file.Path())
	if err != nil {
		return err
	}
	if !os.SameFile(locked, present) {
		return errors.New("its file was replaced")
	}
	return nil
}

// Release frees the lock, and leaves no trace of a store that holds nothing.
func (l *fileLock) Release(ctx context.Context) error {
	var err error
	if l.Held() == nil {
		err = errors.Join(holderRecord.Delete(ctx, l.store), l.store.Tidy())
		// Both may fail harmlessly: Windows keeps an open file, and the folder is seldom empty.
		_ = files.Remove(l.fs, l.file.Path())
		_ = files.Remove(l.fs, l.dir)
	}
	return errors.Join(err, l.file.Unlock())
}

func thisProcess(operation string) holder {
	h := holder{Operation: operation, User: os.Getenv("SUDO_USER"), PID: os.Getpid(), Since: time.Now().Truncate(time.Second)}
	if current, err := user.Current(); err == nil && h.User == "" {
		h.User = current.Username
	}
	h.Host, _ = os.Hostname()
	return h
}
