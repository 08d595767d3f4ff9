package cli_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/planner/planner/internal/testing/testrig"
)

// withOwnChart returns a spec that installs the controller with some values.
func withOwnChart(values string) string {
	return fmt.Sprintf(`apiVersion: planner/v1
kind: Cluster
metadata: {name: manager}
spec:
  provider: {existing: {context: manager}}
  addons: [{name: planner, namespace: system, chart: %q, values: {%s}}]
`, testrig.Root("charts", "planner"), values)
}

// chartObjects returns the chart's objects of a kind, by the rest of their names.
func chartObjects(t *testing.T, values, kind string) map[string]plannedChange {
	objects := map[string]plannedChange{}
	for _, change := range planOffline(t, withOwnChart(values))["Object"] {
		if name, found := strings.CutPrefix(change.Name, kind+"/"); found {
			objects[name] = change
		}
	}
	return objects
}

const containerArgs = "spec.template.spec.containers[0].args"

func TestTheControllerTakesEveryFlagThatItsChartGives(t *testing.T) {
	const role = "arn:aws:iam::123456789012:role/a,b=c"
	const values = `shards: [blue], concurrentPlans: 1000000, concurrentApplies: 2, planTimeout: 1h30m, logLevel: debug,
    allowedRoles: {team: ["` + role + `"]}, assetsVolume: {emptyDir: {}}`
	deployments := chartObjects(t, values, "Deployment.apps")
	testrig.Equal(t, "the Deployments", len(deployments), 2)
	missing := filepath.Join(t.TempDir(), "missing")
	for _, deployment := range deployments {
		args := field[[]string](t, deployment, containerArgs)
		testrig.Contains(t, strings.Join(args, " "), "plans=1000000", "applies=2", "1h30m", "debug", "team="+role, "--assets=/assets")
		// The controller reads its kubeconfig only after it has checked its flags.
		_, stderr, _ := planner(t, "", append(args, "--kubeconfig", missing)...)
		testrig.Contains(t, stderr, missing)
	}
}

func TestTheChartGivesEachResourceToOneShard(t *testing.T) {
	const label = "planner.planner.github.io/shard"
	deployments := chartObjects(t, `shards: [blue, "1"]`, "Deployment.apps")
	shards := map[string]string{"": "planner", label + "=blue": "planner-blue", label + "=1": "planner-1", label + "=bleu": "planner"}
	for given, want := range shards {
		set, err := labels.ConvertSelectorToLabelsMap(given)
		testrig.Must(t, err)
		var takers []string
		for name, deployment := range deployments {
			args := field[[]string](t, deployment, containerArgs)
			flag := args[slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--watch-label-selector=") })]
			selector, err := labels.Parse(strings.TrimPrefix(flag, "--watch-label-selector="))
			testrig.Must(t, err)
			if selector.Matches(set) {
				takers = append(takers, name)
			}
		}
		testrig.Equal(t, "the shards that take "+given, takers, []string{"system/" + want})
	}
}

func TestTheChartCanKeepTheControllerToSomeNamespacesSecrets(t *testing.T) {
	binds := func(values, kind, name string) bool {
		_, found := chartObjects(t, values, kind+".rbac.authorization.k8s.io")[name]
		return found
	}
	const limited = "rbac: {secretNamespaces: [team]}"
	testrig.Equal(t, "by default, everywhere", binds("", "ClusterRoleBinding", "planner-secrets"), true)
	testrig.Equal(t, "with a list, everywhere", binds(limited, "ClusterRoleBinding", "planner-secrets"), false)
	testrig.Equal(t, "with a list, in its namespace", binds(limited, "RoleBinding", "team/planner-secrets"), true)
}

func TestTheChartRefusesWrongValues(t *testing.T) {
	for values, want := range map[string]string{
		"replica: 2":                    "replica",
		"image: {tag: 1.10}":            "/image/tag",
		"shards: [Blue]":                "/shards/0",
		"shards: [a, a]":                "/shards",
		"logLevel: loud":                "/logLevel",
		"allowedRoles: {team: [admin]}": "/allowedRoles/team/0",
		"rbac: {secretNamespace: [a]}":  "secretNamespace",
	} {
		_, stderr, status := planner(t, withOwnChart(values), "validate", "-f", "-")
		testrig.Equal(t, "the status for "+values, status, 1)
		testrig.Contains(t, stderr, want)
	}
}

func TestTheDemoOfTheControllerIsValid(t *testing.T) {
	for _, folder := range []string{"controller", "controller/shop"} {
		_, stderr, status := planner(t, "", "validate", "-f", testrig.Root("examples", folder, "cluster.yaml"))
		testrig.Equal(t, folder+": "+stderr, status, 0)
	}
}
