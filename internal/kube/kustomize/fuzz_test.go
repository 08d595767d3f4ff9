package kustomize_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// FuzzOverlay checks that whatever an overlay does, its base's secret shows in no error, and in no object but a Secret.
func FuzzOverlay(f *testing.F) {
	f.Add("resources: [base]\nnamePrefix: dev-\nnamespace: shop\nlabels: [{pairs: {team: web}}]")
	f.Add("resources: [base]\nsecretGenerator: [{name: made, behavior: merge, literals: [user=ann]}]")
	f.Add("resources: [base]\nreplacements: [{source: {kind: ConfigMap, name: settings, fieldPath: data.country}, " +
		"targets: [{select: {name: login}, fieldPaths: [stringData.password]}]}]")
	f.Add("resources: [base]\nreplacements: [{source: {name: login, fieldPath: stringData.password}, " +
		"targets: [{select: {kind: ConfigMap}, fieldPaths: [data.country]}]}]")
	f.Add("resources: [base]\npatches: [{target: {kind: Secret}, patch: '[{\"op\": \"test\", \"path\": \"/data\", \"value\": 1}]'}]")
	f.Fuzz(func(t *testing.T, overlay string) {
		forms := []string{"hunter2", "aHVudGVyMg"}
		if strings.Contains(overlay, "hunter") || strings.Contains(overlay, "aHVudGVy") {
			return
		}
		built, err := build(map[string]string{
			top:           overlay,
			"base/" + top: "resources: [a.yaml]\nsecretGenerator: [{name: made, literals: [password=hunter2]}]",
			"base/a.yaml": configMap + "---\n" + secret,
		})
		testrig.Lacks(t, fmt.Sprint(err), forms...)
		if err != nil {
			testrig.Contains(t, err.Error(), ".yaml")
			return
		}
		for object := range strings.Lines(built) {
			if !strings.Contains(object, `"kind":"Secret"`) {
				testrig.Lacks(t, object, forms...)
			}
		}
	})
}
