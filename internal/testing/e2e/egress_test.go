//go:build e2e && linux

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"

	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/testing/testrig"
)

// mirrorAddress is reserved for documentation, and exists only in the test's namespace.
const mirrorAddress = "203.0.113.1"

// TestEgress runs planner in a namespace with no route out, whose one other address plays the outside world.
func TestEgress(t *testing.T) {
	testrig.Soak(t)
	t.Parallel()
	testrig.NeedRoot(t)
	wrapper, listeners := outsideWorld(t, 1)
	folder := testrig.Tool(t, ".tools/assets")
	serveAssets := func(w http.ResponseWriter, r *http.Request) {
		path, wantsHash := strings.CutSuffix(filepath.Join(folder, r.URL.Path), ".sha256")
		if !wantsHash {
			http.ServeFile(w, r, path)
			return
		}
		hash, err := files.HashFile(afero.NewOsFs(), path)
		if err != nil {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintln(w, hash)
	}
	mirror := &httptest.Server{Listener: listeners[0], Config: &http.Server{Handler: http.HandlerFunc(serveAssets)}}
	mirror.Start()
	t.Cleanup(mirror.Close)

	c := newCluster(t, fmt.Sprintf(`
  provider:
    local: {preloadImages: [busybox.tar]}
  kubernetes: {version: 1.34.3}
  assets: {folder: assets, mirrors: ["%[1]s/empty", "%[1]s"]}
  nodeGroups:
    - {name: control, role: control-plane}
`, mirror.URL))
	c.wrapper = wrapper
	// The programs are left out of the folder, so machines must download them.
	for _, key := range []string{"machine", "kubernetes/v1.34.3/" + runtime.GOARCH + "/images"} {
		testrig.Must(t, os.MkdirAll(filepath.Dir(c.path("assets", key)), 0o755))
		testrig.Must(t, os.Symlink(filepath.Join(folder, key), c.path("assets", key)))
	}
	c.converge()
	testrig.Contains(t, c.ok("logs", "control-1"), "a mirror failed", mirror.URL+"/empty/")

	probe := mirror.URL + "/cni-plugins/"
	const kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf "
	c.ssh("control-1", "timeout 120 sh -c 'until "+kubectl+"get serviceaccount default; do sleep 1; done'")
	const onTheMachine = `--overrides '{"spec": {"nodeName": "control-1"}}'`
	c.ssh("control-1", kubectl+"run probe --image localhost/busybox:test "+onTheMachine+" --command -- sleep 600")
	c.ssh("control-1", kubectl+"wait --for condition=Ready pod/probe --timeout 2m")
	testrig.Contains(t, c.ssh("control-1", kubectl+"exec probe -- timeout 20 wget -qO- "+probe), runtime.GOARCH)

	c.edit(`, mirrors: ["`+mirror.URL+`/empty", "`+mirror.URL+`"]`, "")
	c.edit("local: {", "local: {egress: false, ")
	testrig.Contains(t, c.ok("plan"), "egress = true -> false")
}

// outsideWorld returns the command that enters a new network namespace, and listeners in it.
func outsideWorld(t *testing.T, count int) (wrapper []string, listeners []net.Listener) {
	runtime.LockOSThread()
	home, err := netns.Get()
	testrig.Must(t, err)
	defer home.Close()
	namespace, err := netns.New()
	testrig.Must(t, err)
	t.Cleanup(func() { _ = namespace.Close() })
	loopback, err := netlink.LinkByName("lo")
	testrig.Must(t, err)
	testrig.Must(t, netlink.LinkSetUp(loopback))
	testrig.Must(t, netlink.AddrAdd(loopback, &netlink.Addr{IPNet: netlink.NewIPNet(net.ParseIP(mirrorAddress))}))
	for range count {
		listener, err := net.Listen("tcp4", mirrorAddress+":0")
		testrig.Must(t, err)
		listeners = append(listeners, listener)
	}
	testrig.Must(t, netns.Set(home))
	runtime.UnlockOSThread()
	return []string{"nsenter", fmt.Sprintf("--net=/proc/%d/fd/%d", os.Getpid(), namespace)}, listeners
}
