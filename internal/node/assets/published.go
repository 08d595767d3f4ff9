package assets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"time"
)

// publishedHash returns the hash from the first site that has it. A mirror has it in the asset's URL.sha256.
func (n Needs) publishedHash(ctx context.Context, d Download) (string, error) {
	var errs []error
	for _, url := range (Pin{URL: d.URL}).URLs(d.Key, n.Mirrors) {
		sums := url + ".sha256"
		pattern := `\A([0-9a-f]{64})\b`
		if url == d.URL && d.Sums != "" {
			sums = d.Sums
			pattern = `(?m)^([0-9a-f]{64}) +` + regexp.QuoteMeta(path.Base(url)) + `$`
		}
		hash, err := n.readHash(ctx, sums, regexp.MustCompile(pattern))
		if err == nil {
			return hash, nil
		}
		errs = append(errs, err)
	}
	return "", errors.Join(errs...)
}

func (n Needs) readHash(ctx context.Context, url string, pattern *regexp.Regexp) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	body, err := get(ctx, &http.Client{Transport: n.Transport}, url)
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, 4096))
	if err != nil {
		return "", err
	}
	match := pattern.FindSubmatch(text)
	if match == nil {
		return "", fmt.Errorf("%s does not hold a SHA-256", url)
	}
	return string(match[1]), nil
}

// Get opens an HTTP or HTTPS URL.
func Get(ctx context.Context, url string) (io.ReadCloser, error) {
	return get(ctx, new(http.Client), url)
}

func get(ctx context.Context, client *http.Client, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return response.Body, nil
}
