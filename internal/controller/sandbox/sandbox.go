// Package sandbox opens a cluster for the controller, so that its spec reaches only its own source and its own credentials.
//
// The lifecycle reads files only through the file system that it is given, and variables only through the ones that it is given.
// This package makes both. docs/controller-security.md says what that does and does not prevent.
package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/models"
)

// Open returns the cluster at a path of the source, which is a spec's file or a folder with a cluster.yaml.
// options has the operator's part, such as Providers, Formats, Assets, Nodeup and OnEvent. Open sets the rest.
func Open(files Files, path string, credentials Credentials, options cluster.Options) (*cluster.Cluster, error) {
	sources, err := files.readSpec(path)
	if err != nil {
		return nil, err
	}
	if options.Environment, err = credentials.variables(); err != nil {
		return nil, err
	}
	options.FS = files.fs
	options.Providers = withoutLocal(options.Providers)
	options.Login = nil
	return cluster.Open(sources, options)
}

// readSpec reads what `planner plan` would read in that folder, so that the controller and the command line agree.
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

// withoutLocal keeps the local provider's name, so that a spec which names it is told why it is refused.
func withoutLocal(providers []cluster.Provider) (allowed []cluster.Provider) {
	for _, provider := range providers {
		if provider.Name() == "local" {
			provider = refused{provider}
		}
		allowed = append(allowed, provider)
	}
	return allowed
}

type refused struct {
	cluster.Provider
}

// Validate implements models.Rules.
func (refused) Validate(v models.Validator) {
	v.Errorf(v.ProviderPath, "the controller refuses the local provider, whose machines would run in the controller's own pod")
}
