package kubeapi_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestWhichBudgetsMustBlockADrain(t *testing.T) {
	const pods = `
pods:
  - {metadata: {namespace: shop, labels: {app: web}}, spec: {nodeName: a}}
  - {metadata: {namespace: shop, labels: {app: web}}, spec: {nodeName: b}}
  - {metadata: {namespace: shop, labels: {app: db}}, spec: {nodeName: b}}
  - {metadata: {namespace: other, labels: {app: db}}, spec: {nodeName: a}}
  - {metadata: {namespace: shop, labels: {app: agent}, ownerReferences: [{kind: DaemonSet, controller: true}]}, spec: {nodeName: a}}
`
	budget := func(name, app, rule string) string {
		return "{metadata: {namespace: shop, name: " + name + "}, spec: {selector: {matchLabels: {app: " + app + "}}, " + rule + "}},"
	}
	const blocks = "PodDisruptionBudget/shop/one lets no pod leave a"
	const overlap = "PodDisruptionBudget/shop/one and PodDisruptionBudget/shop/two overlap, so their pods cannot leave a"
	for budgets, want := range map[string]string{
		budget("one", "web", "maxUnavailable: 0"):   blocks,
		budget("one", "web", "maxUnavailable: 0%"):  blocks,
		budget("one", "web", "minAvailable: 2"):     blocks,
		budget("one", "web", "minAvailable: 51%"):   blocks,
		budget("one", "web", "maxUnavailable: 1%"):  "",
		budget("one", "web", "minAvailable: 1"):     "",
		budget("one", "db", "maxUnavailable: 0"):    "",
		budget("one", "agent", "maxUnavailable: 0"): "",

		budget("one", "web", "minAvailable: 1") + budget("two", "web", "minAvailable: 1"): overlap,
	} {
		var survey kubeapi.Survey
		testrig.Must(t, yaml.UnmarshalStrict([]byte(pods+"budgets: ["+budgets+"]"), &survey))
		testrig.Equal(t, budgets, strings.Join(survey.Obstacles([]string{"a"}), "\n"), want)
	}
}
