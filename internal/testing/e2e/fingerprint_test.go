//go:build e2e && linux

package e2e

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

func TestFingerprintOfTheRealPlugins(t *testing.T) {
	t.Parallel()
	c := &cluster{t: t, dir: t.TempDir()}
	c.write("net.d/lo.conf", `{"cniVersion": "1.0.0", "name": "lo", "type": "loopback"}`)
	plugins := testrig.Tool(t, ".tools/assets/cni-plugins/"+runtime.GOARCH+"/cni-plugins.tgz")
	testrig.Must(t, exec.Command("tar", "-C", c.dir, "--one-top-level=bin", "-xzf", plugins).Run())
	args := []string{"fingerprint", "--cni-config-dir", "net.d", "--cni-path", "missing:bin", "--timeout", "1m"}
	words := strings.Join(strings.Fields(c.ok(args...)), " ")
	for _, name := range []string{"bridge", "host-local", "loopback", "portmap", "ptp"} {
		testrig.Contains(t, words, "cni/lo lo.conf loopback",
			"plugins.cni.version."+name+" v1.8.0 0.1.0, 0.2.0, 0.3.0, 0.3.1, 0.4.0, 1.0.0, 1.1.0")
	}

	c.write("net.d/00-bad.conflist", "{")
	stdout, stderr, err := c.run(append(args, "-o", "json")...)
	testrig.Fails(t, err, "exit status 1")
	testrig.Contains(t, stdout, `"mode": "cni/lo"`, `"version": "v1.8.0"`)
	testrig.Contains(t, stderr, "net.d/00-bad.conflist:1:")
}
