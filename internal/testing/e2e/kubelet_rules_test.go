//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/hetzner"
)

// kubeletAccepts has a real kubelet validate its settings. It runs with no privilege and no network,
// and its kubeconfig is missing, so one that accepts them stops right after.
func kubeletAccepts(t *testing.T, dir, settings string) (bool, string) {
	const nobody = 65534
	config := "---\n{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, " + settings + "}"
	testrig.Must(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o644))
	program, err := os.Open(testrig.Tool(t, ".tools/assets/kubernetes/v1.34.3/"+runtime.GOARCH+"/kubelet"))
	testrig.Must(t, err)
	defer program.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// The program is passed as an open file, since that user may not be able to enter the project's folder.
	cmd := exec.CommandContext(ctx, "/proc/self/fd/3", "--config=config.yaml", "--kubeconfig=missing", "--root-dir="+dir, "--cert-dir="+dir)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = dir, []string{}, []*os.File{program}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	output, err := cmd.CombinedOutput()
	testrig.Fails(t, err, "exit status 1")
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	last := lines[len(lines)-1]
	testrig.Lacks(t, last, "failed to decode")
	return strings.Contains(last, "kubeconfig") && strings.Contains(last, "missing"), last
}

func TestKubeletRulesAreARealKubelets(t *testing.T) {
	t.Parallel()
	testrig.NeedRoot(t)
	dir := t.TempDir()
	testrig.Must(t, os.Chmod(filepath.Dir(dir), 0o755))
	testrig.Must(t, os.Chmod(dir, 0o777))
	const spec = `{apiVersion: planner/v1, kind: Cluster, metadata: {name: demo}, spec: {kubernetes: {version: 1.34.3},
  provider: {hetzner: {location: fsn1}}, network: {sshAccess: [203.0.113.0/24], apiAccess: [203.0.113.0/24]},
  nodeGroups: [{name: control, role: control-plane, machineType: cx23, kubelet: {%s}}]}}`
	for _, c := range []struct{ settings, good, bad string }{
		{"imageGCHighThresholdPercent: %s", "81", "80"},
		{"imageGCHighThresholdPercent: %s", "100", "101"},
		{"imageGCLowThresholdPercent: %s", "84", "85"},
		{"imageGCHighThresholdPercent: 10, imageGCLowThresholdPercent: %s", "0", "10"},
		{"imageMaximumGCAge: %s", "121s", "2m"},
		{"imageMaximumGCAge: %s", "0s", "-1s"},
		{"containerLogMaxFiles: %s", "2", "1"},
		{"containerLogMaxWorkers: %s", "1", "0"},
		{"containerLogMonitorInterval: %s", "3s", "2s"},
		{"nodeLeaseDurationSeconds: %s", "0", "-1"},
		{"nodeStatusMaxImages: %s", "-1", "-2"},
		{"oomScoreAdj: %s", "-1000", "-1001"},
		{"iptablesDropBit: %s", "31", "32"},
		{"port: %s", "0", "65536"},
		{"kubeAPIQPS: %s", "0", "-1"},
		{"maxParallelImagePulls: %s", "5", "0"},
		{"serializeImagePulls: true, maxParallelImagePulls: %s", "1", "2"},
		{"hairpinMode: %s", "hairpin-veth", "veth"},
		{"topologyManagerPolicy: %s", "restricted", "Restricted"},
		{"topologyManagerScope: %s", "pod", "node"},
		{"memorySwap: {swapBehavior: %s}", "LimitedSwap", "UnlimitedSwap"},
		{"memoryThrottlingFactor: %s", "1", "1.1"},
		{"tlsMinVersion: %s", "VersionTLS13", "TLS13"},
		{"shutdownGracePeriod: %s", "1s", "999ms"},
		{"shutdownGracePeriod: 30s, shutdownGracePeriodCriticalPods: %s", "30s", "31s"},
		{"shutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: 9}], shutdownGracePeriod: %s", "0s", "9s"},
		{"enforceNodeAllocatable: [pods, %s], kubeReservedCgroup: /a", "kube-reserved", "system-reserved"},
		{"enforceNodeAllocatable: [%s]", "none", "none, pods"},
		{"cgroupsPerQOS: false%s", ", enforceNodeAllocatable: [none]", ""},
		{"reservedSystemCPUs: %q", "0-1,4", "0..1"},
		{"reservedSystemCPUs: '0', kubeReservedCgroup: %q", "", "/a"},
		{"systemCgroups: /a, cgroupRoot: %q", "/", ""},
		{"podLogsDir: %s", "/var/log/a", "/var/log/a/"},
	} {
		for value, want := range map[string]bool{c.good: true, c.bad: false} {
			settings := fmt.Sprintf(c.settings, value)
			loader := models.Loader{Providers: []models.Rules{hetzner.Rules{}}}
			_, err := loader.Load([]models.Source{{Name: "c.yaml", Data: fmt.Appendf(nil, spec, settings)}})
			if accepted, complaint := kubeletAccepts(t, dir, settings); accepted != want || (err == nil) != want {
				t.Errorf("%s: planner says %v, and the kubelet %.400s", settings, err, complaint)
			}
		}
	}
}
