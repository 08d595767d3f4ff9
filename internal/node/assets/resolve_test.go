package assets_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/testing/testrig"
)

const (
	kubeletKey = "kubernetes/v1.34.3/amd64/kubelet"
	proxyKey   = "kubernetes/v1.34.3/amd64/images/kube-proxy.tar"
)

var release = assets.Release{Version: "1.34.3", Arch: "amd64"}

func nothing(string) bool { return false }

func airGapped(t *testing.T) (assets.Needs, func(key string, data []byte)) {
	needs := assets.Needs{FS: afero.NewMemMapFs(), Folder: "/assets", Release: release}
	put := func(key string, data []byte) { testrig.Must(t, files.Write(needs.FS, "/assets/"+key, data, 0o644)) }
	for _, download := range release.Downloads(nodeconfig.ControlPlane) {
		put(download.Key, []byte(download.Key))
	}
	for _, key := range release.ImageKeys(nodeconfig.ControlPlane) {
		put(key, testrig.ImageTarball(t, "localhost/"+strings.TrimSuffix(path.Base(key), ".tar")+":v1.34.3"))
	}
	return needs, put
}

func TestPinsOutlastTheirFiles(t *testing.T) {
	needs, put := airGapped(t)
	first, err := needs.Resolve(t.Context(), nil, nothing)
	testrig.Must(t, err)
	testrig.Equal(t, "the kubelet's pin", first.Pins[kubeletKey], assets.Pin{SHA256: files.Hash([]byte(kubeletKey))})

	put(kubeletKey, []byte("rebuilt"))
	later, err := needs.Resolve(t.Context(), first.Pins, func(string) bool { return true })
	testrig.Must(t, err)
	testrig.Equal(t, "the pins", later.Pins, first.Pins)
	_, err = needs.Resolve(t.Context(), first.Pins, nothing)
	testrig.Fails(t, err, "kubelet has changed since it was pinned", "--upgrade")
}

func TestAWatchedFileStaysPinnedAndItsChangeIsReported(t *testing.T) {
	needs, put := airGapped(t)
	needs.Pinned = map[string]assets.File{"app": {Path: "/assets/app.tar", Watched: true}}
	put("app.tar", []byte("first"))
	first, err := needs.Resolve(t.Context(), nil, nothing)
	testrig.Must(t, err)
	expectChanged := func(want ...string) {
		later, err := needs.Resolve(t.Context(), first.Pins, func(string) bool { return true })
		testrig.Must(t, err)
		testrig.Equal(t, "the pins", later.Pins, first.Pins)
		testrig.Equal(t, "what has changed", later.Changed, want)
	}
	expectChanged()
	put("app.tar", []byte("rebuilt"))
	expectChanged("/assets/app.tar")
	testrig.Must(t, needs.FS.Remove("/assets/app.tar"))
	expectChanged()
}

func TestAFolderThatCannotBootAClusterIsRefused(t *testing.T) {
	needs, put := airGapped(t)
	put(proxyKey, testrig.ImageTarball(t, "localhost/kube-proxy:v1.33.0"))
	_, err := needs.Resolve(t.Context(), nil, nothing)
	testrig.Fails(t, err, "holds localhost/kube-proxy:v1.33.0, and should hold localhost/kube-proxy:v1.34.3")

	put(proxyKey, []byte("text"))
	testrig.Must(t, needs.FS.Remove("/assets/"+kubeletKey))
	_, err = needs.Resolve(t.Context(), nil, nothing)
	testrig.Fails(t, err, "kube-proxy.tar is not an uncompressed image tarball", "kubelet", "with egress off")
}

func TestPublishedHashesAreAskedForOnce(t *testing.T) {
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key, ok := strings.CutPrefix(r.URL.Path, "/good/"); ok {
			fmt.Fprintln(w, files.Hash([]byte(strings.TrimSuffix(key, ".sha256"))), " a-file-name")
		} else {
			fmt.Fprint(w, "<html>a portal's login page</html>")
		}
	}))
	mirrors := []string{mirror.URL + "/bad", mirror.URL + "/good/"}
	needs := assets.Needs{FS: afero.NewMemMapFs(), Folder: "/none", Release: release, Downloads: true, Mirrors: mirrors}
	first, err := needs.Resolve(t.Context(), nil, nothing)
	testrig.Must(t, err)
	testrig.Equal(t, "the kubelet's pin", first.Pins[kubeletKey], assets.Pin{
		SHA256: files.Hash([]byte(kubeletKey)), URL: "https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubelet",
	})
	mirror.Close()
	later, err := needs.Resolve(t.Context(), first.Pins, nothing)
	testrig.Must(t, err)
	testrig.Equal(t, "the pins", later.Pins, first.Pins)
}
