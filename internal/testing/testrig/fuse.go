// Package testrig holds the stand-ins and helpers that tests share. The linter keeps it out of the product.
package testrig

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"

	"github.com/spf13/afero"
)

// ErrKilled is what every write returns once a Fuse has blown.
var ErrKilled = errors.New("killed")

// A Fuse stands in for kill -9: once it blows, no write of the run lands. The zero Fuse never blows.
type Fuse struct {
	mutex sync.Mutex
	// left counts down half-writes: one before a write lands, and one before its reply.
	left   int
	blown  bool
	writes int
	kill   func()
}

// Set starts a new run, which is killed at the given half-write. Zero is never.
func (f *Fuse) Set(halfWrites int) { f.SetToKill(halfWrites, func() {}) }

// SetToKill is Set for a real process, which kill ends.
func (f *Fuse) SetToKill(halfWrites int, kill func()) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.left, f.blown, f.writes, f.kill = halfWrites, false, 0, kill
}

// Blown reports whether the run was killed.
func (f *Fuse) Blown() bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.blown
}

// Writes returns how many writes the run has made.
func (f *Fuse) Writes() int {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.writes
}

// Write makes a write, unless the run is killed first.
func (f *Fuse) Write(write func() error) error {
	if !f.survives(1) {
		return ErrKilled
	}
	err := write()
	if !f.survives(0) {
		return ErrKilled
	}
	return err
}

func (f *Fuse) survives(writes int) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.left--
	f.writes += writes
	if f.left == 0 {
		f.blown = true
		f.kill()
	}
	return !f.blown
}

// Transport puts an API server behind the fuse. Once it has blown every request is refused, so that none is retried.
func (f *Fuse) Transport(next http.RoundTripper) http.RoundTripper { return fusedTransport{next, f} }

type fusedTransport struct {
	next http.RoundTripper
	fuse *Fuse
}

func (f fusedTransport) RoundTrip(request *http.Request) (response *http.Response, err error) {
	send := func() error {
		response, err = f.next.RoundTrip(request) //nolint:bodyclose // returned, or closed below
		return nil
	}
	isRead := request.Method == http.MethodGet || request.URL.Query().Has("dryRun")
	if !f.fuse.Blown() && ((isRead && send() == nil) || f.fuse.Write(send) == nil) {
		return response, err
	}
	if response != nil {
		_ = response.Body.Close()
	}
	refusal := httptest.NewRecorder()
	http.Error(refusal, ErrKilled.Error(), http.StatusForbidden)
	return refusal.Result(), nil
}

// Handler puts a server behind the fuse.
func (f *Fuse) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			next.ServeHTTP(w, r)
			return
		}
		if f.Write(func() error { next.ServeHTTP(w, r); return nil }) != nil {
			panic(http.ErrAbortHandler)
		}
	})
}

// FS puts a file system behind the fuse. A file is written when it is renamed into place.
func (f *Fuse) FS(fsys afero.Fs) afero.Fs { return fusedFS{fsys, f} }

type fusedFS struct {
	afero.Fs
	fuse *Fuse
}

func (f fusedFS) Rename(from, to string) error {
	return f.fuse.Write(func() error { return f.Fs.Rename(from, to) })
}

func (f fusedFS) Remove(path string) error {
	return f.fuse.Write(func() error { return f.Fs.Remove(path) })
}

func (f fusedFS) RemoveAll(path string) error {
	return f.fuse.Write(func() error { return f.Fs.RemoveAll(path) })
}

func (f fusedFS) OpenFile(path string, flag int, mode os.FileMode) (afero.File, error) {
	if flag != os.O_RDONLY && f.fuse.Blown() {
		return nil, ErrKilled
	}
	return f.Fs.OpenFile(path, flag, mode)
}
