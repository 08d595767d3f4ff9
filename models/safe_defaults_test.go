package models_test

import (
	"slices"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestTheNewDefaultsAreRecordedOnlyOnceNodeupHasMoved(t *testing.T) {
	for _, golden := range []string{"aws", "hetzner", "local"} {
		cluster := planGolden(t, testrig.Root("testdata", "golden", golden)).cluster
		cluster.RaisesDefaults = true
		model, err := buildOffline(cluster)
		testrig.Must(t, err)
		tasks, err := model.Graph.Nodes()
		testrig.Must(t, err)
		record := slices.IndexFunc(tasks, func(task engine.Node) bool { return string(task.Address) == "Cluster/"+cluster.Metadata.Name })
		testrig.Equal(t, "what the record on "+golden+" waits for", tasks[record].DependsOn, []engine.Address{"Pins/assets"})
	}
}

func TestEveryControllerFitsInTheControlPlanesPolicy(t *testing.T) {
	mustPlan(t,
		"provider: {aws: {region: eu-west-1, zones: [eu-west-1a], clusterAutoscaler: true}}",
		"kubernetes: {version: 1.35.0}",
		"nodeGroups:",
		"  - {name: control, role: control-plane, machineType: m7i.large}",
		"  - {name: web, machineType: m7i.large}",
		"  - {name: burst, manager: karpenter}",
	)
}
