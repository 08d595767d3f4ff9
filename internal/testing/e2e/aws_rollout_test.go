//go:build e2e && linux

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/testing/testrig"
)

// newRunningCluster is a bootedCluster that planner can reach.
func newRunningCluster(t *testing.T, version, groups string) *bootedCluster {
	c := newBootedCluster(t, version, groups)
	c.bringUp()
	c.kubectl("create", "secret", "generic", "precious", "--from-literal=value=kept")
	return c
}

// bringUp boots the instances, and applies the cluster's contents.
// The controllers' images cannot be pulled here, so the chart that stands in for theirs only records its values.
func (c *bootedCluster) bringUp() {
	c.write("chart/Chart.yaml", "{apiVersion: v2, name: stand-in, version: 1.0.0}")
	c.write("chart/templates/values.yaml", `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-values}
data: {values: {{ toJson .Values | quote }}}`)
	c.edit("  nodeGroups:", `  addons:
    - {name: aws-cloud-controller-manager, chart: chart}
    - {name: aws-ebs-csi-driver, chart: chart}
  nodeGroups:`)
	c.flags = slices.DeleteFunc(c.flags, func(flag string) bool { return flag == "--cloud-only" })
	c.internet.Balancers.Store(&c.server)
	c.fleet.Sync()
	c.expectJoined(c.account.Instances()...)
	c.drive("", "apply")
}

// drive runs planner while the fleet follows its instances, and kills it at some progress, if that is set. It returns all that was printed.
func (c *bootedCluster) drive(killAt string, args ...string) string {
	c.t.Helper()
	cmd := c.command(append(c.args(args...), "--yes", "--verbose")...)
	log, err := os.Create(c.path("log"))
	testrig.Must(c.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	testrig.Must(c.t, cmd.Start())
	defer func() { _ = cmd.Process.Kill() }()
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			c.fleet.Sync()
			if (err != nil) != (killAt != "") {
				c.t.Fatalf("planner %s: %v\n%s", strings.Join(args, " "), err, c.read("log"))
			}
			if killAt == "" {
				c.expectNoChanges()
			}
			return c.read("log")
		case <-time.After(2 * time.Second):
			if killAt != "" && strings.Contains(c.read("log"), killAt) {
				_ = cmd.Process.Kill()
			}
			c.fleet.Sync()
		}
	}
}

// loseControlPlane ends the only one, and deletes its etcd volume.
func (c *bootedCluster) loseControlPlane() {
	c.fleet.Terminate(c.instances("control")[0])
	c.account.Do("", "ec2:DeleteVolume", "VolumeId", c.etcdVolumes()[0])
	testrig.Must(c.t, os.RemoveAll(c.fleet.Volume("control")))
}

func (c *bootedCluster) expectSecret() {
	c.t.Helper()
	c.eventually("a2VwdA==", "get", "secret", "precious", "-o", "jsonpath={.data.value}")
}

func TestUpgradeOnAWS(t *testing.T) {
	testrig.Soak(t)
	c := newRunningCluster(t, "1.35.4", `
    - {name: control, role: control-plane, count: 3, machineType: TYPE}
    - {name: workers, count: 1, machineType: TYPE}`)

	c.step("each control plane is replaced in its slot, then kube-proxy moves, and then the workers", func(t *testing.T) {
		before := c.account.Instances()
		c.edit("1.35.4", "1.36.3")
		testrig.Contains(t, c.refused(c.args("plan", "--only", "workers")...), "newer than a control plane that is held back")
		testrig.Contains(t, c.drive("terminating ", "apply"),
			"in its slot, keeping its volume", "saved the snapshot", "kubernetes of NodeupConfig/control")
		testrig.Equal(t, "the machines that have gone", len(newAmong(before, c.account.Instances())), 1)
		c.drive("", "apply")
		testrig.Equal(t, "the new machines", len(newAmong(c.account.Instances(), before)), 4)
		testrig.Contains(t, c.expectJoined(c.instances("control")...), "resuming from the etcd volume")
		// The Nodes of the machines that have gone are the cloud controller's to delete, and it does not run here.
		for _, instance := range c.account.Instances() {
			c.expectVersion("1.36.3", instance.ID)
		}
		c.expectVoters(c.instances("control")[0], "control", "control-2", "control-3")
		c.expectSecret()
	})
	c.step("three shrink to one", func(t *testing.T) {
		c.edit("count: 3", "count: 1")
		testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "--allow-delete")
		c.drive("", "apply", "--allow-delete")
		c.expectVoters(c.instances("control")[0], "control")
		c.expectSecret()
	})
}

func TestRotationAndRestoreOnAWS(t *testing.T) {
	testrig.Soak(t)
	c := newRunningCluster(t, "1.34.3", `
    - {name: control, role: control-plane, machineType: TYPE}
    - {name: workers, count: 1, machineType: TYPE}`)

	c.step("the control plane takes snapshots by itself", func(t *testing.T) {
		testrig.Equal(t, "the snapshots", len(strings.Fields(c.ok("snapshot", "--list"))), 1)
	})
	c.step("restore rebuilds one whose volume is lost", func(t *testing.T) {
		c.ok("snapshot")
		c.kubectl("create", "configmap", "later")
		testrig.Contains(t, c.refused(c.args("restore", "--yes")...), "--allow-delete")
		c.loseControlPlane()
		testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "planner restore")
		c.drive("", "restore")
		c.expectSecret()
		testrig.Lacks(t, c.kubectl("get", "configmaps"), "later")
		c.expectJoined(c.instances("workers")...)
	})
	c.step("after a rotation of the CA its old clients are rejected", func(t *testing.T) {
		c.write("old", c.read("kubeconfig"))
		testrig.Contains(t, c.drive("", "rotate", "kubernetes-ca", "--to", "distrust"), "the API pauses", "has ended")
		c.login()
		c.expectSecret()
		answer, _ := testrig.NewKubectl(t, c.path("old")).Try("--insecure-skip-tls-verify", "get", "nodes")
		testrig.Contains(t, answer, "logged in")
	})
}

func TestRestoreOverAControlPlaneOnAWS(t *testing.T) {
	testrig.Soak(t)
	c := newRunningCluster(t, "1.34.3", `
    - {name: control, role: control-plane, machineType: TYPE}
    - {name: workers, count: 1, machineType: TYPE}`)
	c.ok("snapshot")
	c.kubectl("create", "configmap", "later")
	before, volumes, snapshots := c.account.Instances(), c.etcdVolumes(), strings.Fields(c.ok("snapshot", "--list"))

	// The fleet does not follow this first run, so the test can blank the folder that stands in for the volume.
	c.killAt("removing control", c.args("restore", "--allow-delete")...)
	testrig.Equal(t, "the snapshots", len(strings.Fields(c.ok("snapshot", "--list"))), len(snapshots)+1)
	testrig.Must(t, os.Rename(c.fleet.Volume("control"), c.fleet.Volume("discarded")))
	c.drive("", "apply")
	c.expectSecret()
	testrig.Lacks(t, c.kubectl("get", "configmaps"), "later")
	testrig.Equal(t, "the new machines", len(newAmong(c.account.Instances(), before)), 2)
	c.expectNewEtcdVolume(volumes)
	testrig.Lacks(t, c.kubectl("get", "nodes"), before[0].ID)
	c.expectJoined(c.account.Instances()...)
}
