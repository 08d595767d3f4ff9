package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

func expectKopsOnHetzner(t *testing.T, input string) {
	plan := planOffline(t, input)
	groups := plan["hetzner.NodeGroup"]
	testrig.Equal(t, "the groups", len(groups), 2)
	testrig.Equal(t, "the first group's image", field[string](t, groups[0], "image"), "ubuntu-26.04")
	testrig.Equal(t, "the second group's locations", field[[]string](t, groups[1], "locations"), []string{"fsn1"})
	testrig.Equal(t, "whether the load balancer is public", field[bool](t, plan["hetzner.LoadBalancer"][0], "public"), true)
	imported, _, _ := planner(t, input, "import", "-f", "-")
	testrig.Equal(t, "the imported spec's plan", planOffline(t, imported), plan)
}

func TestKopssControlPlanesAreOneGroupOnHetzner(t *testing.T) {
	group := func(name, role, subnet, more string) string {
		const document = "---\n{apiVersion: kops.k8s.io/v1alpha2, kind: InstanceGroup, metadata: {name: %s}, " +
			"spec: {role: %s, subnets: [%s], machineType: cx23, minSize: 1, maxSize: 1%s}}\n"
		return fmt.Sprintf(document, name, role, subnet, more)
	}
	input := func(lastMaster, node string) string {
		const cluster = "{apiVersion: kops.k8s.io/v1alpha2, kind: Cluster, metadata: {name: shop.k8s.local}, " +
			"spec: {cloudProvider: hetzner, kubernetesVersion: 1.34.3, networkCIDR: 10.0.0.0/16,\n" +
			"  sshAccess: [0.0.0.0/0], kubernetesApiAccess: [0.0.0.0/0], " +
			"subnets: [{name: a, type: Public, zone: fsn1}, {name: b, type: Public, zone: hel1}]}}\n"
		masters := group("one", "Master", "a", "") + group("two", "Master", "b", "") + group("three", "Master", "a", lastMaster)
		return cluster + masters + group("web", "Node", "a", node)
	}
	merged := planOffline(t, input("", ""))["hetzner.NodeGroup"][0]
	testrig.Equal(t, "the control planes", field[int](t, merged, "count"), 3)
	testrig.Equal(t, "their locations", field[[]string](t, merged, "locations"), []string{"fsn1", "hel1"})
	for text, want := range map[string]string{
		input(", image: debian-12", ""):   "three differs from one",
		input(", manager: Fleet", ""):     `unknown value "Fleet"`,
		input("", ", rootVolumeSize: 9"):  "spec.rootVolumeSize: not supported",
		input("", ", taints: [a:Sooner]"): "<stdin>:10:",
	} {
		_, stderr, _ := planner(t, text, "validate", "-f", "-")
		testrig.Contains(t, stderr, want)
	}
}

func TestUserDataIsMeasuredForHetzner(t *testing.T) {
	script := `#!/bin/sh\n` + strings.Repeat(`echo;\n`, 5100)
	input := contentsOf(t, testrig.Root("examples", "hetzner.yaml")) +
		"    - {name: big, machineType: cx23, userData: [{name: blob, content: \"" + script + "\"}]}\n"
	_, stderr, _ := planner(t, input, "validate", "-f", "-")
	testrig.Contains(t, stderr, "spec.nodeGroups[4].userData", "Hetzner takes 32768", "the largest parts are blob")
}
