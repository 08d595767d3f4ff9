package assets_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/testing/testrig"
)

const (
	containerdKey = "containerd/amd64/containerd.tgz"
	runcKey       = "runc/amd64/runc"
)

func TestAClusterPinnedWithoutContainerdGetsItOnlyWithNewPins(t *testing.T) {
	needs, _ := airGapped(t)
	fresh, err := needs.Resolve(t.Context(), nil, nothing)
	testrig.Must(t, err)
	testrig.Equal(t, "containerd's pin", fresh.Pins[containerdKey], assets.Pin{SHA256: files.Hash([]byte(containerdKey))})
	testrig.Equal(t, "whether new pins lack it", assets.LackContainerd(fresh.Pins), false)

	older := maps.Clone(fresh.Pins)
	delete(older, containerdKey)
	delete(older, runcKey)
	kept, err := needs.Resolve(t.Context(), older, nothing)
	testrig.Must(t, err)
	testrig.Equal(t, "the pins", kept.Pins, older)
	testrig.Equal(t, "whether they lack it", assets.LackContainerd(kept.Pins), true)

	// Such a cluster's assets folder need not have it, and a new cluster's must.
	testrig.Must(t, needs.FS.Remove("/assets/"+containerdKey))
	_, err = needs.Resolve(t.Context(), older, nothing)
	testrig.Must(t, err)
	_, err = needs.Resolve(t.Context(), nil, nothing)
	testrig.Fails(t, err, containerdKey, "put it there")
}

// releaseSites answers with files of hashes, in the forms that each project's release scripts write. A hash is that of the file's name.
type releaseSites struct{}

func (releaseSites) RoundTrip(request *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	list := func(name string) { fmt.Fprintf(response, "%s  %s\n", files.Hash([]byte(name)), name) }
	switch name := filepath.Base(request.URL.Path); name {
	case "runc.sha256sum":
		fmt.Fprint(response, "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n")
		for _, arch := range []string{"386", "amd64", "arm64", "armel"} {
			list("runc." + arch)
		}
	default:
		list(strings.TrimSuffix(name, filepath.Ext(name)))
	}
	return response.Result(), nil
}

func TestTheOfficialRuntimeIsTheOneThatTheTestsRun(t *testing.T) {
	built := func(tool, module string) string {
		goMod, err := os.ReadFile(filepath.Join(testrig.Root(), "tools", tool, "go.mod"))
		testrig.Must(t, err)
		return string(regexp.MustCompile(module + ` v(\S+)`).FindSubmatch(goMod)[1])
	}
	containerd := built("containerd", "containerd/containerd/v2")
	archive := "containerd-static-" + containerd + "-linux-arm64.tar.gz"

	arm := assets.Release{Version: "1.34.3", Arch: "arm64"}
	needs := assets.Needs{FS: afero.NewMemMapFs(), Release: arm, Downloads: true, Transport: releaseSites{}}
	set, err := needs.Resolve(t.Context(), nil, nothing)
	testrig.Must(t, err)
	testrig.Equal(t, "containerd's pin", set.Pins["containerd/arm64/containerd.tgz"], assets.Pin{
		SHA256: files.Hash([]byte(archive)),
		URL:    "https://github.com/containerd/containerd/releases/download/v" + containerd + "/" + archive,
	})
	testrig.Equal(t, "runc's pin", set.Pins["runc/arm64/runc"], assets.Pin{
		SHA256: files.Hash([]byte("runc.arm64")),
		URL:    "https://github.com/opencontainers/runc/releases/download/v" + built("runc", "opencontainers/runc") + "/runc.arm64",
	})
}
