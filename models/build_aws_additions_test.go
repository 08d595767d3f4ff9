package models_test

import (
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

func TestTheSpecCanDeclareMoreRules(t *testing.T) {
	const (
		workers = "{name: web, machineType: m7i.large}"
		vpn     = "10.9.0.0/16"
		group   = "sg-0123456789abcdef0"
		ingress = "ingress: [{port: 22, from: [" + vpn + "]}, {protocol: udp, port: 8000, toPort: 8100, from: [" + vpn + "]}, " +
			"{protocol: all, from: [" + group + "]}]"
	)
	// The first rule is one that sshAccess asks for too.
	onAWS := planAWS(t, "zones: [eu-west-1a], "+ingress, "sshAccess: ["+vpn+"]", workers)
	testrig.Equal(t, "what the VPN reaches on aws", onAWS.rulesWith(vpn),
		[]string{"control-plane-tcp-22-from-" + vpn, "worker-tcp-22-from-" + vpn, "worker-udp-8000-8100-from-" + vpn})
	testrig.Equal(t, "the rule's source", onAWS.field("aws.SecurityGroupRule/worker-all-from-"+group, "sourceGroup"), group)
	onAWS.checkEveryOrigin()

	onEKS := planEKS(t, ingress, "sshAccess: ["+vpn+"]", workers)
	testrig.Equal(t, "the rules on eks", onEKS.rulesWith("nodes-"),
		[]string{"nodes-all-from-" + group, "nodes-tcp-22-from-" + vpn, "nodes-udp-8000-8100-from-" + vpn})
	onEKS.checkEveryOrigin()
}

func TestEverySubnetGetsTheProvidersRoutes(t *testing.T) {
	const peering, list = "pcx-0123456789abcdef0", "pl-0123456789abcdef0"
	const routes = "routes: [{cidr: 10.9.0.0/16, target: " + peering + "}, {prefixList: " + list + ", target: " + peering + "}]"
	p := planAWS(t, "zones: [eu-west-1a], "+routes, "")
	for _, table := range []string{"aws.RouteTable/private-eu-west-1a", "aws.RouteTable/public-eu-west-1a"} {
		testrig.Equal(t, table+"'s route to the range", p.field(table, `routes["10.9.0.0/16"].target`), peering)
		testrig.Equal(t, table+"'s route to the list", p.field(table, "routes."+list+".target"), peering)
	}
	p.checkEveryOrigin()
}
