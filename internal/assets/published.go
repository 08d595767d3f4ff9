package assets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"
)

var hashAtStart = regexp.MustCompile(`^[0-9a-f]{64}\b`)

// publishedHash returns the hash in the first URL.sha256 that answers.
func publishedHash(ctx context.Context, urls []string) (string, error) {
	var errs []error
	for _, url := range urls {
		hash, err := readHash(ctx, url+".sha256")
		if err == nil {
			return hash, nil
		}
		errs = append(errs, err)
	}
	return "", errors.Join(errs...)
}

func readHash(ctx context.Context, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	body, err := Get(ctx, url)
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, 1024))
	if err == nil && !hashAtStart.Match(text) {
		err = fmt.Errorf("%s does not hold a SHA-256", url)
	}
	return string(hashAtStart.Find(text)), err
}

// Get opens an HTTP or HTTPS URL.
func Get(ctx context.Context, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return response.Body, nil
}
