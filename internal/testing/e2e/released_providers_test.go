//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

// Each provider rotates another keyset, and only this one a keyset that replaces the workers too.
func TestCarryingOnFromTheFirstReleaseOnLocal(t *testing.T) {
	testrig.Soak(t)
	c := newCluster(t, `
  provider: {local: {egress: false}}
  kubernetes: {version: 1.34.3, encryptSecrets: true}
  nodeGroups:
    - {name: control, role: control-plane}
    - {name: workers}
`)
	carryOn(carriedCluster{
		cluster: c,
		change:  c.convergeBy,
		machines: func() (machines []string) {
			pids := c.pids()
			for _, name := range slices.Sorted(maps.Keys(pids)) {
				machines = append(machines, fmt.Sprint(name, " ", pids[name]))
			}
			return machines
		},
		controlPlane: &carriedControlPlane{
			login:  func() { c.ok("kubeconfig", "--out", "kubeconfig") },
			keyset: "kubernetes-ca",
			killAt: "draining workers-1",
			stage:  "trust",
			lose:   func() { c.lose("control-1") },
		},
		outdated: "workers-",
	})
}

func TestCarryingOnFromTheFirstReleaseOnHetzner(t *testing.T) {
	testrig.Soak(t)
	c := newHetznerCluster(t, noControllers, "apiAccess: [0.0.0.0/0]", oneOfEach)
	c.edit("1.34.3", "1.34.3, encryptSecrets: true")
	carryOn(carriedCluster{
		cluster: c.cluster,
		change:  c.convergeBy,
		machines: func() (machines []string) {
			for name, server := range c.Servers() {
				machines = append(machines, fmt.Sprint(name, " ", server.ID))
			}
			return slices.Sorted(slices.Values(machines))
		},
		controlPlane: &carriedControlPlane{
			login:  func() { c.ok("kubeconfig", "--out", "kubeconfig") },
			keyset: "secrets-encryption",
			stage:  "promote",
			lose:   func() {}, // The restore goes over the one that is running.
		},
	})
	c.expectDestroyToLeaveNothing()
}

func TestCarryingOnFromTheFirstReleaseOnAWS(t *testing.T) {
	testrig.Soak(t)
	c := declareBootedCluster(t, "1.34.3", `
    - {name: control, role: control-plane, machineType: TYPE}
    - {name: workers, count: 1, machineType: TYPE}
`)
	carryOn(carriedCluster{
		cluster: c.cluster,
		flags:   []string{"--assets", testrig.Tool(t, "bin/assets")},
		permit:  c.account.GrantAll,
		create: func() {
			c.startFleet()
			c.bringUp()
		},
		change:   func(args ...string) string { return c.drive("", args...) },
		machines: c.instanceIDs,
		controlPlane: &carriedControlPlane{
			login:  c.login,
			keyset: "etcd-ca",
			stage:  "trust",
			lose:   c.loseControlPlane,
		},
		getsSaferDefaults: true,
	})
}

func TestCarryingOnFromTheFirstReleaseOnEKS(t *testing.T) {
	testrig.Soak(t)
	c := newAWSCluster(t, awsrig.Start(t), `apiVersion: planner/v1
kind: Cluster
metadata: {name: NAME}
spec:
  provider:
    eks:
      region: eu-west-1
      zones: [eu-west-1a, eu-west-1b]
      topology: public
      serviceAccounts: [{namespace: dns, name: external-dns, wellKnown: [externalDNS]}]
  network: {apiAccess: [0.0.0.0/0]}
  kubernetes: {version: "1.34"}
  nodeGroups:
    - {name: managed, count: 1, machineType: m5.large}
    - {name: own, manager: scaling-group, count: 1, machineType: m5.large}
`)
	empty := c.account.Inventory()
	c.serveEKS()
	c.write("kubeconfig", c.plane.Run("config", "view", "--raw", "--flatten"))
	carryOn(carriedCluster{
		cluster: c.cluster,
		permit:  c.account.GrantAll,
		change:  c.convergeBy,
		machines: func() []string {
			// EKS replaces a managed group's machines when its template or its release changes.
			machines := c.instanceIDs()
			for name, group := range c.managedGroups() {
				machines = append(machines, strings.Join([]string{name, *group.LaunchTemplate.Version, *group.ReleaseVersion}, " "))
			}
			return machines
		},
		getsSaferDefaults: true,
	})
	c.step("destroy leaves nothing", func(*testing.T) {
		c.ok("destroy", "--yes")
		c.expectDestroyed(empty)
	})
}

func TestCarryingOnFromTheFirstReleaseOnAnExistingCluster(t *testing.T) {
	testrig.Soak(t)
	c := newExisting(t, testrig.StartControlPlane(t))
	carryOn(carriedCluster{cluster: c, change: c.convergeBy, machines: func() []string { return nil }})
}

// convergeBy runs a command that changes the cluster, checks that the next plan is empty, and returns what the command printed.
func (c *cluster) convergeBy(args ...string) string {
	c.t.Helper()
	printed := c.ok(append(args, "--yes")...)
	testrig.Contains(c.t, c.ok("plan", "--detailed-exitcode"), "No changes")
	return printed
}

func (c *awsCluster) instanceIDs() []string {
	return slices.Sorted(slices.Values(newAmong(c.account.Instances(), nil)))
}
