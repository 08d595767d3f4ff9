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
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		var errs []error
		mayPass := false
		for _, url := range asset.URLs {
			err := n.fetchFrom(ctx, url, asset.SHA256, path, mode)
			if err == nil {
				return struct{}{}, nil
			}
			n.log.Warn("a mirror failed", "url", url, "error", err)
			errs = append(errs, fmt.Errorf("%s: %w", url, err))
			mayPass = mayPass || (!errors.Is(err, files.ErrWrongHash) && !errors.Is(err, fs.ErrNotExist))
		}
		err := fmt.Errorf("no mirror has it: %w", errors.Join(errs...))
		if !mayPass {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxTries(fetchRounds))
	return err
}

func (n *nodeup) fetchFrom(ctx context.Context, url, hash, path string, mode fs.FileMode) (err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	var source io.ReadCloser
	if local, ok := strings.CutPrefix(url, "file://"); ok {
		source, err = n.FS.Open(local)
	} else if key, ok := strings.CutPrefix(url, nodeconfig.StoreScheme); ok && n.store != nil {
		var data []byte
		data, err = n.store.Get(ctx, key)
		source = io.NopCloser(bytes.NewReader(data))
	} else {
		source, err = assets.Get(ctx, url)
	}
	if err != nil {
		return err
	}
	defer source.Close()
	return files.Copy(n.FS, path, files.Verifying(source, hash), mode)
}
