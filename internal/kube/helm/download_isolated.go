package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/registry"
	repo "helm.sh/helm/v4/pkg/repo/v1"
	"oras.land/oras-go/v2/registry/remote/auth"
	"sigs.k8s.io/yaml"
)

const (
	downloadLimit = 2 * time.Minute
	// maxDownload is well above the largest indexes of public repositories.
	maxDownload = 64 << 20
)

// downloadIsolated is for a cluster with variables of its own. It keeps nothing on disk, and has only the chart's own login.
// Helm's downloader would use this host's logins and plugins. It also files a chart under the digest that its server claims,
// so its cache could hand one cluster's chart to another.
func (c *Chart) downloadIsolated(version string) ([]byte, error) {
	client := &http.Client{Transport: boundedTransport{c.Environment.Transport()}, Timeout: downloadLimit}
	address := c.Name
	if c.Repository != "" {
		var err error
		if address, err = c.findInIndex(client, version); err != nil {
			return nil, err
		}
	}
	if registry.IsOCI(address) {
		return c.pull(client, address, version)
	}
	return c.get(client, address)
}

// findInIndex returns the URL of a version of the chart.
func (c *Chart) findInIndex(client *http.Client, version string) (string, error) {
	address, err := repo.ResolveReferenceURL(c.Repository, "index.yaml")
	if err != nil {
		return "", err
	}
	data, err := c.get(client, address)
	if err != nil {
		return "", err
	}
	var index repo.IndexFile
	// The parser's error is left out, since it may quote a page that only this process can reach.
	if yaml.Unmarshal(data, &index) != nil || index.APIVersion == "" {
		return "", fmt.Errorf("%s is not the index of a chart repository", address)
	}
	isBroken := func(v *repo.ChartVersion) bool { return v == nil || v.Metadata == nil || len(v.URLs) == 0 }
	index.Entries = map[string]repo.ChartVersions{c.Name: slices.DeleteFunc(index.Entries[c.Name], isBroken)}
	index.SortEntries()
	found, err := index.Get(c.Name, version)
	if err != nil {
		return "", fmt.Errorf("it is not in the repository %s", c.Repository)
	}
	return repo.ResolveReferenceURL(c.Repository, found.URLs[0])
}

func (c *Chart) get(client *http.Client, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	// With this header, Go does not unpack an archive that its server calls compressed.
	request.Header.Set("Accept-Encoding", "identity")
	if home, ok := c.loginSite(); ok && home.Scheme == request.URL.Scheme && home.Host == request.URL.Host {
		request.SetBasicAuth(c.Username, c.Password)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", request.URL.Redacted(), response.Status)
	}
	return io.ReadAll(response.Body)
}

// loginSite returns where the chart's login is for, if it has one. An index may name other sites, which must not get it.
func (c *Chart) loginSite() (*url.URL, bool) {
	site, err := url.Parse(cmp.Or(c.Repository, c.Name))
	return site, err == nil && c.Username != "" && c.Password != ""
}

func (c *Chart) pull(client *http.Client, address, version string) ([]byte, error) {
	reference, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	// With no authorizer, Helm would fall back on this host's Docker logins.
	authorizer := auth.Client{Client: client, Cache: auth.NewCache()}
	if home, ok := c.loginSite(); ok {
		authorizer.Credential = auth.StaticCredential(home.Host, auth.Credential{Username: c.Username, Password: c.Password})
	}
	puller, err := c.registryClient(registry.ClientOptHTTPClient(client), registry.ClientOptAuthorizer(authorizer))
	if err != nil {
		return nil, err
	}
	if _, reference, err = puller.ValidateReference(address, version, reference); err != nil {
		return nil, err
	}
	pulled, err := puller.Pull(strings.TrimPrefix(reference.String(), registry.OCIScheme+"://"))
	if err != nil {
		return nil, err
	}
	return pulled.Chart.Data, nil
}

var errTooLarge = fmt.Errorf("the server's answer is larger than the limit of %d MiB", maxDownload>>20)

// A boundedTransport keeps a server from filling this process's memory with one answer.
type boundedTransport struct{ next http.RoundTripper }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.ContentLength > maxDownload {
		return nil, errors.Join(errTooLarge, response.Body.Close())
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxDownload)
	return response, nil
}
