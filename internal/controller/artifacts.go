package controller

import (
	"context"
	_ "crypto/sha512" // source-controller can be told to use this for its digests.
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/planner/planner/internal/controller/sandbox"
)

const (
	// maxKeptBytes and maxDownloads bound the memory that artifacts take.
	maxKeptBytes  = 256 << 20
	maxDownloads  = 2
	downloadLimit = time.Minute
)

// artifacts keeps the latest artifact of each source that has been used lately.
// They are kept by source and not by digest, so that knowing a digest does not lead to another namespace's files.
type artifacts struct {
	client    *http.Client
	slots     *semaphore.Weighted
	downloads singleflight.Group

	// mutex is held to change kept, whose evictions change keptBytes.
	mutex     sync.Mutex
	kept      *lru.Cache
	keptBytes int64
}

type keptArtifact struct {
	digest string
	files  sandbox.Files
	size   int64
}

func newArtifacts() *artifacts {
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	a := &artifacts{client: &http.Client{Timeout: downloadLimit, CheckRedirect: noRedirects}, slots: semaphore.NewWeighted(maxDownloads)}
	a.kept = lru.NewWithEvictionFunc(0, func(_ lru.Key, evicted any) { a.keptBytes -= evicted.(keptArtifact).size })
	return a
}

// get downloads an artifact once, however many resources ask for it.
func (a *artifacts) get(ctx context.Context, source types.UID, artifact fluxmeta.Artifact) (sandbox.Files, error) {
	result := a.downloads.DoChan(string(source)+artifact.Digest, func() (any, error) {
		if kept, found := a.kept.Get(source); found && kept.(keptArtifact).digest == artifact.Digest {
			return kept.(keptArtifact).files, nil
		}
		// Others may be waiting for this download, so it outlives the one that began it.
		files, err := a.download(context.WithoutCancel(ctx), artifact)
		if err == nil {
			a.keep(source, keptArtifact{digest: artifact.Digest, files: files, size: files.Size()})
		}
		return files, err
	})
	select {
	case <-ctx.Done():
		return sandbox.Files{}, ctx.Err()
	case got := <-result:
		return got.Val.(sandbox.Files), got.Err
	}
}

func (a *artifacts) keep(source types.UID, artifact keptArtifact) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.kept.Remove(source)
	a.kept.Add(source, artifact)
	a.keptBytes += artifact.size
	for a.keptBytes > maxKeptBytes && a.kept.Len() > 1 {
		a.kept.RemoveOldest()
	}
}

func (a *artifacts) download(ctx context.Context, artifact fluxmeta.Artifact) (none sandbox.Files, _ error) {
	wanted, err := digest.Parse(artifact.Digest)
	if err != nil {
		return none, fmt.Errorf("its artifact's digest %q: %w", artifact.Digest, err)
	}
	if err := a.slots.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer a.slots.Release(1)

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, artifact.URL, nil)
	if err != nil {
		return none, err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return none, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return none, fmt.Errorf("the server of its artifact answered with the status %d", response.StatusCode)
	}
	verifier := wanted.Verifier()
	files, err := sandbox.FromArchive(io.TeeReader(response.Body, verifier))
	if err != nil {
		return none, err
	}
	if !verifier.Verified() {
		return none, fmt.Errorf("its artifact does not have the digest %s", wanted)
	}
	return files, nil
}
