package helm

import (
	"io"
	"net/http"
	"os"
	"path/filepath"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/registry"
	"oras.land/oras-go/v2/registry/remote/auth"
)

// archive downloads a version of the chart once. It keeps the bytes, so that an apply installs what its plan showed,
// whatever happens to Helm's cache in between.
func (c *Chart) archive(version string) ([]byte, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if data, ok := c.archives[version]; ok {
		return data, nil
	}
	data, err := c.download(version)
	if err != nil {
		return nil, err
	}
	c.archives = map[string][]byte{version: data}
	return data, nil
}

// download uses Helm's own cache and logins, unless the chart is Isolated.
func (c *Chart) download(version string) ([]byte, error) {
	settings := cli.New()
	if c.Isolated {
		folder, err := os.MkdirTemp("", "planner-chart-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(folder) }()
		moveInto(folder, settings)
	}
	client, err := c.registryClient(settings)
	if err != nil {
		return nil, err
	}
	finder := action.NewInstall(&action.Configuration{RegistryClient: client})
	finder.RepoURL = c.Repository
	finder.Version = version
	finder.Username = c.Username
	finder.Password = c.Password
	finder.PlainHTTP = c.PlainHTTP
	path, err := finder.LocateChart(c.Name, settings)
	if err != nil {
		return nil, err
	}
	return readArchive(path)
}

// moveInto has Helm look for its logins, plugins and caches in an empty folder.
// Helm files a chart under the digest that its server claims, so a shared cache could hand one cluster's chart to another.
func moveInto(folder string, settings *cli.EnvSettings) {
	settings.PluginsDirectory = filepath.Join(folder, "plugins")
	settings.RegistryConfig = filepath.Join(folder, "registries.json")
	settings.RepositoryConfig = filepath.Join(folder, "repositories.yaml")
	settings.RepositoryCache = filepath.Join(folder, "indexes")
	settings.ContentCache = filepath.Join(folder, "charts")
}

func (c *Chart) registryClient(settings *cli.EnvSettings) (*registry.Client, error) {
	options := []registry.ClientOption{
		registry.ClientOptWriter(io.Discard),
		registry.ClientOptCredentialsFile(settings.RegistryConfig),
		registry.ClientOptBasicAuth(c.Username, c.Password),
	}
	if c.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	hasLogin := c.Username != "" && c.Password != ""
	if c.Isolated && !hasLogin { // Helm would fall back on this host's Docker logins.
		anonymous := auth.Client{Client: &http.Client{Transport: registry.NewTransport(false)}}
		options = append(options, registry.ClientOptAuthorizer(anonymous))
	}
	return registry.NewClient(options...)
}

// readArchive refuses a file that is no archive, such as a server's error page, and says what it is instead.
func readArchive(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := archive.EnsureArchive(path, file); err != nil {
		return nil, err
	}
	return io.ReadAll(file)
}
