// Package sandbox opens a cluster for the controller, so that its spec reaches only its own source and its own credentials.
//
// The lifecycle reads files only through the file system that it is given. It takes variables, identities and connections
// only from the environment that it is given. This package makes both, and a test keeps the lifecycle from going round them.
//
// What a resource's Secrets must have depends on its provider:
//
//   - existing: the key kubeconfig, with its token or certificates in it. There is no store, and the lock is a Lease in the cluster.
//   - aws and eks: AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, unless the resource has a role.
//   - hetzner: HCLOUD_TOKEN, and the two AWS keys or a role for the store.
//
// A store must be an s3:// URL, so that the command line takes the same lock. docs/controller-security.md has the rest.
package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/cluster/folders"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/models"
)

// Open returns the cluster at a path of the source, which is a spec's file or a folder with a cluster.yaml.
// options has the operator's part, such as Providers, Formats, Assets, Nodeup and OnEvent. Open sets the rest.
func Open(files Files, path string, credentials Credentials, options cluster.Options) (*cluster.Cluster, error) {
	return open(files, path, credentials, options, tenantNetwork)
}

func open(files Files, path string, credentials Credentials, options cluster.Options, n *environment.Network) (*cluster.Cluster, error) {
	options.FS = files.fs
	sources, err := files.readSpec(path)
	if err != nil {
		return nil, err
	}
	if options.Environment, err = credentials.variables(n); err != nil {
		return nil, err
	}
	options.Command = "controller"
	options.AssetsFS = assetsFS(options)
	options.Providers = withoutLocal(options.Providers)
	// These would be the operator's, and the same for every resource.
	options.Login = nil
	options.Store = ""
	c, err := cluster.Open(sources, options)
	if err != nil {
		return nil, err
	}
	return c, files.checkUnread(path, c.Spec)
}

// checkUnread treats a folder as a fleet does.
func (f Files) checkUnread(path string, spec *models.Cluster) error {
	location, _ := locate(path) // The spec has been read from there.
	if isDir, _ := afero.IsDir(f.fs, location); !isDir {
		return nil
	}
	warnings, err := folders.CheckUnread(f.fs, location, spec)
	spec.Warnings = append(spec.Warnings, warnings...)
	return err
}

// assetsFS has those of the controller's files that machines install. No path in a spec is looked up in it.
func assetsFS(options cluster.Options) afero.Fs {
	return only(afero.NewOsFs(), func(name string) bool {
		isBuild := name == cluster.ThisProgram || strings.HasPrefix(filepath.Base(name), "planner-linux-")
		return isBuild || isWithin(options.Nodeup, name) || isWithin(options.Assets, name)
	})
}

// readSpec reads a folder as `planner plan` does, so that the controller and the command line agree.
func (f Files) readSpec(path string) ([]models.Source, error) {
	if f.fs == nil {
		return nil, errors.New("the source has not been read")
	}
	location, err := locate(path)
	if err != nil {
		return nil, err
	}
	if isDir, _ := afero.IsDir(f.fs, location); isDir {
		location = filepath.Join(location, models.DefaultFile)
	}
	if exists, _ := afero.Exists(f.fs, location); !exists {
		return nil, fmt.Errorf("the source has no %s", relative(location))
	}
	sources, err := models.ReadSources(f.fs, []string{location}, nil)
	for i := range sources {
		sources[i].Name = relative(sources[i].Name)
	}
	return sources, err
}
