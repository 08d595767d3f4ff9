//go:build e2e && linux

package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/testing/testrig"
)

// A cluster is a spec in a folder of its own, with its store and its machines beside it.
type cluster struct {
	t         *testing.T
	name, dir string
	// These, if set, are the commands that planner and kubectl are run under.
	wrapper, kubectlWrapper []string
	// program, if set, is the build of planner to run in place of the present one.
	program string
	// plane is the server of an existing cluster.
	plane *testrig.ControlPlane
	// transcript is all that planner has printed, its kubeconfig aside.
	transcript strings.Builder
	// beforeCommand, if set, runs ahead of each of planner's commands.
	beforeCommand func()
}

// newCluster writes a spec with the given body, and destroys the cluster when the test ends.
func newCluster(t *testing.T, body string) *cluster {
	testrig.NeedRoot(t)
	c := &cluster{t: t, name: "e2e-" + strings.ToLower(rand.Text()[:6]), dir: t.TempDir()}
	testrig.Must(t, os.Symlink(testrig.Tool(t, ".tools/images/busybox.tar"), c.path("busybox.tar")))
	shareCache(t, c.path("local"))
	c.write("cluster.yaml", "apiVersion: planner/v1\nkind: Cluster\nmetadata: {name: "+c.name+"}\nspec:"+body)
	t.Cleanup(func() {
		c.t = t
		c.ok("destroy", "--yes")
		if remains := testrig.Remains(t, c.name); len(remains) > 0 {
			t.Errorf("destroy left:\n%s", strings.Join(remains, "\n"))
		}
		for _, folder := range []string{"store", "local"} {
			if _, err := os.Stat(c.path(folder, c.name)); err == nil {
				t.Errorf("destroy left its %s folder", folder)
			}
		}
	})
	return c
}

// shareCache has the tests' clusters use one cache, as those of a user do. It lies where their folders can link to it.
func shareCache(t *testing.T, localDir string) {
	shared := filepath.Join(os.TempDir(), "planner-test-cache")
	testrig.Must(t, os.MkdirAll(shared, 0o700))
	testrig.Must(t, os.MkdirAll(localDir, 0o755))
	testrig.Must(t, os.Symlink(shared, filepath.Join(localDir, ".cache")))
}

// step runs one part of a long test, which ends at the first that fails.
func (c *cluster) step(name string, f func(t *testing.T)) {
	parent := c.t
	passed := parent.Run(name, func(t *testing.T) {
		c.t = t
		f(t)
	})
	c.t = parent
	if !passed {
		parent.FailNow()
	}
}

func (c *cluster) path(elements ...string) string {
	return filepath.Join(append([]string{c.dir}, elements...)...)
}

func (c *cluster) read(elements ...string) string {
	data, err := os.ReadFile(c.path(elements...))
	testrig.Must(c.t, err)
	return string(data)
}

func (c *cluster) write(name, content string) {
	testrig.Must(c.t, os.MkdirAll(filepath.Dir(c.path(name)), 0o755))
	testrig.Must(c.t, os.WriteFile(c.path(name), []byte(content), 0o600))
}

// edit changes the spec.
func (c *cluster) edit(from, to string) {
	c.t.Helper()
	testrig.Contains(c.t, c.read("cluster.yaml"), from)
	c.write("cluster.yaml", strings.Replace(c.read("cluster.yaml"), from, to, 1))
}

// editAll takes pairs of old and new text.
func (c *cluster) editAll(pairs []string) {
	c.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		c.edit(pair[0], pair[1])
	}
}

func (c *cluster) command(args ...string) *exec.Cmd {
	if c.beforeCommand != nil {
		c.beforeCommand()
	}
	args = slices.Concat(c.wrapper, []string{cmp.Or(c.program, testrig.Tool(c.t, "bin/planner"))}, args)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = c.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + c.dir,
		"PLANNER_STORE=" + c.path("store"),
		"PLANNER_LOCAL_DIR=" + c.path("local"),
	}
	return cmd
}

func (c *cluster) run(args ...string) (stdout, stderr string, err error) {
	var out, errOut bytes.Buffer
	cmd := c.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err = cmd.Run()
	c.transcript.WriteString(out.String() + errOut.String())
	return out.String(), errOut.String(), err
}

// ok returns the stdout of a command that must succeed.
func (c *cluster) ok(args ...string) string {
	c.t.Helper()
	stdout, stderr, err := c.run(args...)
	if err != nil {
		c.t.Fatalf("planner %s: %v\n%s%s", strings.Join(args, " "), err, stdout, stderr)
	}
	return stdout
}

// refused returns the stderr of a command that must exit 1.
func (c *cluster) refused(args ...string) string {
	c.t.Helper()
	stdout, stderr, err := c.run(args...)
	if err == nil || err.Error() != "exit status 1" {
		c.t.Fatalf("planner %s: want exit status 1, got %v\n%s%s", strings.Join(args, " "), err, stdout, stderr)
	}
	return stderr
}

// converge applies, and checks that the next plan is empty. It returns the plan that it applied.
func (c *cluster) converge(flags ...string) string {
	c.t.Helper()
	plan := c.ok(append([]string{"apply", "--yes"}, flags...)...)
	testrig.Contains(c.t, c.ok("plan", "--detailed-exitcode"), "No changes")
	if c.plane == nil {
		c.ok("kubeconfig", "--out", "kubeconfig")
	}
	return plan
}

// applyUntil starts an apply, and returns when it has reported the given progress.
func (c *cluster) applyUntil(progress string, flags ...string) (*exec.Cmd, io.Reader) {
	c.t.Helper()
	return c.runUntil(progress, append([]string{"apply", "--yes"}, flags...)...)
}

func (c *cluster) runUntil(progress string, args ...string) (*exec.Cmd, io.Reader) {
	c.t.Helper()
	cmd := c.command(append(args, "--verbose")...)
	pipe, err := cmd.StderrPipe()
	testrig.Must(c.t, err)
	testrig.Must(c.t, cmd.Start())
	c.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	var seen string
	for stderr := bufio.NewReader(pipe); ; {
		line, err := stderr.ReadString('\n')
		seen += line
		if strings.Contains(line, progress) {
			return cmd, stderr
		}
		if err != nil {
			c.t.Fatalf("planner ended without %q:\n%s", progress, seen)
		}
	}
}

func (c *cluster) ssh(machine, command string) string {
	c.t.Helper()
	return strings.TrimSpace(c.ok("ssh", machine, "--", command))
}

// pids returns the init process of each running machine.
func (c *cluster) pids() map[string]int {
	var status struct {
		Machines []struct {
			Name string
			PID  int
		}
	}
	testrig.Must(c.t, json.Unmarshal([]byte(c.ok("status", "-o", "json")), &status))
	pids := map[string]int{}
	for _, m := range status.Machines {
		if m.PID != 0 {
			pids[m.Name] = m.PID
		}
	}
	return pids
}

func (c *cluster) kubectl(args ...string) string {
	c.t.Helper()
	return testrig.NewKubectl(c.t, c.path("kubeconfig"), c.kubectlWrapper...).Run(args...)
}

// expectNodes checks that these are the Nodes, and waits until they are Ready.
func (c *cluster) expectNodes(names ...string) {
	c.t.Helper()
	testrig.Equal(c.t, "the Nodes", strings.Fields(c.kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}")), names)
	c.kubectl("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=2m")
}

// eventually is for what Kubernetes does in its own time.
func (c *cluster) eventually(want string, args ...string) {
	c.t.Helper()
	testrig.NewKubectl(c.t, c.path("kubeconfig"), c.kubectlWrapper...).Eventually(3*time.Minute, want, args...)
}

func (c *cluster) awaitLog(machine, text string) {
	c.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !strings.Contains(c.ok("logs", machine), text); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("%s has not logged %q:\n%s", machine, text, c.ok("logs", machine))
		}
	}
}
