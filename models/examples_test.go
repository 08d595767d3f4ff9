package models_test

import (
	"os"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
)

func planExample(t *testing.T, name string) offlinePlan {
	data, err := os.ReadFile(testrig.Root("examples", name))
	testrig.Must(t, err)
	p := planSources(t, []models.Source{{Name: name, Data: data}})
	testrig.Must(t, p.err)
	return p
}

func TestTheExamplesPlaceholdersAreNamed(t *testing.T) {
	onAWS := planExample(t, "aws.yaml").cluster
	testrig.Fails(t, onAWS.PlaceholderStore(), "aws.yaml:7:", "spec.store", "is a placeholder")
	testrig.Fails(t, onAWS.PlaceholderRanges(), "aws.yaml:17:", "203.0.113.0/24 is a placeholder")
	onHetzner := planExample(t, "hetzner.yaml").cluster
	testrig.Fails(t, onHetzner.PlaceholderStore(), "spec.store")
	testrig.Fails(t, onHetzner.PlaceholderRanges(), "spec.network.apiAccess[0]", "spec.network.sshAccess[0]")
	onEKS := planExample(t, "eks.yaml").cluster
	testrig.Must(t, onEKS.PlaceholderRanges())
	testrig.Must(t, onEKS.PlaceholderARNs())

	entry := planEKS(t, "access: {entries: [{principal: 'arn:aws:iam::111122223333:role/ci', groups: [a]}]}", "", plainWorkers)
	testrig.Fails(t, entry.cluster.PlaceholderARNs(), "c.yaml:6:", "spec.provider.eks.access.entries[0].principal", "role/ci")
}

func TestTheAWSExampleScalesAndNeedsOneBuild(t *testing.T) {
	p := planExample(t, "aws.yaml")
	testrig.Equal(t, "the autoscaler's cluster", p.field(autoscaler, "values.autoDiscovery.clusterName"), "shop")
	var fields strings.Builder
	for _, field := range p.change("aws.AutoScalingGroup/general").Fields {
		fields.WriteString(field.Path + "\n")
	}
	testrig.Contains(t, fields.String(), models.AutoscalerTag+"enabled", models.AutoscalerTag+"shop")
	for _, group := range p.cluster.Spec.NodeGroups {
		if len(group.Types()) == 0 {
			t.Errorf("the group %s names no machine type, so it needs a build for each architecture", group.Name)
		}
		for _, machineType := range group.Types() {
			testrig.Contains(t, machineType, "7i.") // These are Intel's.
		}
	}
}
