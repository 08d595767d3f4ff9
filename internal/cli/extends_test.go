package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/targets/dryrun"
)

func TestWhyAndASavedPlanFollowABase(t *testing.T) {
	a := newApp(nil, t.Output(), t.Output())
	in := input{files: []string{"prod.yaml"}, options: storedOptions(t), explains: true}
	example, err := os.ReadFile(testrig.Root("examples", "local.yaml"))
	testrig.Must(t, err)
	base := filepath.Join(t.TempDir(), "base.yaml")
	writeBase := func(maxPods string) {
		testrig.Must(t, os.WriteFile(base, []byte(strings.Replace(string(example), "maxPods: 64", "maxPods: "+maxPods, 1)), 0o644))
	}
	writeBase("32")
	t.Chdir(filepath.Dir(base))
	const overlay = "apiVersion: planner/v1\nkind: Cluster\nextends: base.yaml\n" +
		"spec: {nodeGroups: [{name: workers, kubelet: {podPidsLimit: 500}}]}\n"
	testrig.Must(t, os.WriteFile("prod.yaml", []byte(overlay), 0o644))

	plan, err := a.openAndPlan(t.Context(), &in)
	testrig.Must(t, err)
	var why strings.Builder
	testrig.Must(t, plan.Why(&why, engine.Address("NodeupConfig/workers"), dryrun.TextOptions{}))
	testrig.Contains(t, why.String(), "← base.yaml:", ": spec.nodeGroups[1].kubelet.maxPods\n",
		"← prod.yaml:4:47: spec.nodeGroups[0].kubelet.podPidsLimit\n")

	file, err := plan.Save(t.Context())
	testrig.Must(t, err)
	t.Chdir(t.TempDir())
	saved, err := cluster.OpenSaved(file, a.optionsOf(&in))
	testrig.Must(t, err)
	fresh, err := saved.Cluster.Plan(t.Context())
	testrig.Must(t, err)
	testrig.Must(t, saved.Verify(t.Context(), fresh))

	writeBase("33")
	_, err = cluster.OpenSaved(file, a.optionsOf(&in))
	testrig.Fails(t, err, "stale")
}
