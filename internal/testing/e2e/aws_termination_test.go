//go:build e2e && linux

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

// budgetedPod needs no pod network. Its budget keeps it from being evicted.
const budgetedPod = `---
{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: %[1]s}},
  spec: {nodeName: %[1]s, hostNetwork: true, automountServiceAccountToken: false, containers: [{name: pause, image: %[2]q}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s}, spec: {minAvailable: 1, selector: {matchLabels: {app: %[1]s}}}}
`

// leavingState prints whether a Node is cordoned, and its label that takes it out of load balancers.
const leavingState = `jsonpath={.spec.unschedulable},{.metadata.labels.node\.kubernetes\.io/exclude-from-external-load-balancers}`

func awaitThat(t *testing.T, what string, limit time.Duration, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// awaitRelease waits for less than the hook's timeout, which would release the machine too.
func (c *bootedCluster) awaitRelease(i awsrig.Instance) {
	c.t.Helper()
	awaitThat(c.t, i.ID+" is released", 90*time.Second, func() bool {
		_, held := c.account.Heartbeats(i)
		return !held
	})
	testrig.Equal(c.t, "whether it still runs", slices.Contains(newAmong(c.account.Instances(), nil), i.ID), false)
}

// expectDrainsBeforeTermination ends a worker that has joined, and a spot instance that is yet to boot, while planner is not running.
func (c *bootedCluster) expectDrainsBeforeTermination(worker, spot awsrig.Instance) {
	c.fleet.Boot(spot)
	pause := regexp.MustCompile(`sandbox_image = "(.*)"`).FindStringSubmatch(c.fleet.Read(worker, "/etc/containerd/config.toml"))[1]
	c.write("guarded.yaml", fmt.Sprintf(budgetedPod, worker.ID, pause)+fmt.Sprintf(budgetedPod, spot.ID, pause))
	c.expectJoined(spot)
	c.kubectl("apply", "-f", c.path("guarded.yaml"))
	c.kubectl("wait", "--for=condition=Ready", "pods", "--all", "--timeout=3m")

	c.step("a machine that its group ends is drained within its budgets, and then released", func(t *testing.T) {
		testrig.Equal(t, "whether a hook holds it", c.account.End(worker), true)
		c.account.Interrupt(spot)
		c.eventually("true,true", "get", "node", worker.ID, "-o", leavingState)
		awaitThat(t, "more time is asked for", time.Minute, func() bool {
			count, _ := c.account.Heartbeats(worker)
			return count > 0
		})
		testrig.Equal(t, "when its pod was deleted", c.kubectl("get", "pod", worker.ID, "-o", "jsonpath={.metadata.deletionTimestamp}"), "")
		c.kubectl("delete", "poddisruptionbudget", worker.ID)
		c.awaitRelease(worker)
		testrig.Lacks(t, c.kubectl("get", "pods"), worker.ID)
	})
	c.step("a spot instance is drained on its notice, and no hook holds it once planner has terminated it", func(t *testing.T) {
		c.eventually("true,true", "get", "node", spot.ID, "-o", leavingState)
		c.account.Do("", "ec2:CreateTags", "ResourceId.1", spot.ID, "Tag.1.Key", "planner/terminated", "Tag.1.Value", "true")
		testrig.Equal(t, "whether a hook holds it", c.account.End(spot), true)
		c.awaitRelease(spot)
		testrig.Contains(t, c.kubectl("get", "pods"), spot.ID)
	})
	c.step("a machine's boot log is on its console, with no secret", func(t *testing.T) {
		log := c.ok("logs", c.instances("control")[0].ID)
		testrig.Contains(t, log, "[certs]", "msg=done")
		testrig.Lacks(t, log, "PRIVATE KEY", `\r`)
	})
}

func TestAFailedBootOnAWSEndsTheApplyWithItsCause(t *testing.T) {
	t.Parallel()
	spec := strings.Replace(privateCluster(1), "count: 3", "count: 1", 1)
	spec = strings.Replace(spec, "1.34.3", "1.34.3, apiServer: {args: {tls-min-version: VersionTLS13}}", 1)
	c := newAWSCluster(t, awsrig.Start(t), spec)
	c.smallNodeup()
	c.ok(c.args("apply", "--yes", "--cloud-only")...)
	testrig.Equal(t, "the health checks that cannot reach a server with only TLS 1.3",
		c.account.Do("//TargetGroups/member[HealthCheckProtocol='HTTPS']/TargetGroupName", elbAction+"DescribeTargetGroups"), nil)

	// By the machine's own clock, it fails again two minutes later whenever its console is read.
	plane, clock := c.instances("control")[0].ID, time.Now().UTC()
	c.account.SetConsole(plane, func() string {
		clock = clock.Add(2 * time.Minute)
		return "E: no such package \x1b[2J\nplanner: the boot failed at " + clock.Format(time.RFC3339) + ": the image lacks containerd\n"
	})
	testrig.Contains(t, c.ok("logs", plane), `E: no such package \x1b[2J`)
	testrig.Contains(t, c.refused("logs", "i-0123456789abcdef0"), "has no machine")
	testrig.Contains(t, c.refused(c.args("apply", "--yes")...),
		plane+" keeps failing to boot: the image lacks containerd", "| E: no such package", "planner logs "+plane)
}

func TestAFlagThatTheAPIServerRefusesEndsTheApplyOnAWS(t *testing.T) {
	testrig.Soak(t)
	t.Parallel()
	c := newBootedCluster(t, "1.34.3, apiServer: {args: {no-such-flag: x}}", `
    - {name: control, role: control-plane, machineType: TYPE}`)
	c.flags = slices.DeleteFunc(c.flags, func(flag string) bool { return flag == "--cloud-only" })
	c.fleet.Sync()
	testrig.Contains(t, c.refused(c.args("apply", "--yes")...),
		"keeps failing to boot: kube-apiserver does not take the args", "unknown flag: --no-such-flag")
}

func TestAnAPIServerThatTurnsAwayHealthChecksOnAWS(t *testing.T) {
	testrig.Soak(t)
	t.Parallel()
	c := newBootedCluster(t, `1.34.3, apiServer: {args: {anonymous-auth: "false", tls-min-version: VersionTLS13}}`, `
    - {name: control, role: control-plane, machineType: TYPE}
    - {name: workers, count: 1, machineType: TYPE}`)
	c.fleet.Sync()
	c.expectJoined(c.account.Instances()...)
	testrig.Equal(t, "the healthy API servers", c.fleet.HealthyTargets(6443), 1)
	c.eventually("true", "-n", "kube-system", "get", "pod", "kube-apiserver-"+c.instances("control")[0].ID,
		"-o", "jsonpath={.status.containerStatuses[0].ready}")
}
