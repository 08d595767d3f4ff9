//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

// describe writes the cluster's spec with `planner adopt NAME`, which must only read.
func (c *othersCluster) describe() string {
	c.t.Helper()
	c.account.Requests()
	spec := c.ok("adopt", c.name, "--region", awsrig.Region)
	testrig.Equal(c.t, "the writes", writesIn(c.account.Requests()), "")
	c.write("cluster.yaml", spec)
	return spec
}

var tagWrite = regexp.MustCompile(`^(s3:.*|(eks|logs):(Tag|Untag)Resource|iam:(Tag|Untag)OpenIDConnectProvider)$`)

// handOver runs `planner adopt -f`, which must write nothing but tags and the store.
func (c *othersCluster) handOver(flags ...string) string {
	c.t.Helper()
	c.account.Requests()
	output := c.ok(append(c.args("adopt", "--yes"), flags...)...)
	testrig.Equal(c.t, "the other writes", writesIn(slices.DeleteFunc(c.account.Requests(), tagWrite.MatchString)), "")
	return output
}

func withoutPlanners(tags []string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return strings.Contains(tag, " planner/") })
}

// adoptAndUndo adopts the cluster, gives it back, and adopts it again.
func (c *othersCluster) adoptAndUndo() {
	tags, objects, machines := c.allTags(), c.account.Inventory(), c.account.ManagedMachines()
	testrig.Contains(c.t, c.refused(c.args("apply", "--yes")...), "planner adopt "+c.name)
	testrig.Contains(c.t, c.handOver(), "eks.Cluster/"+c.name, "No changes")
	c.expectNoChanges()
	testrig.Equal(c.t, "the tags that are not planner's", withoutPlanners(c.allTags()), tags)
	testrig.Contains(c.t, c.handOver(), "No tags change")

	c.handOver("--undo")
	testrig.Equal(c.t, "the tags", c.allTags(), tags)
	testrig.Equal(c.t, "the store", c.keysIn(c.bucket), nil)
	c.refused(c.args("plan")...)

	c.handOver()
	testrig.Contains(c.t, c.converge(), "No changes")
	testrig.Equal(c.t, "the account", c.account.Inventory(), objects)
	testrig.Equal(c.t, "the machines", c.account.ManagedMachines(), machines)
}

var addonVersion = regexp.MustCompile(`(?m)^ +version: v1\.\d+\.0-eksbuild\.\d+\n`)

// upgradeAndGrow takes the cluster to 1.34, and adds a group that is wholly planner's.
func (c *othersCluster) upgradeAndGrow() {
	tags := withoutPlanners(c.allTags())
	c.edit(`version: "1.33"`, `version: "1.34"`)
	testrig.Contains(c.t, c.refused(c.args("plan")...), "EKS has no version", "for Kubernetes 1.34")
	c.write("cluster.yaml", addonVersion.ReplaceAllString(c.read("cluster.yaml"), ""))
	c.edit("  nodeGroups:\n", "  nodeGroups:\n    - {name: fresh, machineType: m7i.large}\n")
	c.converge("--allow-delete")
	testrig.Equal(c.t, "the new group's version", *c.managedGroups()["fresh"].Version, "1.34")
	for _, tag := range tags {
		if !slices.Contains(c.allTags(), tag) {
			c.t.Errorf("the tag %s has gone", tag)
		}
	}
	testrig.Contains(c.t, c.refused(c.args("adopt", "--undo", "--yes")...), "planner has made", "eks.NodeGroup/fresh")
}

func TestAdoptingEksctlsCluster(t *testing.T) {
	t.Parallel()
	c := newOthersCluster(t, awsrig.Start(t))
	c.serveEKS()
	c.asEksctl()

	c.step("the spec says what planner owns, refers to and leaves", func(t *testing.T) {
		testrig.Contains(t, c.describe(), "the managed group ng-1", "the role arn:aws:iam::"+c.account.ID+":role/NodeInstanceRole",
			"the self-managed group eksctl-own", "the CloudFormation stack eksctl-"+c.name+"-cluster", "the aws-auth ConfigMap")
	})
	c.step("a spec that would disturb the cluster is refused", func(t *testing.T) {
		spec, tags := c.read("cluster.yaml"), c.allTags()
		for why, edit := range map[string][]string{
			"eks.NodeGroup/ng-1 would be replaced":             {"m5.large", "m5.xlarge"},
			"eks.NodeGroup/ng-1 would have its nodes replaced": {"      family:", "      releaseVersion: 1.33.9-20990101\n      family:"},
			"eks.Cluster/" + c.name + " differs from the spec": {"role/control-plane\n    ", "role/another\n    "},
		} {
			c.edit(edit[0], edit[1])
			testrig.Contains(t, c.refused(c.args("adopt", "--yes")...), why, "Nothing was changed")
			c.write("cluster.yaml", spec)
		}
		testrig.Equal(t, "the tags", c.allTags(), tags)
		testrig.Equal(t, "the store", c.keysIn(c.bucket), nil)
	})
	c.step("it is adopted with tags alone", func(*testing.T) { c.adoptAndUndo() })
	c.step("no other store can have it", func(t *testing.T) {
		for _, command := range [][]string{{"adopt", "--yes"}, {"adopt", "--undo", "--yes"}, {"plan"}} {
			testrig.Contains(t, c.refused(append(command, "--store", c.path("other"))...), "belongs to another store")
		}
		c.refused("destroy", "--yes", "--lost-store")
	})
	c.step("it takes an upgrade and a new group", func(t *testing.T) {
		c.upgradeAndGrow()
		testrig.Equal(t, "the old group's version", *c.managedGroups()["ng-1"].Version, "1.34")
	})
	c.step("when the adopted group goes, other machines with its role are still let in", func(t *testing.T) {
		role := c.managedGroups()["ng-1"].NodeRole
		spec, _, _ := strings.Cut(c.read("cluster.yaml"), "    - name: ng-1\n")
		c.write("cluster.yaml", spec)
		testrig.Contains(t, c.converge("--allow-delete"), "machines that are not planner's may have this role")
		entry := callEKS(c, (*eks.Client).DescribeAccessEntry, eks.DescribeAccessEntryInput{ClusterName: &c.name, PrincipalArn: role})
		testrig.Equal(t, "the entry's tags", len(entry.AccessEntry.Tags), 0)
	})
}

func TestAdoptingTerraformsCluster(t *testing.T) {
	t.Parallel()
	c := newOthersCluster(t, awsrig.Start(t), "--cloud-only")
	c.asTerraform()
	c.addAutoMode()
	c.addOtherFeatures()
	testrig.Contains(t, c.describe(), "retentionDays: 90", "username: dev", "podIdentity: true", "is not in EKS's own security group",
		"- general-purpose", "the Fargate profile system", "10.80.0.0/16", "the identity provider staff")

	c.step("a change in place is shown, and left to apply", func(t *testing.T) {
		c.edit("retentionDays: 90", "retentionDays: 30")
		_, promised, _ := strings.Cut(c.handOver(), "the cluster's plan:\n")
		testrig.Contains(t, promised, "retentionDays = 90 -> 30")
		testrig.Equal(t, "the plan", c.ok(c.args("plan")...), promised)
		c.handOver("--undo")
		c.edit("retentionDays: 30", "retentionDays: 90")
	})
	c.step("it is adopted with tags alone", func(*testing.T) { c.adoptAndUndo() })
	c.step("it takes new tags, an upgrade and a new group, and keeps its Names", func(*testing.T) {
		c.edit("      region:", "      tags: {team: shop}\n      region:")
		c.upgradeAndGrow()
	})
	c.step("destroy names a group that is not planner's, and lists what it leaves", func(t *testing.T) {
		c.addGroup("later", eks.CreateNodegroupInput{
			NodeRole: c.addRole("later", "ec2"), Subnets: c.private, AmiType: types.AMITypesAl2023X8664Standard,
		})
		testrig.Contains(t, c.expectUntouched("destroy", "--yes"), "the node group later")
		callEKS(c, (*eks.Client).DeleteNodegroup, eks.DeleteNodegroupInput{ClusterName: &c.name, NodegroupName: new("later")})
		testrig.Contains(t, c.ok("destroy", "--yes"),
			"This leaves the VPC "+c.vpc, "This leaves the role arn:aws:iam::"+c.account.ID+":role/nodes", "This leaves the log group")
		testrig.Equal(t, "what EKS has", len(c.account.EKSTags()), 0)
		testrig.Equal(t, "the store", c.keysIn(c.bucket), nil)
		c.provider = ""
		testrig.Contains(t, strings.Join(c.allTags(), "\n"), "Name=logs")
		testrig.Contains(t, strings.Join(c.account.Do("//groupName", "ec2:DescribeSecurityGroups"), " "), "node")
	})
}

func TestAdoptingTheConsolesCluster(t *testing.T) {
	t.Parallel()
	c := newOthersCluster(t, awsrig.Start(t), "--cloud-only")
	c.asConsole()
	testrig.Contains(t, c.describe(),
		"selfManagedAddons: true", `kubernetesVersion: "1.32"`, "amiType: AL2023_x86_64_STANDARD", "id: none", "keyName: laptop")

	c.step("it is adopted with tags alone", func(*testing.T) { c.adoptAndUndo() })
	c.step("it takes an upgrade and a new group, and a group catches up when asked", func(t *testing.T) {
		c.upgradeAndGrow()
		testrig.Equal(t, "the version that is held", *c.managedGroups()["Workers_1"].Version, "1.32")
		c.expectRefusal("t3.medium", "t3.large", "remove the group's kubernetesVersion")
		c.edit("      kubernetesVersion: \"1.32\"\n", "")
		c.converge("--allow-delete")
		testrig.Equal(t, "the version that was held", *c.managedGroups()["Workers_1"].Version, "1.34")
	})
	c.step("a group with no template keeps its disk and its key when it is replaced", func(t *testing.T) {
		c.edit("t3.medium", "t3.large")
		c.converge("--allow-delete")
		var described []string
		for name, group := range c.managedGroups() {
			if strings.HasPrefix(name, "Workers_1") {
				described = append(described, fmt.Sprint(group.InstanceTypes, *group.DiskSize, " ", *group.RemoteAccess.Ec2SshKey))
			}
		}
		testrig.Equal(t, "the group", described, []string{"[t3.large] 50 laptop"})
	})
}

func TestAdoptingAClusterThatHasOnlyAutoMode(t *testing.T) {
	t.Parallel()
	c := newOthersCluster(t, awsrig.Start(t), "--cloud-only")
	c.addControlPlane(eks.CreateClusterInput{
		Version:            new("1.33"),
		ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: c.private, EndpointPublicAccess: new(true)},
		AccessConfig:       &types.CreateAccessConfigRequest{AuthenticationMode: types.AuthenticationModeApi},
	})
	c.addAutoMode()
	c.account.LaunchAutoModeMachine(c.name, c.private[0])
	callEKS(c, (*eks.Client).CreatePodIdentityAssociation, eks.CreatePodIdentityAssociationInput{
		ClusterName: &c.name, Namespace: new("shop"), ServiceAccount: new("web"), RoleArn: c.addRole("web", "pods.eks"),
	})
	spec := c.describe()
	testrig.Contains(t, spec, "autoMode:", "podIdentity: true")
	testrig.Lacks(t, spec, "selfManagedAddons", "Karpenter")
	c.handOver()
	c.expectNoChanges()
}

func TestWhatCannotBeAdopted(t *testing.T) {
	t.Parallel()
	c := newOthersCluster(t, awsrig.Start(t), "--cloud-only")
	describe := []string{"adopt", c.name, "--region", awsrig.Region}
	testrig.Contains(t, c.refused(describe...), "EKS has no cluster named "+c.name)
	plane := c.addControlPlane(eks.CreateClusterInput{
		Version:            new("1.33"),
		ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: c.private, EndpointPublicAccess: new(true)},
		AccessConfig:       &types.CreateAccessConfigRequest{AuthenticationMode: types.AuthenticationModeConfigMap},
	})
	testrig.Contains(t, c.refused(describe...), "aws eks update-cluster-config", "cannot be undone")
	entries := &types.UpdateAccessConfigRequest{AuthenticationMode: types.AuthenticationModeApiAndConfigMap}
	callEKS(c, (*eks.Client).UpdateClusterConfig, eks.UpdateClusterConfigInput{Name: &c.name, AccessConfig: entries})
	c.addAddon("coredns", eks.CreateAddonInput{})
	c.describe()

	many := map[string]string{}
	for i := range 45 {
		many[fmt.Sprint("tag-", i)] = "x"
	}
	callEKS(c, (*eks.Client).TagResource, eks.TagResourceInput{ResourceArn: plane.Arn, Tags: many})
	testrig.Contains(t, c.expectUntouched(c.args("adopt", "--yes")...), *plane.Arn, "AWS allows 50")
}

// Outside a soak, the adoption and its undoing are each killed at two writes.
func TestKilledAtEveryWriteOfAnAdoption(t *testing.T) {
	testrig.Soak(t)
	t.Parallel()
	c := newOthersCluster(t, awsrig.Start(t), "--cloud-only")
	c.asTerraform()
	c.describe()
	fused := fusedCluster{cluster: c.cluster, fuse: &c.account.Fuse}
	adopt, undo := c.args("adopt", "--yes"), c.args("adopt", "--yes", "--undo")
	theirs := c.allTags()
	writes, _ := fused.runToFuse(0, adopt)
	tagged := len(c.allTags())
	undoing, _ := fused.runToFuse(0, undo)

	halfWrites := []int{writes, writes + 1}
	if os.Getenv("SOAK") != "" {
		halfWrites = nil
		for i := range 2 * max(writes, undoing) {
			halfWrites = append(halfWrites, i+1)
		}
	}
	kills := 0
	finish := func(halfWrite int, args []string) {
		if _, killed := fused.runToFuse(halfWrite, args); killed {
			kills++
			c.ok("unlock", "--yes")
			c.ok(args...)
		}
	}
	for _, halfWrite := range halfWrites {
		finish(halfWrite, adopt)
		c.expectNoChanges()
		testrig.Equal(t, "the number of tags", len(c.allTags()), tagged)
		finish(halfWrite, undo)
		testrig.Equal(t, "the tags", c.allTags(), theirs)
		testrig.Equal(t, "the store", c.keysIn(c.bucket), nil)
	}
	t.Logf("an adoption makes %d writes and its undoing %d, and they were killed %d times", writes, undoing, kills)

	if _, killed := fused.runToFuse(writes, adopt); !killed {
		t.Fatal("the adoption was not killed")
	}
	c.ok("unlock", "--yes")
	testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "planner adopt")
	c.handOver("--undo")
	testrig.Equal(t, "the tags after half an adoption is undone", c.allTags(), theirs)
}
