//go:build e2e && linux && upstream

package e2e

import (
	"encoding/xml"
	"flag"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/planner/planner/internal/providers/hetzner/hetznerrig"
	"github.com/planner/planner/internal/testing/testrig"
)

var (
	suiteVersion = flag.String("suite.version", "", "the version of Kubernetes whose suite scripts/conformance.sh has built")
	suiteFocus   = flag.String("suite.focus", "", "a pattern that chooses among the suite's tests")
	suiteProcs   = flag.Int("suite.procs", 8, "how many of the suite's tests run at once")
)

// TestUpstreamSuite runs Kubernetes's own conformance and NetworkPolicy tests on each of planner's pod networks.
func TestUpstreamSuite(t *testing.T) {
	images := filepath.Join(t.TempDir(), "images.tar")
	writeSuiteImages(t, images)

	t.Run("local", func(t *testing.T) {
		const address = "127.0.0.1:15000"
		mirror, host := newSuiteMirror(t)
		c := newCluster(t, `
  provider: {local: {egress: false}}
  registryMirrors: {`+host+`: ["http://`+address+`"]}
  kubernetes: {version: `+*suiteVersion+`}
  nodeGroups:
    - {name: control, role: control-plane}
    - {name: workers, count: 2}
`)
		c.converge()
		c.ok("image", "load", images)
		for _, pid := range c.pids() {
			listener := testrig.ListenIn(t, fmt.Sprintf("/proc/%d/ns/net", pid), address)
			go func() { _ = http.Serve(listener, mirror) }()
		}
		c.runSuite(c.pids()["control-1"])
	})
	t.Run("vxlan", func(t *testing.T) { runSuiteOnHetzner(t, "internal", images) })
	t.Run("wireguard", func(t *testing.T) { runSuiteOnHetzner(t, "wireguard", images) })
}

func runSuiteOnHetzner(t *testing.T, communication, images string) {
	c := newHetznerCluster(t, noControllers+", communication: "+communication, "apiAccess: ["+hetznerrig.Operator+"]", `
  kubernetes: {version: `+*suiteVersion+`}
  nodeGroups:
    - {name: control, role: control-plane, machineType: cx23}
    - {name: web, count: 2, machineType: cx33}
`)
	mirror, host := newSuiteMirror(t)
	url := c.Serve(netip.MustParsePrefix(hetznerrig.Operator).Addr().String(), mirror)
	c.edit("  nodeGroups:", fmt.Sprintf("  registryMirrors: {%s: [%q]}\n  nodeGroups:", host, url))
	c.converge()
	c.loadImages(images, "edge-control-1", "edge-web-1", "edge-web-2")
	c.runSuite(c.PID("edge-control-1"))
	c.expectDestroyToLeaveNothing()
}

func suiteFile(t *testing.T, name string) string {
	return testrig.Tool(t, filepath.Join(".tools/conformance", "v"+*suiteVersion, name))
}

// runSuite runs the tests in the network of a control plane's process, so that nothing that they send can leave.
// It leaves their log and their report beside the suite.
func (c *cluster) runSuite(controlPlane int) {
	t := c.t
	inside := regexp.MustCompile(`server: .*`).ReplaceAllString(c.read("kubeconfig"), "server: https://127.0.0.1:6443")
	c.write("kubeconfig", inside)
	c.kubectlWrapper = []string{"nsenter", "--net", "--target", fmt.Sprint(controlPlane)}
	c.kubectl("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=2m")
	report := filepath.Join(suiteFile(t, "."), filepath.Base(t.Name()))
	testrig.Must(t, os.RemoveAll(report+".xml"))
	log, err := os.Create(report + ".log")
	testrig.Must(t, err)
	defer log.Close()
	t.Logf("the suite's log is %s", log.Name())

	args := slices.Concat(c.kubectlWrapper, []string{
		suiteFile(t, "ginkgo"), "--no-color", "--silence-skips", "--fail-on-empty", "-v", "--timeout=4h",
		fmt.Sprint("--procs=", *suiteProcs), "--label-filter=" + suiteLabels(t), "--focus=" + *suiteFocus,
		"--output-dir=" + filepath.Dir(report), "--junit-report=" + filepath.Base(report) + ".xml",
		suiteFile(t, "e2e.test"), "--",
		"--provider=skeleton", "--disable-log-dump", "--dump-logs-on-failure=false", "--kubeconfig=" + c.path("kubeconfig"),
		"--kubectl-path=" + testrig.Tool(t, ".tools/programs/v"+*suiteVersion+"/kubectl"),
	})
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = c.dir // In a Go module, ginkgo would ask the network about its own version.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + c.dir, "TMPDIR=" + t.TempDir()}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Run(); err != nil {
		t.Errorf("the suite failed: %v", err)
	}
	reportSuite(t, report+".xml")
	// The suite has made and deleted much around planner's own objects, and none of that is drift.
	testrig.Contains(t, c.ok("plan", "--detailed-exitcode"), "No changes")
}

func suiteLabels(t *testing.T) string {
	const labels = "Conformance || Feature: containsAny NetworkPolicy"
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_SCTP)
	if err != nil {
		t.Logf("the policies' tests of SCTP cannot run, since this kernel gives no such socket: %v", err)
		return "(" + labels + ") && !(Feature: containsAny SCTPConnectivity)"
	}
	testrig.Must(t, unix.Close(socket))
	return labels
}

// A suiteResult is one test in the suite's JUnit report.
type suiteResult struct {
	Name    string `xml:"name,attr"`
	Status  string `xml:"status,attr"`
	Skipped struct {
		Message string `xml:"message,attr"`
	} `xml:"skipped"`
}

// reportSuite prints the counts, and names each test that was chosen and did not pass.
func reportSuite(t *testing.T, path string) {
	data, err := os.ReadFile(path)
	testrig.Must(t, err)
	var report struct {
		Results []suiteResult `xml:"testsuite>testcase"`
	}
	testrig.Must(t, xml.Unmarshal(data, &report))
	for _, label := range []string{"[Conformance]", "[Feature:NetworkPolicy]"} {
		chosen, passed := 0, 0
		for _, result := range report.Results {
			// A test that was not chosen is skipped with no reason.
			if !strings.Contains(result.Name, label) || result.Skipped.Message == "skipped" {
				continue
			}
			chosen++
			if result.Status == "passed" {
				passed++
			} else {
				t.Errorf("%s: %s %s", result.Status, result.Name, result.Skipped.Message)
			}
		}
		t.Logf("%s: %d of %d passed", label, passed, chosen)
		if chosen == 0 && *suiteFocus == "" {
			t.Errorf("no test with %s was run", label)
		}
	}
}
