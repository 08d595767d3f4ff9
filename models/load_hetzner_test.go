package models_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

const onHetzner = `apiVersion: planner/v1
kind: Cluster
metadata: {name: edge}
spec:
  network: {apiAccess: [203.0.113.0/24], sshAccess: [198.51.100.7/32]}
  kubernetes: {version: 1.34.3}
  provider:
    hetzner: {location: fsn1}
  nodeGroups:
    - {name: control, role: control-plane, machineType: cx23}
`

func TestEachMistakeOnHetznerIsOneErrorWithItsLine(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(onHetzner, from, to, 1) }
	provider := func(fields string) string { return edit("location: fsn1", "location: fsn1, "+fields) }
	network := func(fields string) string { return edit("apiAccess", fields+", apiAccess") }
	group := func(fields string) string {
		return onHetzner + "    - {name: web, machineType: cx23, " + fields + "}\n"
	}
	k3s := func(spec string) string { return strings.Replace(spec, "version:", "distribution: k3s, version:", 1) }
	crowded := strings.NewReplacer(
		"fsn1", "fsn1, communication: public",
		"apiAccess", "nodePortAccess: "+ranges(100)+", apiAccess",
		"[198.51.100.7/32]", ranges(10),
	)
	for _, c := range []struct {
		spec string
		line int
		want string
	}{
		{edit("fsn1", "fsn"), 8, `did you mean "fsn1"?`},
		{provider("os: microos"), 8, "only for k3s"},
		{provider("endpoint: wireguard"), 8, "no WireGuard mesh"},
		{provider("endpoint: internal"), 5, "no public address"},
		{provider("communication: wireguard, cloudController: true"), 8, "fails on a Node"},
		{provider("communication: wireguard, wireguardCIDR: 172.31.0.0/16"), 8, "every server's gateway"},
		{provider("communication: wireguard, wireguardCIDR: 10.96.0.0/16"), 8, "overlaps"},
		{provider("wireguardCIDR: 172.20.0.0/16"), 8, "communication is not wireguard"},
		{provider("sshKeys: [hello]"), 8, "one public key"},
		{provider("controllerToken: in-the-spec"), 8, "either {fromEnv"},
		{edit(", sshAccess: [198.51.100.7/32]", ""), 5, "over SSH"},
		{edit("apiAccess: [203.0.113.0/24], ", ""), 5, "nobody could reach"},
		{edit("198.51.100.7/32", "'2001:db8::/32'"), 5, "list an IPv4 range"},
		{edit("203.0.113.0/24", "pl-1234"), 5, "is not a range"},
		{network("cidr: 10.0.0.0/24"), 5, "each group gets a /24"},
		{network("podCIDR: 10.244.0.0/16"), 5, "needs a /9"},
		{k3s(network("cni: bridge")), 5, "k3s has Flannel"},
		{k3s(edit("version:", "etcd: {resources: {requests: {cpu: 1}}}, version:")), 6, "in no pod"},
		{edit(", machineType: cx23", ""), 10, "a server type is required"},
		{group("locations: [ash]"), 11, "outside eu-central"},
		{group("addressBlock: 66"), 11, "would both have block 66"},
		{group("count: 99"), 9, "do not fit"},
		{group("count: 98"), 9, "100 servers, a rollout's spares included"},
		{crowded.Replace(group("count: 96")), 5, "507 rules"},
		{group("spot: {}"), 11, "no such setting"},
		{group("role: control-plane"), 11, "one control-plane group"},
		{sound + "      locations: [fsn1]\n", 14, "only Hetzner"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := load(c.spec)
			testrig.Fails(t, err, fmt.Sprintf("c.yaml:%d:", c.line), c.want)
			testrig.Lacks(t, err.Error(), "\n")
		})
	}
}

func ranges(count int) string {
	var all []string
	for i := range count {
		all = append(all, fmt.Sprintf("198.51.100.%d/32", i))
	}
	return "[" + strings.Join(all, ", ") + "]"
}
