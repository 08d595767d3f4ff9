package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/afero"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
)

// DefaultAssetsFolder is used if no other is given, and there is none beside the program.
const DefaultAssetsFolder = "/var/lib/planner/assets"

// ThisProgram is not os.Executable, whose file may be rebuilt while this process runs.
const ThisProgram = "/proc/self/exe"

// A Request is what a provider is given for one operation. Its methods find the things that every provider looks for alike.
type Request struct {
	// Spec is this operation's own copy.
	Spec *models.Cluster
	Options
	// ReadsOnce says that the operation neither writes nor waits, so that one answer of the cloud's serves all of it.
	ReadsOnce bool
}

// Warn adds a warning to the operation's plans.
func (r *Request) Warn(warning string) { r.Spec.Warnings = append(r.Spec.Warnings, warning) }

// WaitingForLock reports that the lock has a holder that may have died.
func (r *Request) WaitingForLock(holder string) {
	r.emit(Notice("The lock is held by " + holder + "; waiting to see whether that is still running."))
}

// LoginConfig returns the way to the API server that the user has given, or nil.
func (r *Request) LoginConfig() *rest.Config {
	if r.Login == nil {
		return nil
	}
	return r.Login.Config
}

// ChosenStore returns the folder or the URL that holds a store for each cluster, or "" if none is given.
func (r *Request) ChosenStore() (string, error) {
	inSpec := r.Spec.Spec.Store
	if inSpec != "" && !store.IsURL(inSpec) {
		inSpec = r.Spec.Path(inSpec)
	}
	location := cmp.Or(r.Store, inSpec, r.Environment.Get("PLANNER_STORE"))
	if location == "" || store.IsURL(location) {
		return location, nil
	}
	if r.Environment.IsConfined() {
		return "", r.Spec.ErrorAt("spec.store", errNoBucket)
	}
	return filepath.Abs(location)
}

// errNoBucket is for a confined cluster. A folder would be the process's own, and no other host could take its lock.
var errNoBucket = errors.New("the controller needs a store that the command line can share; " +
	"give an s3:// URL, and move a folder's contents there with `planner store copy`")

// StoreOrDefault is ChosenStore, with the user's state folder if none is given.
func (r *Request) StoreOrDefault() (string, error) {
	location, err := r.ChosenStore()
	if location != "" || err != nil {
		return location, err
	}
	if r.Environment.IsConfined() {
		return "", r.Spec.ErrorAt("spec.store", errNoBucket)
	}
	if state := r.Environment.Get("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "planner"), nil
	}
	home, err := r.Environment.Home()
	if err != nil {
		return "", errors.Join(errors.New("there is no default store; pass --store"), err)
	}
	return filepath.Join(home, ".local", "state", "planner"), nil
}

// StoreAt returns the cluster's store under a location.
func (r *Request) StoreAt(location string) (*store.Store, error) {
	return store.At(r.FS, r.Environment, location, r.Spec.Metadata.Name)
}

// WarnOfFolderStore is for a cloud's cluster, which teammates are likely to want to reach too.
func (r *Request) WarnOfFolderStore(s *store.Store) {
	const warning = "the store %s is a folder, so only this host can plan and apply the cluster; `planner store copy` moves it to S3"
	r.Warn(fmt.Sprintf(warning, s))
}

// UnlessMachinesAreLost excuses a cluster that is not where its store says, once the user has given it up.
func (r *Request) UnlessMachinesAreLost(err error) error {
	if r.LostMachines && errors.Is(err, store.ErrElsewhere) {
		return nil
	}
	return err
}

// AssetsFolder returns where assets are looked for, and whether the user chose that.
// For a confined cluster only the process can choose it.
func (r *Request) AssetsFolder() (folder string, chosen bool) {
	if r.Environment.IsConfined() {
		return r.Assets, r.Assets != ""
	}
	inSpec := r.Spec.Spec.Assets.Folder
	if inSpec != "" {
		inSpec = r.Spec.Path(inSpec)
	}
	if folder := cmp.Or(r.Assets, inSpec, r.Environment.Get("PLANNER_ASSETS")); folder != "" {
		return folder, true
	}
	if program, err := os.Executable(); err == nil {
		beside := filepath.Join(filepath.Dir(program), "assets")
		if exists, _ := afero.DirExists(r.assetsFS(), beside); exists {
			return beside, false
		}
	}
	return DefaultAssetsFolder, false
}

func (r *Request) assetsFS() afero.Fs { return cmp.Or(r.AssetsFS, r.FS) }

// CheckAssetsFolder refuses a chosen folder that does not exist. An offline plan reads no assets.
func (r *Request) CheckAssetsFolder() error {
	folder, chosen := r.AssetsFolder()
	if exists, _ := afero.DirExists(r.assetsFS(), folder); chosen && !exists && !r.Offline {
		return fmt.Errorf("the assets folder %s does not exist", folder)
	}
	return nil
}

// CloudHost returns where a cloud's cluster finds the assets that are not pinned yet.
// It has a folder only if one was chosen, since the default one holds what machines on this host need.
func (r *Request) CloudHost() (nodes.Host, error) {
	host := nodes.Host{FS: r.FS, AssetsFS: r.AssetsFS, Nodeup: r.NodeupPath, Upgrade: r.Upgrade}
	if folder, chosen := r.AssetsFolder(); chosen {
		host.AssetsFolder = folder
	}
	return host, r.CheckAssetsFolder()
}

// NodeupPath returns where planner's Linux build for an architecture should be. That is the file or in the folder that
// Options.Nodeup names, or else this program. If that is for another architecture, it is the build beside it.
func (r *Request) NodeupPath(arch string) string {
	name := "planner-linux-" + arch
	if r.Nodeup == "" {
		if runtime.GOOS == "linux" && runtime.GOARCH == arch {
			return ThisProgram
		}
		program, _ := os.Executable() // The plan reports a build that is not there.
		return filepath.Join(filepath.Dir(program), name)
	}
	if isDir, _ := afero.IsDir(r.assetsFS(), r.Nodeup); isDir {
		return filepath.Join(r.Nodeup, name)
	}
	err := assets.Release{Arch: arch}.CheckProgram(r.assetsFS(), r.Nodeup)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return r.Nodeup
	}
	return filepath.Join(filepath.Dir(r.Nodeup), name)
}
