//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	testrig.Must(t, err)
	return string(data)
}

var storeField = regexp.MustCompile(`(?m)^  store: .*\n`)

func TestTheAWSExample(t *testing.T) {
	t.Parallel()
	c := newAWSCluster(t, awsrig.Start(t), awsExampleOnBothArchitectures(t))
	c.name = "shop"
	c.smallNodeup()
	empty := c.account.Inventory()
	c.firstApply()
	get := func(path string, args ...string) string {
		return c.plane.Run(append([]string{"get", "-o", "jsonpath=" + path}, args...)...)
	}
	general := c.instances("general")[0].ScalingGroup

	c.step("the add-ons are installed, and the definitions in Karpenter's chart take its objects", func(t *testing.T) {
		releases := get("{.items[*].metadata.labels.name}", "-n", "kube-system", "secrets", "-l", "owner=helm")
		testrig.Equal(t, "the releases", releases, "aws-cloud-controller-manager aws-ebs-csi-driver cilium cluster-autoscaler karpenter")
		podOf := func(workload string) string { return get("{.spec.template.spec}", "-n", "kube-system", workload) }
		testrig.Contains(t, podOf("daemonset/aws-cloud-controller-manager"), "--cluster-name=shop", ":v1.34.3", `"hostNetwork":true`)
		testrig.Contains(t, podOf("deployment/ebs-csi-controller"), "planner/cluster=shop", "node-role.kubernetes.io/control-plane")
		testrig.Contains(t, podOf("deployment/karpenter"), "INTERRUPTION_QUEUE", "StaticCapacity=true", ".elb.")
		testrig.Contains(t, get("{.spec}", "ec2nodeclass/burst"), awsrig.Image, awsrig.ArmImage, "amd64) sha256=", "arm64) sha256=")
		testrig.Contains(t, get("{.spec.template.spec.taints}", "nodepool/burst"), "burst")
		testrig.Equal(t, "the machines of burst", len(c.instances("burst")), 0)
		testrig.Contains(t, c.ok("status"), c.instances("general")[0].ID, "Ready")
	})

	c.step("no pod needs a second hop to the control planes' role, and the default class encrypts", func(t *testing.T) {
		testrig.Equal(t, "the hop limit", c.hopLimitOf("control"), []string{"1"})
		c.expectSafePresets()
		c.expectClassRemade()
	})

	c.step("its outputs are the account's own", func(*testing.T) { c.expectOutputsOfTheExample() })

	c.step("no user data holds a secret", func(t *testing.T) {
		for _, i := range c.account.Instances() {
			testrig.Contains(t, string(i.UserData), "planner-nodeup")
			testrig.Lacks(t, string(i.UserData), "PRIVATE KEY")
		}
	})

	c.step("a job that can read no key and write nothing plans, and its saved plan is applied", func(*testing.T) { c.planAsAReader() })

	c.step("an autoscaler's capacity is not drift, and a rule that is taken away is", func(t *testing.T) {
		c.account.Do("", "autoscaling:SetDesiredCapacity", "AutoScalingGroupName", general, "DesiredCapacity", "5")
		c.expectNoChanges()
		const public = "//securityGroupRuleSet/item[cidrIpv4='" + officeRange + "']/"
		group := c.account.Do(public+"groupId", "ec2:DescribeSecurityGroupRules")[0]
		rule := c.account.Do(public+"securityGroupRuleId", "ec2:DescribeSecurityGroupRules")[0]
		c.account.Do("", "ec2:RevokeSecurityGroupIngress", "GroupId", group, "SecurityGroupRuleId.1", rule)
		testrig.Contains(t, c.converge(), officeRange, "1 to create")
	})

	c.step("a setting makes a version of the template, and can be held back from the machines", func(t *testing.T) {
		before := c.account.Instances()
		c.edit("m7g.xlarge", "m7g.2xlarge\n      labels: {tier: web}\n      rollout: {maxSurge: 3}")
		c.edit(`["burst=true:NoSchedule"]`, `["burst=yes:NoSchedule"]`)
		testrig.Contains(t, c.ok(c.args("apply", "--yes", "--no-rollout")...),
			`"m7g.xlarge" -> "m7g.2xlarge"`, "EC2NodeClass", "NodePool", "holds back the replacement of")
		testrig.Equal(t, "the instances", c.account.Instances(), before)
		c.ok(c.args("plan", "--no-rollout", "--detailed-exitcode")...)
		testrig.Contains(t, c.transcript.String(), "outdated, and held back: ", "burst cannot be held back")
	})

	c.step("the next apply replaces them, though it is killed, and keeps the autoscaler's capacity", func(t *testing.T) {
		before := c.instances("general")
		testrig.Contains(t, c.ok(c.args("plan")...), "replaces 5 of 5 machines, 3 at a time with 3 spare")
		c.killAt("terminating ", c.args("apply")...)
		c.converge()
		after := c.instances("general")
		testrig.Equal(t, "the new machines", len(newAmong(after, before)), 5)
		testrig.Equal(t, "the machines", len(after), 5)
	})

	c.step("Nodes and kubeadm's add-ons are read back, and only through the cluster's own kubeconfig", func(t *testing.T) {
		id := c.instances("general")[0].ID
		c.expectNodeReadBack(id, "tier", "planner apply --replace "+id)
		c.plane.Run("-n", "kube-system", "delete", "deployment/coredns", "daemonset/kube-proxy")
		testrig.Contains(t, c.converge(), "~ SystemAddon/coredns", "~ SystemAddon/kube-proxy", "0 to create, 2 to update")
		testrig.Contains(t, get("{.spec.template.spec}", "-n", "kube-system", "daemonset/kube-proxy"),
			"registry.k8s.io/kube-proxy:v1.34.3")
		c.expectAnotherClusterRefused()
	})

	c.step("tags change in place, and a machine that is named is replaced", func(t *testing.T) {
		before := c.instances("general")
		c.edit("labels: {tier: web}", "labels: {tier: web}\n      tags: {team: shop}")
		testrig.Contains(t, c.converge("--replace", before[0].ID), "replaces 1 of 5 machines")
		testrig.Equal(t, "the machines that went", newAmong(before, c.instances("general")), []string{before[0].ID})
		tag := c.account.Do("//tagSet/item[key='team']/value", "ec2:DescribeInstances", "InstanceId.1", before[1].ID)
		testrig.Equal(t, "the tag", tag, []string{"shop"})
		testrig.Contains(t, c.refused(c.args("plan", "--replace", before[0].ID)...),
			"none of the cluster's scaling groups has "+before[0].ID)
	})

	c.step("a lower maximum drains the machines that it terminates", func(t *testing.T) {
		for _, i := range c.instances("general") {
			c.eventuallyOnPlane(i.ID, "get", "node", i.ID, "-o", "name")
			c.runPodOn(i.ID, "on-"+i.ID)
		}
		c.edit("max: 12", "max: 3")
		testrig.Contains(t, c.converge("--allow-delete"), "drains and terminates")
		var left []string
		for _, i := range c.instances("general") {
			left = append(left, i.ID)
		}
		testrig.Equal(t, "the Nodes with pods", strings.Fields(get("{.items[*].spec.nodeName}", "pods")), left)
		testrig.Equal(t, "the machines", len(left), 3)
	})

	c.step("what would lose data is refused", func(*testing.T) {
		c.with(func() { c.ok("store", "create", "s3://"+c.bucket+"-issuer") }, "AWS_ACCESS_KEY_ID="+awsrig.AdminKey)
		workers := c.named("securityGroupInfo/item/groupId", "ec2:DescribeSecurityGroups", "worker")[0]
		c.expectRefusal("10.20.0.0/16", "10.30.0.0/16", "10.30.0.0/16")
		c.expectRefusal("count: 3", "count: 3\n      securityGroupOverride: "+workers, "would lose their role or their security group")
		c.expectRefusal("    aws:\n", "    aws:\n      issuer: {bucket: s3://"+c.bucket+"-issuer}\n", "issuer cannot change")
		c.expectRefusal("version: 1.34.3", "version: 1.33.4", "cannot go back")
		c.expectRefusal("count: 3", "count: 3\n      spot: {}", "replace the control planes together")
	})

	c.step("removing a group takes --allow-delete, and drains it", func(t *testing.T) {
		group := regexp.MustCompile(`(?s)    - name: general.*    - name: burst`)
		c.write("cluster.yaml", group.ReplaceAllString(c.read("cluster.yaml"), "    - name: burst"))
		testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "--allow-delete")
		c.converge("--allow-delete")
		testrig.Equal(t, "the pods", get("{.items}", "pods"), "[]")
		testrig.Equal(t, "the machines", len(c.instances("general")), 0)
	})

	c.step("destroy removes what the controllers made, and keeps their volume unless asked", func(t *testing.T) {
		vpc := c.named("//vpcId", "ec2:DescribeVpcs", "main")[0]
		subnet := c.named("//subnetId", "ec2:DescribeSubnets", "private-eu-west-1a")[0]
		workers := c.named("securityGroupInfo/item/groupId", "ec2:DescribeSecurityGroups", "worker")[0]
		volume := c.account.PlantRemnants(c.name, vpc, subnet, workers)
		c.expectNoChanges()
		testrig.Contains(t, c.ok("destroy", "--yes"),
			"aws.Remnant/security-group", "aws.Remnant/load-balancer (web)", "This leaves the volume "+volume)
		testrig.Contains(t, strings.Join(c.account.Inventory(), " "), volume)
		c.ok("destroy", "--yes", "--delete-volumes")
		c.expectDestroyed(empty)
		c.expectMergedContextGone()
	})
}

// newAmong returns the IDs of the instances that the others lack.
func newAmong(instances, others []awsrig.Instance) (ids []string) {
	for _, i := range instances {
		if !slices.ContainsFunc(others, func(other awsrig.Instance) bool { return other.ID == i.ID }) {
			ids = append(ids, i.ID)
		}
	}
	return ids
}

// runPodOn makes a pod with no controller on a Node.
func (c *awsCluster) runPodOn(node, name string) {
	overrides := fmt.Sprintf(`{"spec": {"nodeName": %q, "terminationGracePeriodSeconds": 0}}`, node)
	c.plane.Run("run", name, "--image=web", "--overrides="+overrides)
}

// named returns the texts at a path of one of EC2's lists, for the objects to which planner has given a name.
func (c *awsCluster) named(path, action, name string) []string {
	return c.account.Do(path, action, "Filter.1.Name", "tag:planner/name", "Filter.1.Value.1", name)
}

func (c *awsCluster) eventuallyOnPlane(want string, args ...string) {
	c.t.Helper()
	c.plane.Eventually(time.Minute, want, args...)
}

// privateCluster has three control planes in three private zones, and a number of worker groups.
func privateCluster(groups int) string {
	spec := `apiVersion: planner/v1
kind: Cluster
metadata: {name: NAME}
spec:
  provider:
    aws: {region: eu-west-1, zones: [eu-west-1a, eu-west-1b, eu-west-1c], topology: private}
  network: {apiAccess: [203.0.113.0/24]}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane, count: 3, machineType: m7i.large}
`
	for i := range groups {
		spec += fmt.Sprintf("    - {name: workers-%d, min: %d, max: 5, machineType: m7i.large}\n", i, max(0, 3-i))
	}
	return spec
}

func TestAnEmptyPlanMakesFewRequests(t *testing.T) {
	t.Parallel()
	c := newAWSCluster(t, awsrig.Start(t), privateCluster(3))
	c.smallNodeup()
	c.firstApply()
	const limit = 70
	for _, groups := range []int{3, 50} {
		c.write("cluster.yaml", c.filledIn(privateCluster(groups)))
		c.ok(c.args("apply", "--yes")...)
		requests := c.expectNoChanges()
		t.Logf("%d groups:", groups)
		c.logRequests(requests)
		if len(requests) > limit {
			t.Errorf("the limit is %d: %s", limit, requests)
		}
		if os.Getenv("SOAK") != "" { // a busy host could raise it
			c.account.SetFaults(awsrig.Faults{InWaves: true})
			c.expectNoChanges()
			c.account.SetFaults(awsrig.Faults{})
			for i, wave := range c.account.Waves.Take() {
				t.Logf("round trip %d: %s", i+1, wave)
				if i >= 8 {
					t.Error("the limit is 8")
				}
			}
		}
	}
}

// logRequests logs those of a plan, and then those of a status, which the controller reads after each plan.
func (c *awsCluster) logRequests(ofPlan []string) {
	c.ok("status")
	ofStatus := c.account.Requests()
	c.t.Logf("the plan makes %d requests: %s", len(ofPlan), slices.Sorted(slices.Values(ofPlan)))
	c.t.Logf("a status makes %d: %s", len(ofStatus), slices.Sorted(slices.Values(ofStatus)))
}

func TestAWSMisbehaves(t *testing.T) {
	t.Parallel()
	moto := awsrig.Start(t)
	c := newAWSCluster(t, moto, privateCluster(2), "--cloud-only")
	c.smallNodeup()
	empty := c.account.Inventory()

	c.step("a denied call stops the apply at once, by name", func(t *testing.T) {
		c.account.SetFaults(awsrig.Faults{Deny: "ec2:CreateVpc"})
		testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "aws.VPC/main", "ec2:CreateVpc")
		testrig.Equal(t, "the tries", strings.Count(strings.Join(c.account.Requests(), " "), "ec2:CreateVpc"), 1)
	})

	c.step("killed applies converge, through paging, throttling and lagging reads", func(t *testing.T) {
		c.account.SetFaults(awsrig.Faults{PageSize: 2, ThrottleEvery: 23, Lag: time.Second})
		for _, progress := range []string{"aws.Subnet/", "aws.NATGateway/", "aws.AutoScalingGroup/"} {
			apply, _ := c.applyUntil(progress, c.flags...)
			testrig.Must(t, apply.Process.Kill())
			testrig.Fails(t, apply.Wait(), "killed")
			c.ok("unlock", "--yes")
		}
		c.converge()
		for path, action := range map[string]string{
			"natGatewaySet/item":                             "DescribeNatGateways",
			"addressesSet/item":                              "DescribeAddresses",
			"volumeSet/item/tagSet/item[key='planner/name']": "DescribeVolumes",
		} {
			testrig.Equal(t, action, len(c.account.Do(path, "ec2:"+action)), 3)
		}
		c.account.SetFaults(awsrig.Faults{})
	})

	c.step("another region or store is refused", func(t *testing.T) {
		spec := c.read("cluster.yaml")
		c.write("cluster.yaml", strings.ReplaceAll(spec, "eu-west-1", "eu-west-2"))
		testrig.Contains(t, c.refused("apply", "--yes"), "is in the account "+c.account.ID+" and eu-west-1", "eu-west-2")
		c.write("cluster.yaml", spec)
		c.allowStore("other")
		testrig.Contains(t, c.refused("apply", "--yes", "--store", "s3://"+c.bucket+"/other"), "store")
		testrig.Equal(t, "the writes", writesIn(c.account.Requests()), "")
	})

	c.step("a moved store is refused, since the machines know the old place", func(t *testing.T) {
		c.allowStore("moved")
		c.ok("store", "copy", "s3://"+c.bucket+"/moved")
		testrig.Contains(t, c.refused(c.args("plan", "--store", "s3://"+c.bucket+"/moved")...), "store cannot change")
		for _, key := range c.keysIn(c.bucket) {
			if strings.HasPrefix(key, "moved/") {
				_, err := c.account.S3().DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &c.bucket, Key: &key})
				testrig.Must(t, err)
			}
		}
	})

	c.step("another account is refused", func(t *testing.T) {
		other := moto.NewAccount(t)
		c.ok("store", "copy", "copy")
		c.with(func() {
			testrig.Contains(t, c.refused("destroy", "--yes", "--store", "copy"), "is in the account "+c.account.ID, other.ID)
		}, other.Environment()...)
		testrig.Equal(t, "the writes", writesIn(other.Requests()), "")
	})

	c.step("the tags alone are enough to destroy it", func(t *testing.T) {
		c.account.SetFaults(awsrig.Faults{PageSize: 2, ThrottleEvery: 23})
		testrig.Contains(t, c.refused("destroy", "--yes", "--lost-store"), "is this cluster's")
		c.ok("destroy", "--yes", "--lost-store", "--store", "s3://"+c.bucket+"/other")
		testrig.Equal(t, "the account", c.account.Inventory(), empty)
		c.ok("destroy", "--yes")
		c.expectDestroyed(empty)
	})
}
