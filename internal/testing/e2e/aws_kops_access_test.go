//go:build e2e && linux

package e2e

import (
	"slices"
	"testing"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestAKopsClusterWithACertificateAndPodsInItsVPC(t *testing.T) {
	testrig.Soak(t)
	const withENI = "    cilium:\n      ipam: eni\n"
	c := newKopsAccount(t, awsrig.Start(t), "privatecilium", "--cloud-only")
	upload := func(name string) string {
		return c.account.Do("//Arn", "iam:UploadServerCertificate",
			"ServerCertificateName", name, "CertificateBody", "a", "PrivateKey", "b")[0]
	}
	first, second := upload("first"), upload("second")
	listening := func(path string) (found []string) {
		for _, balancer := range c.account.Do("//LoadBalancerArn", elbAction+"DescribeLoadBalancers") {
			found = append(found, c.account.Do(path, elbAction+"DescribeListeners", "LoadBalancerArn", balancer)...)
		}
		return found
	}
	c.edit("    cilium:\n", withENI)
	c.edit("  subnets:\n", "  topology: {bastion: {bastionPublicName: in.example.com}}\n  subnets:\n")
	c.edit("    loadBalancer:\n", "    loadBalancer:\n      sslCertificate: "+first+"\n")
	c.account.Grant(iampolicy.Allow("route53", "ChangeResourceRecordSets", "*").
		If("ForAllValues:StringLike", "route53:ChangeResourceRecordSetsNormalizedRecordNames", "in.example.com"))
	before := c.account.Inventory()
	testrig.Contains(t, c.converge("--verbose"), "aws.LoadBalancer/ssh")
	testrig.Equal(t, "the records", slices.Sorted(slices.Values(c.records())), []string{"api." + c.name + ".", "in.example.com."})
	testrig.Equal(t, "the certificates", listening("//CertificateArn"), []string{first})

	// The emulator cannot modify a listener that ends TLS, so another certificate is only planned.
	c.edit(first, second)
	testrig.Contains(t, c.ok(c.args("plan")...), "certificates.8443.arn", "1 to update")
	c.edit(second, first)
	c.account.Do("", elbAction+"DeleteListener", "ListenerArn", listening("//Listeners/member[Protocol='TLS']/ListenerArn")[0])
	testrig.Contains(t, c.converge(), "certificates.8443.arn")
	testrig.Equal(t, "the certificates after a repair", listening("//CertificateArn"), []string{first})

	c.edit("      sslCertificate: "+first+"\n", "")
	testrig.Lacks(t, c.converge("--allow-delete"), "aws.LaunchTemplate")
	testrig.Equal(t, "the certificates at last", listening("//CertificateArn"), nil)

	c.edit(withENI, "    cilium:\n")
	testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "podCIDR")
	c.edit("    cilium:\n", withENI)

	subnet := c.account.Do("//subnetId", "ec2:DescribeSubnets", "Filter.1.Name", "tag:planner/cluster", "Filter.1.Value.1", c.name)[0]
	tags := awsrig.Tagged("network-interface", "cluster.k8s.amazonaws.com/name", c.name)
	card := c.account.Do("//networkInterfaceId", "ec2:CreateNetworkInterface", append(tags, "SubnetId", subnet)...)[0]
	c.ok("destroy", "--yes")
	c.expectDestroyed(before)
	cards := c.account.Do("//networkInterfaceId", "ec2:DescribeNetworkInterfaces")
	testrig.Equal(t, "whether the pods' interface is left", slices.Contains(cards, card), false)
}
