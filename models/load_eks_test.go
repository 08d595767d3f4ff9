package models_test

import (
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

const onEKS = `apiVersion: planner/v1
kind: Cluster
metadata: {name: shop}
spec:
  kubernetes: {version: "1.34"}
  provider: {eks: {region: eu-west-1, zones: [eu-west-1a, eu-west-1b]}}
  nodeGroups:
    - name: web
      machineType: m7i.large
      count: 2
      `

func TestARolloutOnEKSTakesWhatItsManagerDoes(t *testing.T) {
	for settings, want := range map[string]string{
		"rollout: {maxUnavailable: 2}":                                       "",
		"rollout: {maxUnavailablePercent: 50}":                               "",
		"rollout: {maxUnavailable: 0}":                                       "from 1 to 100",
		"rollout: {maxUnavailablePercent: 101}":                              "from 1 to 100",
		"rollout: {maxUnavailable: 3}":                                       "more than the group's maximum",
		"rollout: {maxUnavailable: 1, maxUnavailablePercent: 50}":            "keep either",
		"rollout: {maxSurge: 2}":                                             "EKS adds the spares",
		"rollout: {maxSurge: 2}\n      manager: scaling-group":               "",
		"rollout: {maxUnavailablePercent: 50}\n      manager: scaling-group": "only EKS's managed groups",
	} {
		t.Run(settings, func(t *testing.T) {
			if _, err := load(onEKS + settings); want == "" {
				testrig.Must(t, err)
			} else {
				testrig.Fails(t, err, "c.yaml:11:", want)
			}
		})
	}
}
