package models_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

const controlPlaneGroup = "{name: control, role: control-plane, machineType: m7i.large}"

// planAWS takes the insides of spec.provider.aws and spec.network, and the groups beside the control plane.
func planAWS(t *testing.T, provider, network string, groups ...string) offlinePlan {
	t.Helper()
	return mustPlan(t,
		"kubernetes: {version: 1.34.3}",
		"provider: {aws: {region: eu-west-1, "+provider+"}}",
		"network: {"+network+"}",
		"nodeGroups: ["+strings.Join(append([]string{controlPlaneGroup}, groups...), ", ")+"]")
}

// planEKS is planAWS for a cluster on EKS in two zones.
func planEKS(t *testing.T, provider, network string, groups ...string) offlinePlan {
	t.Helper()
	return tryPlan(t,
		"kubernetes: {version: '1.34'}",
		"provider: {eks: {region: eu-west-1, zones: [eu-west-1a, eu-west-1b], "+provider+"}}",
		"network: {"+network+"}",
		"nodeGroups: ["+strings.Join(groups, ", ")+"]")
}

func TestEachZoneGetsItsShareOfTheNetwork(t *testing.T) {
	// A /16 has eight /19s. Zone a gets the second, and the first is split into a /22 for each zone's public subnet.
	for provider, want := range map[string]map[string]string{
		"zones: [eu-west-1c, eu-west-1a]": {
			"private-eu-west-1a": "10.0.32.0/19",
			"private-eu-west-1c": "10.0.96.0/19",
			"public-eu-west-1a":  "10.0.0.0/22",
			"public-eu-west-1c":  "10.0.8.0/22",
		},
		"zones: [eu-west-1b], topology: public": {"public-eu-west-1b": "10.0.64.0/19"},
	} {
		p := planAWS(t, provider, "cidr: 10.0.0.0/16")
		got := map[string]string{}
		for _, name := range p.names("aws.Subnet") {
			got[name] = p.field("aws.Subnet/"+name, "cidr")
		}
		testrig.Equal(t, provider, got, want)
	}
}

func TestOnlyEKSHasAPublicSubnetGiveOutAddresses(t *testing.T) {
	onEKS := planEKS(t, "", "")
	testrig.Equal(t, "a public subnet on EKS", onEKS.field("aws.Subnet/public-eu-west-1a", "publicIPs"), "true")
	testrig.Equal(t, "a private subnet on EKS", onEKS.field("aws.Subnet/private-eu-west-1a", "publicIPs"), "")
	onAWS := planAWS(t, "zones: [eu-west-1a]", "")
	testrig.Equal(t, "a public subnet on AWS", onAWS.field("aws.Subnet/public-eu-west-1a", "publicIPs"), "")
}

func TestAPrivateSubnetGetsItsWayOut(t *testing.T) {
	const (
		natA    = "aws.NATGateway/eu-west-1a"
		natB    = "aws.NATGateway/eu-west-1b"
		transit = "tgw-0123456789abcdef0"
	)
	for name, c := range map[string]struct {
		singleNAT, egressOfB string
		// nat and target are those of the default route of the private subnet b.
		nat, target     string
		nats, addresses int
	}{
		"one NAT a zone":     {singleNAT: "false", nat: natB, nats: 2, addresses: 2},
		"a single NAT":       {singleNAT: "true", nat: natA, nats: 1, addresses: 1},
		"an address of ours": {singleNAT: "false", egressOfB: "eipalloc-0123456789abcdef0", nat: natB, nats: 2, addresses: 1},
		"a transit gateway":  {singleNAT: "false", egressOfB: transit, target: transit, nats: 1, addresses: 1},
		"no way out":         {singleNAT: "false", egressOfB: "none", nats: 1, addresses: 1},
	} {
		t.Run(name, func(t *testing.T) {
			p := planAWS(t, "singleNAT: "+c.singleNAT+`, subnets: [
				{name: a, zone: eu-west-1a, cidr: 172.20.1.0/24},
				{name: b, zone: eu-west-1b, cidr: 172.20.2.0/24, egress: "`+c.egressOfB+`"},
				{name: out-b, type: public, zone: eu-west-1b, cidr: 172.20.3.0/24},
				{name: out-a, type: public, zone: eu-west-1a, cidr: 172.20.4.0/24}]`, "")
			const route = `routes["0.0.0.0/0"]`
			testrig.Equal(t, "b's NAT", p.field("aws.RouteTable/b", route+".nat"), c.nat)
			testrig.Equal(t, "b's other target", p.field("aws.RouteTable/b", route+".target"), c.target)
			testrig.Equal(t, "a's NAT", p.field("aws.RouteTable/a", route+".nat"), natA)
			testrig.Equal(t, "the subnet of a's NAT", p.field(natA, "subnet"), "aws.Subnet/out-a")
			testrig.Equal(t, "a public subnet's gateway", p.field("aws.RouteTable/out-b", route+".gateway"), "aws.InternetGateway/main")
			testrig.Equal(t, "the NATs", len(p.names("aws.NATGateway")), c.nats)
			testrig.Equal(t, "the addresses", len(p.names("aws.ElasticIP")), c.addresses)
		})
	}
}

// rulesWith returns the names of the firewall rules that contain a text.
func (p offlinePlan) rulesWith(text string) []string {
	return slices.DeleteFunc(p.names("aws.SecurityGroupRule"), func(name string) bool { return !strings.Contains(name, text) })
}

func TestTheFirewallOnAWSOpensOnlyWhatIsNamed(t *testing.T) {
	const (
		office  = "192.0.2.0/24"
		workers = "{name: web, machineType: m7i.large}"
		bastion = "{name: jump, role: bastion, machineType: t3.micro}"
	)
	for name, c := range map[string]struct {
		provider, list string
		groups         []string
		// want are the security groups and ports that the office can reach.
		want []string
	}{
		"SSH":            {list: "sshAccess", want: []string{"control-plane-tcp-22", "worker-tcp-22"}},
		"a bastion":      {list: "sshAccess", groups: []string{bastion}, want: []string{"bastion-tcp-22"}},
		"its balancer":   {list: "sshAccess", groups: []string{bastion}, provider: "ssh: {loadBalancer: {}}", want: []string{"ssh-tcp-22"}},
		"a public API":   {list: "apiAccess", want: []string{"api-public-tcp-443"}},
		"a private API":  {list: "apiAccess", provider: "api: {public: false}", want: []string{"api-internal-tcp-6443"}},
		"the node ports": {list: "nodePortAccess", want: []string{"worker-tcp-30000-32767", "worker-udp-30000-32767"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := planAWS(t, "zones: [eu-west-1a], "+c.provider, c.list+": ["+office+"]", append(c.groups, workers)...)
			var got []string
			for _, rule := range p.rulesWith(office) {
				got = append(got, strings.TrimSuffix(rule, "-from-"+office))
			}
			testrig.Equal(t, "what the office reaches", got, c.want)
			testrig.Equal(t, "what everyone reaches", len(p.rulesWith("0.0.0.0/0")), 0)
			p.checkEveryOrigin()
		})
	}
}

func TestWorkersReachEveryPortOfTheControlPlaneExceptEtcds(t *testing.T) {
	p := planAWS(t, "zones: [eu-west-1a]", "", "{name: web, machineType: m7i.large}")
	testrig.Equal(t, "the rules", p.rulesWith("-from-worker"), []string{
		"api-internal-tcp-3988-from-worker",
		"control-plane-icmp-from-worker",
		"control-plane-tcp-1-2378-from-worker",
		"control-plane-tcp-2382-65535-from-worker",
		"control-plane-udp-1-65535-from-worker",
		"worker-all-from-worker",
	})
}

func TestTheFirewallOnEKSOpensOnlyWhatIsNamed(t *testing.T) {
	const office = "[192.0.2.0/24]"
	for name, c := range map[string]struct {
		provider, network, group string
		want                     []string
	}{
		"nothing":      {},
		"a public API": {network: "apiAccess: " + office},
		"a private API": {
			provider: "api: {public: false}",
			network:  "apiAccess: " + office,
			want:     []string{"api-tcp-443-from-192.0.2.0/24"},
		},
		"SSH": {network: "sshAccess: " + office, want: []string{"nodes-tcp-22-from-192.0.2.0/24"}},
		"SSH to a group": {
			group: "ssh: {keyName: ops, from: [sg-0123456789abcdef0]}",
			want:  []string{"nodes-web-tcp-22-from-sg-0123456789abcdef0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := planEKS(t, c.provider, c.network, "{name: web, machineType: m7i.large, "+c.group+"}")
			testrig.Must(t, p.err)
			testrig.Equal(t, "the rules", p.names("aws.SecurityGroupRule"), c.want)
			p.checkEveryOrigin()
		})
	}
}

func TestARoleOnAWSGetsOnlyWhatItsMachinesNeed(t *testing.T) {
	const issuer = "issuer: {bucket: s3://open}"
	for _, c := range []struct {
		provider, role, statement string
		granted                   bool
	}{
		{role: "worker", statement: "ReadStore", granted: true},
		{role: "worker", statement: "Snapshots"},
		{role: "worker", statement: "AttachEtcd"},
		{role: "worker", statement: "PullImages"},
		{role: "worker", statement: "PullImages", provider: "iam: {containerRegistry: true}", granted: true},
		{role: "bastion", statement: "ReadStore"},
		{role: "control-plane", statement: "AttachEtcd", granted: true},
		{role: "control-plane", statement: "DisksUse", granted: true},
		{role: "control-plane", statement: "DisksUse", provider: "ebsCSIDriver: false"},
		{role: "control-plane", statement: "DisksUse", provider: issuer},
		{role: "aws-ebs-csi-driver", statement: "DisksUse", provider: issuer, granted: true},
	} {
		p := planAWS(t, "zones: [eu-west-1a], "+c.provider, "",
			"{name: web, machineType: m7i.large}", "{name: jump, role: bastion, machineType: t3.micro}")
		effect := p.field("aws.Role/"+c.role, "policy.Planner"+c.statement+".Effect")
		testrig.Equal(t, c.statement+" for "+c.role+" with {"+c.provider+"}", effect == "Allow", c.granted)
	}
}

func TestOnlyAControlPlaneCanReadTheKeys(t *testing.T) {
	p := planAWS(t, "zones: [eu-west-1a]", "", "{name: web, machineType: m7i.large}")
	const readable, keys = "policy.PlannerReadStore.Resource", "arn:aws:s3:::state/shop/secrets"
	testrig.Contains(t, p.field("aws.Role/control-plane", readable), keys)
	testrig.Contains(t, p.field("aws.Role/worker", readable), "arn:aws:s3:::state/shop/")
	testrig.Lacks(t, p.field("aws.Role/worker", readable), keys, "shop/*")
}

func TestANodeOnEKSHasTheCNIsPolicyOnlyIfTheCNINeedsIt(t *testing.T) {
	const policy = "policies: ['arn:aws:iam::aws:policy/X']"
	for name, c := range map[string]struct {
		provider, network, group string
		want                     bool
	}{
		"by default":          {want: true},
		"the CNI has a role":  {provider: "addons: [{name: vpc-cni, " + policy + "}]"},
		"or a pod identity":   {provider: "addons: [{name: vpc-cni, podIdentities: {aws-node: {" + policy + "}}}]"},
		"another CNI":         {network: "cni: cilium"},
		"no default policies": {group: "iam: {defaultPolicies: false, " + policy + "}"},
	} {
		p := planEKS(t, c.provider, c.network, "{name: web, machineType: m7i.large, "+c.group+"}")
		testrig.Must(t, p.err)
		testrig.Equal(t, name, strings.Contains(p.field("aws.Role/nodes-web", "managedPolicies"), "AmazonEKS_CNI_Policy"), c.want)
	}
}

func TestGroupsThatNameOneRoleShareItsEntryAndProfile(t *testing.T) {
	const rest = "machineType: m7i.large, iam: {role: 'arn:aws:iam::111122223333:role/nodes'}}"
	p := planEKS(t, "", "", "{name: a, "+rest, "{name: b, manager: scaling-group, "+rest, "{name: c, manager: scaling-group, "+rest)
	testrig.Must(t, p.err)
	testrig.Equal(t, "the roles", p.names("aws.Role"), []string{"cluster"})
	testrig.Equal(t, "the access entries", len(p.names("eks.AccessEntry")), 1)
	profiles := p.names("aws.InstanceProfile")
	testrig.Equal(t, "the instance profiles", len(profiles), 1)
	testrig.Equal(t, "the managed group's profile", p.field("aws.LaunchTemplate/a", "instanceProfile"), "")
	testrig.Equal(t, "a scaling group's profile", p.field("aws.LaunchTemplate/c", "instanceProfile"), "aws.InstanceProfile/"+profiles[0])
	p.checkEveryOrigin()
}

func TestThePlanSaysHowManyPodsANodeOnEKSTakes(t *testing.T) {
	// An m5.large has 3 interfaces of 10 addresses. Each interface keeps one, and two pods use the host's network.
	for env, want := range map[string]string{
		"{}": "max pods is 29,",
		"{AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG: 'true'}": "max pods is 20,",
		"{ENABLE_PREFIX_DELEGATION: 'true'}":           "max pods is 110,",
	} {
		p := planEKS(t, "addons: [{name: vpc-cni, configuration: {env: "+env+"}}]", "", "{name: web, machineType: m5.large}")
		testrig.Must(t, p.err)
		testrig.Contains(t, strings.Join(p.change("eks.NodeGroup/web").Notes, "\n"), want)
	}
}

func TestEKSRefusesMachineTypesThatCannotWork(t *testing.T) {
	for group, want := range map[string]string{
		"machineTypes: [m7i.large, m7g.large]":                   "both amd64 and arm64",
		"machineType: m7i.large, efa: true, zones: [eu-west-1a]": "m7i.large takes 0 EFAs",
	} {
		testrig.Fails(t, planEKS(t, "", "", "{name: web, "+group+"}").err, "spec.nodeGroups[0]", want)
	}
}
