//go:build e2e && linux

package e2e

import (
	"regexp"
	"slices"
	"strings"

	"github.com/planner/planner/internal/testing/testrig"
)

// expectOutputs compares what every cluster on AWS has with the account's own lists. group is one of planner's scaling groups.
func (c *awsCluster) expectOutputs(group string) map[string][]string {
	c.account.Requests()
	found := c.outputs()
	for _, request := range c.account.Requests() {
		if !regexp.MustCompile(`Describe|List|Get|Head`).MatchString(request) {
			c.t.Errorf("reading the outputs made the request %s", request)
		}
	}
	const zone = "eu-west-1a"
	var machines []string
	for _, instance := range c.instances(group) {
		machines = append(machines, instance.ID)
	}
	subnet := c.named("subnetSet/item/subnetId", "ec2:DescribeSubnets", "private-"+zone)
	for name, want := range map[string][]string{
		"account":                           {c.account.ID},
		"region":                            {"eu-west-1"},
		"vpc.id":                            c.named("vpcSet/item/vpcId", "ec2:DescribeVpcs", "main"),
		"vpc.cidrs":                         c.named("vpcSet/item/cidrBlock", "ec2:DescribeVpcs", "main"),
		"subnet.private-" + zone + ".id":    subnet,
		"subnet.private-" + zone + ".zone":  {zone},
		"routeTable.public-" + zone + ".id": c.named("routeTableSet/item/routeTableId", "ec2:DescribeRouteTables", "public-"+zone),
		"scalingGroup." + group + ".name":   {c.instances(group)[0].ScalingGroup},
		"group." + group + ".machines":      slices.Sorted(slices.Values(machines)),
		"natGateways.publicAddresses":       slices.Sorted(slices.Values(c.account.Do("//publicIp", "ec2:DescribeNatGateways"))),
	} {
		testrig.Equal(c.t, "whether the account has "+name, len(want) > 0, true)
		testrig.Equal(c.t, name, found[name], want)
	}
	testrig.Contains(c.t, c.ok("output", "subnets.private"), subnet[0]+"\n")
	testrig.Lacks(c.t, strings.Join(found["subnets.public"], " "), subnet[0])
	testrig.Equal(c.t, "the number of addresses", len(found["group."+group+".addresses"]), len(machines))
	return found
}

func (c *awsCluster) expectOutputsOfTheExample() {
	found := c.expectOutputs("general")
	workers := c.named("securityGroupInfo/item/groupId", "ec2:DescribeSecurityGroups", "worker")
	testrig.Equal(c.t, "the workers' security group", found["securityGroup.worker.id"], workers)
	testrig.Equal(c.t, "the workers' role", found["role.worker.arn"],
		c.account.Do("//Role/Arn", "iam:GetRole", "RoleName", found["role.worker.name"][0]))
	testrig.Contains(c.t, found["apiServer"][0], found["loadBalancer.api-public.dnsName"][0])
	internal := found["loadBalancer.api-internal.arn"][0]
	testrig.Equal(c.t, "the internal balancer", found["loadBalancer.api-internal.dnsName"],
		c.account.Do("//DNSName", elbAction+"DescribeLoadBalancers", "LoadBalancerArns.member.1", internal))
}

func (c *awsCluster) expectOutputsOfEKS() {
	found := c.expectOutputs("own")
	web := c.managedGroups()["web"]
	testrig.Equal(c.t, "the managed group", found["nodeGroup.web.arn"], []string{*web.NodegroupArn})
	testrig.Contains(c.t, found["cluster.arn"][0], ":cluster/"+c.name)
	testrig.Equal(c.t, "the issuer's provider", found["oidc.providerARN"], c.account.Do("//Arn", "iam:ListOpenIDConnectProviders"))
	testrig.Contains(c.t, found["oidc.providerARN"][0], strings.TrimPrefix(found["oidc.issuer"][0], "https://"))
	testrig.Contains(c.t, c.plane.Run("-n", "shop", "get", "serviceaccount", "web", "-o", "yaml"), found["role.shop/web.arn"][0])
	answer, err := c.kubectlWith(c.path(".kube", "config"), "get", "nodes")
	testrig.Must(c.t, err)
	testrig.Contains(c.t, answer, found["group.own.machines"][0])
}
