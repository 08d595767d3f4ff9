// Package helm plans and applies charts as real Helm releases.
//
// Helm's own code loads and renders a chart, and stores a revision. planner writes the objects
// itself, so that an apply makes the writes that its plan showed, and no others.
package helm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/afero"
	"helm.sh/helm/v4/pkg/action"
	helmchart "helm.sh/helm/v4/pkg/chart"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/files"
)

// A Chart says where to find a chart, and keeps it once it has been downloaded.
type Chart struct {
	// Name is a name in Repository, an oci:// reference, or a path on this host.
	Name, Repository   string
	Username, Password string
	PlainHTTP          bool
	// Environment is the cluster's. Unless it is the process's own, a download uses none of this host's logins, plugins and caches.
	Environment environment.Variables
	// Digest is set for a chart on this host, whose version need not change when its files do.
	Digest string

	// fs has a chart on this host.
	fs afero.Fs

	mutex    sync.Mutex
	archives map[string][]byte // by version
}

// OpenLocal reads the chart in a folder or an archive, and returns its version.
func OpenLocal(fsys afero.Fs, path string) (*Chart, string, error) {
	loaded, err := loadPath(fsys, path)
	if err != nil {
		return nil, "", err
	}
	return &Chart{Name: path, Digest: digest(loaded), fs: fsys}, loaded.Metadata.Version, nil
}

// Check downloads the chart, to find a wrong name or version before there is a cluster.
func (c *Chart) Check(version string) error {
	_, err := c.load(version)
	return err
}

// load reads the chart afresh, since Helm edits the one that it is given.
func (c *Chart) load(version string) (*chart.Chart, error) {
	loaded, err := c.read(version)
	if err != nil || !c.Environment.IsConfined() {
		return loaded, err
	}
	return loaded, checkSchemasAreWhole(loaded)
}

func (c *Chart) read(version string) (*chart.Chart, error) {
	if c.Digest != "" {
		return c.loadLocal()
	}
	archive, err := c.archive(version)
	if err != nil {
		return nil, fmt.Errorf("fetching the chart %s %s: %w", c.Name, version, err)
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	return installable(loaded)
}

func (c *Chart) loadLocal() (*chart.Chart, error) {
	loaded, err := loadPath(c.fs, c.Name)
	if err != nil {
		return nil, err
	}
	if digest(loaded) != c.Digest {
		return nil, fmt.Errorf("%s has changed since the plan was made; plan again", c.Name)
	}
	return loaded, nil
}

func loadPath(fsys afero.Fs, path string) (*chart.Chart, error) {
	loaded, err := readLocal(fsys, path)
	if err != nil {
		return nil, err
	}
	return installable(loaded)
}

// installable checks that a chart can be installed, and returns it with the large numbers in its values restored.
func installable(loaded *chart.Chart) (*chart.Chart, error) {
	if cmp.Or(loaded.Metadata.Type, "application") != "application" {
		return nil, errors.New("a library chart cannot be installed")
	}
	var dependencies []helmchart.Dependency
	for _, dependency := range loaded.Metadata.Dependencies {
		dependencies = append(dependencies, dependency)
	}
	if err := action.CheckDependencies(loaded, dependencies); err != nil {
		return nil, fmt.Errorf("%w; run `helm dependency build`", err)
	}
	keepLargeDefaults(loaded)
	return loaded, nil
}

func digest(loaded *chart.Chart) string {
	var lines []string
	for _, file := range loaded.Raw {
		lines = append(lines, files.Hash(file.Data)+" "+file.Name)
	}
	slices.Sort(lines)
	return files.Hash([]byte(strings.Join(lines, "\n")))
}
