package eks

import (
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
)

const defaultsSpec = `apiVersion: planner/v1
kind: Cluster
metadata: {name: shop}
spec:
  kubernetes: {version: "1.34"}
  provider: {eks: {region: eu-west-1, zones: [eu-west-1a, eu-west-1b], addons: [aws-ebs-csi-driver]}}
  nodeGroups:
    - {name: web, machineType: m7i.large, family: bottlerocket, iam: {wellKnown: [ebsCSIController]}}
    - {name: chosen, machineType: m7i.large, metadataHopLimit: 1}
    - {name: burst, manager: karpenter, userData: [{name: motd, content: "#!/bin/sh\necho Zürich\n"}]}
`

func withDefaults(t *testing.T, old bool) *models.Cluster {
	cluster, err := models.Loader{Providers: []models.Rules{Rules{}}}.Load([]models.Source{{Name: "c.yaml", Data: []byte(defaultsSpec)}})
	testrig.Must(t, err)
	cluster.OldDefaults = old
	for range 2 { // An operation may build its model more than once.
		testrig.Must(t, setSafeDefaults(cluster))
	}
	return cluster
}

func hopLimits(cluster *models.Cluster) (limits []int32) {
	for _, group := range cluster.Spec.NodeGroups {
		limits = append(limits, group.MetadataHopLimit)
	}
	return limits
}

func TestANewClusterHasTheSafeDefaults(t *testing.T) {
	cluster := withDefaults(t, false)
	groups := cluster.Spec.NodeGroups
	testrig.Equal(t, "the hop limits", hopLimits(cluster), []int32{1, 1, 1})
	osDisk := models.Volume{Device: "/dev/xvda", Disk: models.Disk{Size: 4, Type: "gp3"}}
	testrig.Equal(t, "Bottlerocket's volumes", groups[0].Volumes, []models.Volume{osDisk})
	testrig.Lacks(t, groups[2].UserData[0].Content, "ü")
	testrig.Equal(t, "the EBS driver's role", cluster.Spec.Provider.EKS.Addons[0].WellKnown, []string{"ebsCSIController"})
	testrig.Contains(t, strings.Join(cluster.Warnings, "\n"), "c.yaml:8:", "pods cannot reach their node's role")
}

func TestARunningClusterKeepsItsMachinesUntilItIsUpgraded(t *testing.T) {
	cluster := withDefaults(t, true)
	groups := cluster.Spec.NodeGroups
	testrig.Equal(t, "the hop limits", hopLimits(cluster), []int32{2, 1, 2})
	testrig.Equal(t, "the number of Bottlerocket's volumes", len(groups[0].Volumes), 0)
	testrig.Contains(t, groups[2].UserData[0].Content, "Zürich")
	testrig.Equal(t, "whether the EBS driver leaves the node's role", cluster.Spec.Provider.EKS.Addons[0].Grants(), false)
	testrig.Equal(t, "the fixes that wait", strings.Count(strings.Join(cluster.Warnings, "\n"), "waits for"), 3)
}
