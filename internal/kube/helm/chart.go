// Package helm plans and applies charts as real Helm releases.
//
// Helm's own code loads and renders a chart, and stores a revision. planner writes the objects
// itself, so that an apply makes the writes that its plan showed, and no others.
package helm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	helmchart "helm.sh/helm/v4/pkg/chart"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/registry"

	"github.com/planner/planner/internal/state/files"
)

// A Chart says where to find one.
type Chart struct {
	// Name is one in Repository, an oci:// reference, or a path on this host.
	Name, Repository   string
	Username, Password string
	PlainHTTP          bool
	// Digest is that of a chart on this host, whose version need not change when its files do.
	Digest string

	mutex      sync.Mutex
	downloaded map[string]string // paths, by version
}

// OpenLocal reads the chart in a folder or an archive, and returns its version.
func OpenLocal(path string) (*Chart, string, error) {
	loaded, err := load(path)
	if err != nil {
		return nil, "", err
	}
	return &Chart{Name: path, Digest: digest(loaded)}, loaded.Metadata.Version, nil
}

// Check downloads the chart, to find a wrong name or version before there is a cluster.
func (c *Chart) Check(version string) error {
	_, err := c.load(version)
	return err
}

// load reads the chart afresh, since Helm edits the one that it is given.
func (c *Chart) load(version string) (*chart.Chart, error) {
	if c.Digest != "" {
		loaded, err := load(c.Name)
		if err == nil && digest(loaded) != c.Digest {
			err = fmt.Errorf("%s has changed since the plan was made; plan again", c.Name)
		}
		return loaded, err
	}
	path, err := c.download(version)
	if err != nil {
		return nil, fmt.Errorf("fetching the chart %s %s: %w", c.Name, version, err)
	}
	return load(path)
}

// download uses Helm's own cache and registry logins.
func (c *Chart) download(version string) (string, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if path, ok := c.downloaded[version]; ok {
		return path, nil
	}
	settings := cli.New()
	options := []registry.ClientOption{
		registry.ClientOptWriter(io.Discard), registry.ClientOptCredentialsFile(settings.RegistryConfig), registry.ClientOptBasicAuth(c.Username, c.Password),
	}
	if c.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := registry.NewClient(options...)
	if err != nil {
		return "", err
	}
	finder := action.NewInstall(&action.Configuration{RegistryClient: client})
	finder.RepoURL, finder.Version, finder.Username, finder.Password, finder.PlainHTTP = c.Repository, version, c.Username, c.Password, c.PlainHTTP
	path, err := finder.LocateChart(c.Name, settings)
	if err == nil {
		c.downloaded = map[string]string{version: path}
	}
	return path, err
}

func load(path string) (*chart.Chart, error) {
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, err
	} else if cmp.Or(loaded.Metadata.Type, "application") != "application" {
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
