package helm

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/registry"
)

// archive downloads a version of the chart once. It keeps the bytes, so that an apply installs what its plan showed,
// whatever happens to Helm's cache in between.
func (c *Chart) archive(version string) ([]byte, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if data, ok := c.archives[version]; ok {
		return data, nil
	}
	download := c.downloadIsolated
	if c.Environment.IsProcess() {
		download = c.downloadAsHelm
	}
	data, err := download(version)
	if err != nil {
		return nil, err
	}
	if err := checkArchive("what the server sent", data); err != nil {
		return nil, err
	}
	c.archives = map[string][]byte{version: data}
	return data, nil
}

// downloadAsHelm uses this host's Helm and Docker logins, Helm's plugins and its cache.
func (c *Chart) downloadAsHelm(version string) ([]byte, error) {
	settings := cli.New()
	client, err := c.registryClient(registry.ClientOptCredentialsFile(settings.RegistryConfig))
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
	return os.ReadFile(path)
}

func (c *Chart) registryClient(options ...registry.ClientOption) (*registry.Client, error) {
	options = append(options, registry.ClientOptWriter(io.Discard), registry.ClientOptBasicAuth(c.Username, c.Password))
	if c.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	return registry.NewClient(options...)
}

// checkArchive refuses what is no archive, such as a server's error page, and says what it is instead.
func checkArchive(name string, data []byte) error {
	const gzipMagic = "\x1f\x8b"
	if !bytes.HasPrefix(data, []byte(gzipMagic)) {
		return fmt.Errorf("%s is not a chart's gzipped archive, but %s", name, http.DetectContentType(data))
	}
	return nil
}
