//go:build e2e && linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// asNobody returns planner for an unprivileged user, in a folder with copies of some files, by name.
func asNobody(t *testing.T, cloneFlags uintptr, copies map[string]string) func(args ...string) (string, error) {
	testrig.NeedRoot(t)
	dir, err := os.MkdirTemp("", "planner-nobody")
	testrig.Must(t, err)
	t.Cleanup(func() { testrig.Must(t, os.RemoveAll(dir)) })
	testrig.Must(t, os.Chmod(dir, 0o755))
	copies["planner"] = testrig.Tool(t, "bin/planner")
	for to, from := range copies {
		data, err := os.ReadFile(from)
		testrig.Must(t, err)
		testrig.Must(t, os.WriteFile(filepath.Join(dir, to), data, 0o755))
	}
	return func(args ...string) (string, error) {
		cmd := exec.Command("./planner", args...)
		cmd.Dir, cmd.Env = dir, []string{}
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: cloneFlags, Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
}

func TestOfflinePlanNeedsNoRootNetworkOrHome(t *testing.T) {
	t.Parallel()
	asNobody := asNobody(t, syscall.CLONE_NEWNET, map[string]string{"cluster.yaml": testrig.Root("examples", "local.yaml")})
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
