// Package machines is the local provider's cloud: a network, a load balancer
// and machines, made of Linux namespaces on this host.
//
// Everything is recorded before it is made, and forgotten only after it is
// gone, so whatever a crash leaves can be found again.
package machines

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/store"
)

// ErrUnsupported is what everything that needs Linux returns elsewhere.
var ErrUnsupported = errors.New("the local provider runs machines as Linux namespaces, and this is " + runtime.GOOS +
	"; `planner plan --offline` works here")

// Dir returns the folder under which the provider keeps its clusters.
func Dir(env environment.Variables) string {
	return cmp.Or(env.Get("PLANNER_LOCAL_DIR"), "/var/lib/planner/local")
}

// A Host holds one cluster's resources on this machine.
type Host struct {
	// Records describe the resources.
	Records *store.Store
	fs      afero.Fs
	dir     string
	slots   sync.Mutex
}

// Open returns the host side of a cluster, which need not exist. fsys must lead to the real file system.
func Open(fsys afero.Fs, dir string) *Host {
	return &Host{Records: store.Open(fsys, filepath.Join(dir, "records")), fs: fsys, dir: dir}
}

func (h *Host) path(elements ...string) string {
	return filepath.Join(append([]string{h.dir}, elements...)...)
}

// Tidy removes the cluster's folder if nothing is left in it.
func (h *Host) Tidy() {
	for _, dir := range []string{h.path("machines"), h.path("images"), h.path("logs"), h.dir} {
		_ = files.Remove(h.fs, dir) // fails for a folder in use
	}
}

// CheckPrivileges returns why this process cannot make or enter machines.
func CheckPrivileges() error {
	if runtime.GOOS != "linux" {
		return ErrUnsupported
	}
	if os.Geteuid() != 0 {
		return errors.New("the local provider needs root to make namespaces; run this with sudo")
	}
	return nil
}

// Cluster returns the cluster's name, which is that of its folder.
func (h *Host) Cluster() string { return filepath.Base(h.dir) }
