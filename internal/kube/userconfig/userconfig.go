// Package userconfig keeps a cluster's contexts in the kubeconfig files of the user who runs planner.
package userconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/afero"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/internal/state/environment"
)

// ErrTaken marks a name that an entry has which planner did not add for this cluster.
var ErrTaken = errors.New("nothing was changed")

// Files are the ones that the user's kubectl reads.
type Files struct {
	fs    afero.Fs
	paths []string
	// invoker is nil unless this process is root through sudo.
	invoker *account
}

// Find returns the files that KUBECONFIG lists, or else the one in the user's home. Under sudo, that user is the one who ran sudo.
func Find(fsys afero.Fs, env environment.Variables) (Files, error) {
	invoker, err := sudoInvoker(env)
	if err != nil {
		return Files{}, err
	}
	found := Files{fs: fsys, invoker: invoker}
	for _, path := range filepath.SplitList(env.Get(clientcmd.RecommendedConfigPathEnvVar)) {
		if path != "" && !slices.Contains(found.paths, path) {
			found.paths = append(found.paths, path)
		}
	}
	if len(found.paths) > 0 {
		return found, nil
	}
	home, err := invoker.homeOrOwn(env)
	if err != nil {
		return Files{}, fmt.Errorf("%w; set KUBECONFIG to the file", err)
	}
	found.paths = []string{filepath.Join(home, clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)}
	return found, nil
}

// A Merge asks for a kubeconfig to be added.
type Merge struct {
	// Kubeconfig is one that planner has issued. Owner tells its cluster from any other of that name.
	Kubeconfig []byte
	Owner      string
	// Context names the context, and its cluster and user too. If it is empty, it follows from the kubeconfig's own and from User.
	Context string
	// User is empty for an administrator.
	User string
	// Force replaces the entries of the same names, whoever added them.
	Force bool
}

// Merged says what a merge has done.
type Merged struct {
	Context, Path string
	// Refreshed says that the context took the place of an earlier one.
	Refreshed bool
}

// Merge adds a cluster's entries, or refreshes them, and makes its context the current one.
func (f Files) Merge(request Merge) (merged Merged, _ error) {
	added, err := entriesOf(request)
	if err != nil {
		return merged, err
	}
	err = f.invoker.do(func() (err error) {
		merged, err = f.merge(added, request.Force)
		return err
	})
	return merged, err
}

func (f Files) merge(added entries, force bool) (Merged, error) {
	all, err := f.readAll()
	if err != nil {
		return Merged{}, err
	}
	// As with kubectl, an entry changes in the file that has it, and a new one goes to the first file that exists, or else the last.
	first := all[len(all)-1]
	if i := slices.IndexFunc(all, func(file file) bool { return file.info != nil }); i >= 0 {
		first = all[i]
	}
	merged := Merged{Context: added.mark.Context, Path: first.path}
	if i := slices.IndexFunc(all, func(file file) bool { return file.config.Contexts[merged.Context] != nil }); i >= 0 {
		merged.Path, merged.Refreshed = all[i].path, true
	}

	change := func(file file) error {
		if err := added.checkNames(file); err != nil && !force {
			return err
		}
		if file.path == first.path {
			file.config.CurrentContext = merged.Context
		}
		if file.path == merged.Path {
			added.addTo(file.config)
			return nil
		}
		added.removeFrom(file.config) // These would hide the new ones, or be hidden by them.
		return nil
	}
	// The context is written ahead of the line that makes it current.
	if i := slices.IndexFunc(all, func(file file) bool { return file.path == merged.Path }); i > 0 {
		all[0], all[i] = all[i], all[0]
	}
	return merged, f.changeAll(all, change)
}

// Remove takes out the entries that were added for a cluster, and returns the names of the contexts among them.
func (f Files) Remove(owner string) (contexts []string, _ error) {
	isOwn := func(m mark) bool { return m.Owner == owner }
	err := f.invoker.do(func() error {
		all, err := f.readAll()
		if err != nil {
			return err
		}
		var kept []string
		for _, file := range all {
			left := file.config.DeepCopy()
			removeMarked(left, isOwn)
			contexts = append(contexts, contextsBeyond(file.config, left)...)
			kept = append(kept, contextsBeyond(left, clientapi.NewConfig())...)
		}
		return f.changeAll(all, func(file file) error {
			removeMarked(file.config, isOwn)
			if current := file.config.CurrentContext; slices.Contains(contexts, current) && !slices.Contains(kept, current) {
				file.config.CurrentContext = ""
			}
			return nil
		})
	})
	return contexts, err
}

func contextsBeyond(config, other *clientapi.Config) (names []string) {
	for name := range config.Contexts {
		if other.Contexts[name] == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
