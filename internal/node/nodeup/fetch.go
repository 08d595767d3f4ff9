package nodeup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

const (
	fetchRounds = 5
	fetchLimit  = 10 * time.Minute
)

// fetch puts an asset at a path, from the first mirror that has it with the pinned hash.
func (n *nodeup) fetch(ctx context.Context, asset nodeconfig.Asset, path string, mode fs.FileMode) error {
	if hash, err := files.HashFile(n.FS, path); err == nil && hash == asset.SHA256 {
		return nil
	}
	try := func() (struct{}, error) { return struct{}{}, n.tryMirrors(ctx, asset, path, mode) }
	_, err := backoff.Retry(ctx, try, backoff.WithMaxTries(fetchRounds))
	return err
}

// tryMirrors tries each mirror once. The error is permanent if every one lacks the asset or has other contents.
func (n *nodeup) tryMirrors(ctx context.Context, asset nodeconfig.Asset, path string, mode fs.FileMode) error {
	var errs []error
	worthRetrying := false
	for _, url := range asset.URLs {
		err := n.fetchFrom(ctx, url, asset.SHA256, path, mode)
		if err == nil {
			return nil
		}
		n.log.Warn("a mirror failed", "url", url, "error", err)
		errs = append(errs, fmt.Errorf("%s: %w", url, err))
		if !errors.Is(err, files.ErrWrongHash) && !errors.Is(err, fs.ErrNotExist) {
			worthRetrying = true
		}
	}
	err := fmt.Errorf("no mirror has it: %w", errors.Join(errs...))
	if worthRetrying {
		return err
	}
	return backoff.Permanent(err)
}

// openURL opens a file of this machine, an object in the store, or a download.
func (n *nodeup) openURL(ctx context.Context, url string) (io.ReadCloser, error) {
	if path, ok := strings.CutPrefix(url, "file://"); ok {
		return n.FS.Open(path)
	}
	if key, ok := strings.CutPrefix(url, nodeconfig.StoreScheme); ok && n.store != nil {
		data, err := n.store.Get(ctx, key)
		return io.NopCloser(bytes.NewReader(data)), err
	}
	return assets.Get(ctx, url)
}

func (n *nodeup) fetchFrom(ctx context.Context, url, hash, path string, mode fs.FileMode) error {
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	source, err := n.openURL(ctx, url)
	if err != nil {
		return err
	}
	defer source.Close()
	return files.Copy(n.FS, path, files.Verifying(source, hash), mode)
}
