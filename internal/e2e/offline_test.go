//go:build e2e && linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/planner/planner/internal/testrig"
)

func TestOfflinePlanNeedsNoRootNetworkOrHome(t *testing.T) {
	testrig.NeedRoot(t)
	dir, err := os.MkdirTemp("", "planner-offline")
	testrig.Must(t, err)
	defer func() { testrig.Must(t, os.RemoveAll(dir)) }()
	testrig.Must(t, os.Chmod(dir, 0o755))
	for from, to := range map[string]string{"bin/planner": "planner", "examples/local.yaml": "cluster.yaml"} {
		data, err := os.ReadFile(testrig.Tool(t, from))
		testrig.Must(t, err)
		testrig.Must(t, os.WriteFile(filepath.Join(dir, to), data, 0o755))
	}
	asNobody := func(args ...string) (string, error) {
		cmd := exec.Command("./planner", args...)
		cmd.Dir, cmd.Env = dir, []string{}
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	for _, format := range []string{"text", "json"} {
		first, err := asNobody("plan", "--offline", "--verbose", "-o", format)
		testrig.Must(t, err)
		testrig.Contains(t, first, "local.NodeGroup/workers")
		for range 20 {
			again, _ := asNobody("plan", "--offline", "--verbose", "-o", format)
			testrig.Equal(t, "the plan", again, first)
		}
	}
	output, err := asNobody("apply", "--yes", "--store", "store")
	testrig.Fails(t, err, "exit status 1")
	testrig.Contains(t, output, "needs root", "sudo")
}
