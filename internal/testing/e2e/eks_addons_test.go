//go:build e2e && linux

package e2e

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

const addonCluster = `apiVersion: planner/v1
kind: Cluster
metadata: {name: NAME}
spec:
  deletionProtection: true
  provider:
    eks:
      region: eu-west-1
      zones: [eu-west-1a, eu-west-1b]
      topology: public
      logging: {types: [audit]}
      access:
        creatorAdmin: false
        entries: [{principal: "PLANNER", policies: [AmazonEKSClusterAdminPolicy]}]
      serviceAccounts: [{namespace: default, name: web, podIdentity: true, wellKnown: [xRay]}]
      addons:
        - aws-ebs-csi-driver
        - {name: aws-fsx-csi-driver, wellKnown: [fsx]}
        - {name: vpc-cni, wellKnown: [xRay]}
        - {name: coredns, configuration: {replicaCount: 2}}
  network: {apiAccess: [0.0.0.0/0]}
  kubernetes: {version: "1.34"}
  addons: [{name: web, namespace: default, chart: ./web}]
  nodeGroups:
    - {name: web, count: 1, machineType: m5.large}
`

// trustOf returns the trust policy of the role whose name contains part.
func (c *awsCluster) trustOf(part string) string {
	roles := c.account.Do("//Roles/member/RoleName", "iam:ListRoles")
	i := slices.IndexFunc(roles, func(name string) bool { return strings.Contains(name, part) })
	if i < 0 {
		c.t.Fatalf("no role of %s is among %s", part, roles)
	}
	return c.account.Do("//AssumeRolePolicyDocument", "iam:GetRole", "RoleName", roles[i])[0]
}

func TestEKSAddonsAndWhatWaitsForThem(t *testing.T) {
	t.Parallel()
	c := newAWSCluster(t, awsrig.Start(t), addonCluster)
	c.edit("PLANNER", c.account.PlannerARN())
	c.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	c.write("web/templates/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}")
	c.useFolderStore()
	c.serveEKS()
	empty := c.account.Inventory()
	const issue = "InsufficientNumberOfReplicas"

	c.step("a chart waits for its access entry, its pod identity and CoreDNS", func(t *testing.T) {
		c.account.SetFaults(awsrig.Faults{AccessLag: 15 * time.Second, DegradedAddon: "coredns"})
		apply, progress := c.applyUntil("it is degraded; " + issue)
		testrig.Lacks(t, c.plane.Run("get", "configmaps"), "web")
		c.account.SetFaults(awsrig.Faults{AccessLag: 15 * time.Second})
		rest, _ := io.ReadAll(progress) // Wait reports any failure.
		if err := apply.Wait(); err != nil {
			t.Fatalf("%v: %s", err, rest)
		}
		c.account.SetFaults(awsrig.Faults{})
		c.expectNoChanges()

		ids, err := c.eks().ListPodIdentityAssociations(t.Context(), &eks.ListPodIdentityAssociationsInput{ClusterName: &c.name})
		testrig.Must(t, err)
		identity, err := c.eks().DescribePodIdentityAssociation(t.Context(),
			&eks.DescribePodIdentityAssociationInput{ClusterName: &c.name, AssociationId: ids.Associations[0].AssociationId})
		testrig.Must(t, err)
		installed, err := time.Parse(time.RFC3339, c.plane.Run("get", "configmap", "web", "-o", "jsonpath={.metadata.creationTimestamp}"))
		testrig.Must(t, err)
		testrig.Equal(t, "whether the identity had taken effect", installed.Sub(*identity.Association.ModifiedAt) > 9*time.Second, true)
	})

	c.step("an add-on's role trusts only its own service account, and the EBS driver gets one", func(t *testing.T) {
		testrig.Contains(t, c.trustOf("addon-aws-fsx"), "fsx-csi-controller-sa")
		testrig.Contains(t, c.trustOf("addon-aws-ebs"), "ebs-csi-controller-sa")
		c.expectRefusal("- aws-ebs-csi-driver", "- {name: metrics-server, wellKnown: [xRay]}", "EKS does not say which service account")
	})

	c.step("an unhealthy add-on shows its issues in the plan, the status and the wait", func(t *testing.T) {
		c.account.SetFaults(awsrig.Faults{DegradedAddon: "aws-ebs-csi-driver"})
		testrig.Contains(t, c.stderrOf("plan"), "the add-on aws-ebs-csi-driver is degraded; "+issue)
		testrig.Contains(t, c.ok("status"), "degraded", issue)
		c.killApplyAt("it to be ready: the add-on aws-ebs-csi-driver is degraded")
		c.account.SetFaults(awsrig.Faults{StuckAddon: "aws-ebs-csi-driver"})
		c.killApplyAt("it is creating; " + issue)
		c.account.SetFaults(awsrig.Faults{})
	})

	c.step("an update keeps an edit unless the spec says otherwise", func(t *testing.T) {
		remains := c.account.EditAddon(c.name, "coredns")
		c.edit("replicaCount: 2}", "replicaCount: 3}")
		c.converge()
		testrig.Equal(t, "whether the edit remains", remains(), true)
		c.edit("replicaCount: 3}", "replicaCount: 4}, conflicts: overwrite")
		c.converge()
		testrig.Equal(t, "whether the edit remains", remains(), false)
	})

	c.step("the VPC CNI keeps its role until the node's has the policy", func(t *testing.T) {
		c.edit("{name: vpc-cni, wellKnown: [xRay]}", "vpc-cni")
		c.account.SetFaults(awsrig.Faults{Deny: "iam:AttachRolePolicy"})
		c.account.Requests()
		c.refused("apply", "--yes")
		testrig.Lacks(t, writesIn(c.account.Requests()), "eks:UpdateAddon")
		c.account.SetFaults(awsrig.Faults{})
		_, writes := c.applied()
		testrig.Equal(t, "the writes", writes, "UpdateAddon")
	})

	c.step("deletionProtection is EKS's own flag too", func(t *testing.T) {
		found, err := c.eks().DescribeCluster(t.Context(), &eks.DescribeClusterInput{Name: &c.name})
		testrig.Must(t, err)
		testrig.Equal(t, "the flag", found.Cluster.DeletionProtection, new(true))
		c.edit("deletionProtection: true", "deletionProtection: false")
		c.account.Requests()
		c.refused("destroy", "--yes")
		testrig.Lacks(t, writesIn(c.account.Requests()), "eks:", "ec2:")
		c.converge()
	})

	c.step("destroy keeps the logs and says so, and a later cluster of that name sends its own there", func(t *testing.T) {
		stdout, stderr, err := c.run("destroy", "--yes")
		testrig.Must(t, err)
		testrig.Contains(t, stdout+stderr, "the log group /aws/eks/"+c.name+"/cluster")
		c.expectDestroyed(c.withLogGroup(empty))
		extras := regexp.MustCompile(`(?s)      access:.*?(  network)|  addons: \[.*`)
		c.write("cluster.yaml", extras.ReplaceAllString(c.read("cluster.yaml"), "$1"))
		c.flags = []string{"--cloud-only"}
		testrig.Contains(t, c.converge(), "it exists already, with its logs")
	})
}
