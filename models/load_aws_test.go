package models_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

const onAWS = `apiVersion: planner/v1
kind: Cluster
metadata: {name: shop.example}
spec:
  kubernetes: {version: 1.34.3}
  network: {apiAccess: [203.0.113.0/24]}
  provider:
    aws:
      region: eu-west-1
      zones: [eu-west-1a, eu-west-1c]
  nodeGroups:
    - {name: control, role: control-plane, machineType: m7i.large}
`

func TestEachMistakeOnAWSIsOneErrorWithItsLine(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(onAWS, from, to, 1) }
	const zones = "zones: [eu-west-1a, eu-west-1c]"
	provider := func(line string) string { return edit(zones, line+"\n      "+zones) }
	subnets := func(more string) string {
		return edit(zones, "subnets: [{name: a, type: public, zone: eu-west-1a, cidr: 172.20.0.0/24}, {name: b, "+more+"}]")
	}
	group := func(fields string) string {
		return onAWS + "    - {name: workers, machineType: m7i.large, " + fields + "}\n"
	}
	longKey := strings.Repeat("a", 40) + "/" + strings.Repeat("b", 42)
	emptyGroup := "    - {name: w, machineType: m7i.large, min: 0, max: 1, labels: {" + longKey + ": c}}\n"
	for _, c := range []struct {
		spec string
		line int
		want string
	}{
		{edit("region: eu-west-1", "region: ireland"), 9, "is not a region"},
		{edit("eu-west-1c", "us-east-1c"), 10, "is not a zone of eu-west-1"},
		{edit("eu-west-1c", "eu-west-1a"), 10, "listed twice"},
		{edit("203.0.113.0/24", "203.0.113.7/24"), 6, "would store 203.0.113.7/24 as 203.0.113.0/24"},
		{edit("apiAccess", "cni: bridge, apiAccess"), 6, "the local provider's"},
		{edit("apiAccess", "cidr: 10.0.0.0/24, apiAccess"), 6, "too small to carve"},
		{edit(", machineType: m7i.large", ""), 12, "a machine type is required"},
		{edit("machineType", "min: 1, max: 3, machineType"), 12, "control planes do not scale"},
		{provider("ingress: [{port: 22, from: [10.9.0.0/16]}]"), 10, "this rule would do nothing"},
		{provider("ingress: [{role: control-plane, from: [10.9.0.0/16]}]"), 10, "tcp needs a port"},
		{provider("ingress: [{role: control-plane, port: 9, toPort: 8, from: [10.9.0.0/16]}]"), 10, "must end between 9 and 65535"},
		{provider("ingress: [{role: control-plane, protocol: icmp, port: 8, from: [10.9.0.0/16]}]"), 10, "icmp has no ports"},
		{provider("ingress: [{role: control-plane, port: 22}]"), 10, "at least one source"},
		{provider("routes: [{cidr: 0.0.0.0/0, target: tgw-1}]"), 10, "follows from a subnet's egress"},
		{provider("routes: [{cidr: 10.9.0.0/16, prefixList: pl-1, target: tgw-1}]"), 10, "either cidr or prefixList"},
		{provider("routes: [{prefixList: pl-1, target: tgw-1}, {prefixList: pl-1, target: tgw-2}]"), 10, "a route to pl-1 already"},
		{provider("tags: {planner/cluster: other}"), 10, "not the spec's to set"},
		{provider("tags: {name: shop}"), 10, "the same key as Name"},
		{provider("tags: {Env: a, env: b}"), 10, "the same key as Env"},
		{provider("clusterAutoscaler: true") + emptyGroup, 14, "leaves it 82 characters"},
		{provider("etcdVolume: {type: gp2, iops: 3000}"), 10, "only gp3, io1 and io2"},
		{provider("ssh: {publicKey: hello}"), 10, "RSA or Ed25519"},
		{provider("iam: {controlPlane: {statements: [{Effect: Allow, Action: GetObject, Resource: '*'}]}}"), 10, "is not an action"},
		{provider("issuer: {bucket: issuer}"), 10, "s3://BUCKET"},
		{provider("serviceAccounts: [{name: web, policies: ['arn:aws:iam::111122223333:policy/web']}]"),
			10, "set spec.provider.aws.issuer.bucket"},
		{provider("issuer: {bucket: 's3://issuer'}\n      serviceAccounts: [{name: web}]"), 11, "would allow nothing"},
		{group("role: bastion, rollout: {drainTimeout: 1m}"), 13, "a bastion is not a node"},
		{subnets("zone: eu-west-1a, cidr: 172.20.0.0/20"), 10, "overlaps 172.20.0.0/24"},
		{subnets("zone: eu-west-1a, cidr: 10.0.0.0/20"), 10, "outside the VPC"},
		{subnets("id: subnet-0a1"), 10, "needs its VPC's ID"},
		{group("rollout: {maxUnavailablePercent: 50}"), 13, "only EKS's managed groups"},
		{group("min: 3, max: 2"), 13, "not between the minimum"},
		{group("count: 3, max: 4"), 13, "keep either"},
		{group("zones: [eu-west-1b]"), 13, "no subnet in"},
		{group("publicIP: true"), 13, "private subnet"},
		{group("cpuCredits: unlimited"), 13, "not burstable"},
		{group("maxInstanceLifetime: 1h"), 13, "between 24h"},
		{group("suspendedProcesses: [AZRebalancing]"), 13, `did you mean "AZRebalance"?`},
		{group("spot: {strategy: capacity-optimized, pools: 2}"), 13, "only the lowest-price"},
		{group("manager: karpenter, tenancy: dedicated"), 13, "would do nothing"},
		{group("role: bastion, labels: {a: b}"), 13, "not a node"},
		{sound + "      machineType: m7i.large\n", 14, "would do nothing"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := load(c.spec)
			testrig.Fails(t, err, fmt.Sprintf("c.yaml:%d:", c.line), c.want)
			testrig.Lacks(t, err.Error(), "\n")
		})
	}
}

func TestASettingThatWouldNotTakeEffectIsWarnedOf(t *testing.T) {
	provider := func(fields string) string {
		return strings.Replace(onAWS, "      zones:", "      "+fields+"\n      zones:", 1)
	}
	group := func(spec, fields string) string {
		return spec + "    - {name: workers, machineType: m7i.large, " + fields + "}\n"
	}
	for _, c := range []struct{ idle, effective, want string }{
		{provider("singleNAT: true\n      topology: public"), provider("singleNAT: true"), "singleNAT: this does nothing"},
		{group(onAWS, "autoscale: false"), group(provider("clusterAutoscaler: true"), "autoscale: false"), "autoscale: this does nothing"},
		{group(onAWS, "manager: karpenter, min: 1, max: 3"), group(onAWS, "manager: karpenter, max: 3"), "never grows to 3"},
	} {
		t.Run(c.want, func(t *testing.T) {
			for spec, warnings := range map[string]int{c.idle: 1, c.effective: 0} {
				cluster, err := load(spec)
				testrig.Must(t, err)
				testrig.Equal(t, "the warnings for\n"+spec, strings.Count(strings.Join(cluster.Warnings, "\n"), c.want), warnings)
			}
		})
	}
}

func TestANewZoneMovesNoSubnet(t *testing.T) {
	before, err := load(onAWS)
	testrig.Must(t, err)
	after, err := load(strings.Replace(onAWS, "[eu-west-1a,", "[eu-west-1b, eu-west-1a,", 1))
	testrig.Must(t, err)
	for _, subnet := range before.Spec.Provider.AWS.Subnets {
		testrig.Equal(t, subnet.Name, after.Spec.Provider.AWS.Subnet(subnet.Name).CIDR.String(), subnet.CIDR.String())
	}
	testrig.Equal(t, "the subnets", len(after.Spec.Provider.AWS.Subnets), 6)
}
