package hetzner_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

// losses returns the subjects of the plan's losses.
func (w *world) losses() (subjects []string) {
	_, model := w.start()
	plan, _, err := dryrun.Plan(w.t.Context(), model.Graph, engine.Options{})
	testrig.Must(w.t, err)
	for _, change := range plan.Changes {
		for _, loss := range change.Losses {
			subjects = append(subjects, loss.Subject)
		}
	}
	return subjects
}

func TestAVolumeIsNamedHoweverItsServerGoes(t *testing.T) {
	w := newWorld(t, "", twoGroups)
	w.converge()
	w.nodes.Cluster.Holdings.Volumes = []corev1.PersistentVolume{testrig.LocalVolume("data", "edge-web-2")}
	spec, volume := w.spec, []string{"PersistentVolume/data"}
	for name, c := range map[string]struct {
		from, to   string
		runOptions rollout.RunOptions
		want       []string
	}{
		"replaced":       {from: "cx33", to: "cx43", want: volume},
		"held back":      {from: "cx33", to: "cx43", runOptions: rollout.RunOptions{NoRollout: true}},
		"scaled in":      {from: "count: 2", to: "count: 1", want: volume},
		"removed":        {from: "{name: web, count: 2, machineType: cx33}, ", want: []string{"NodeGroup/web", "PersistentVolume/data"}},
		"asked for":      {runOptions: rollout.RunOptions{Replace: []string{"edge-web-2"}}, want: volume},
		"another server": {runOptions: rollout.RunOptions{Replace: []string{"edge-web-1"}}},
	} {
		w.spec, w.runOptions = spec, c.runOptions
		w.edit(c.from, c.to)
		testrig.Equal(t, name, w.losses(), c.want)
	}

	w.spec, w.runOptions = spec, rollout.RunOptions{}
	w.deleteServer("edge-web-2")
	testrig.Contains(t, w.plan(), "makes the claim of PersistentVolume/data Lost")
	testrig.Equal(t, "the losses of making a vanished server again", w.losses(), nil)
	w.converge()
	testrig.Equal(t, "the unbound volumes", w.nodes.Cluster.Unbound, []string{"data"})
}

func TestOnlyTheLastWorkersNeedConsent(t *testing.T) {
	w := newWorld(t, "", twoGroups+`, {name: gpu, machineType: cx43, taints: ["gpu:NoSchedule"]}`)
	w.converge()
	w.edit("count: 2", "count: 0")
	testrig.Equal(t, "the losses", w.losses(), nil)
	w.converge()
	w.edit("name: batch,", "name: batch, count: 0,")
	testrig.Equal(t, "the losses", w.losses(), []string{"NodeGroup/batch"})
}

func TestARestoreReplacesTheControlPlanesThatAreLeft(t *testing.T) {
	w := newWorld(t, "", twoGroups)
	w.converge()
	snapshot, err := rollout.SaveSnapshot(t.Context(), w.store, []byte("data"))
	testrig.Must(t, err)
	w.deleteServer("edge-control-2")
	w.runOptions.Restore = snapshot
	testrig.Equal(t, "the losses", w.losses(), []string{"etcd", "Machine/edge-control-1", "Machine/edge-control-3"})

	before := w.Servers()
	testrig.Must(t, rollout.BeginRestore(t.Context(), w.store, snapshot))
	w.runOptions.Restore = ""
	testrig.Equal(t, "the losses that still need consent", w.losses(), nil)
	testrig.Fails(t, w.apply(), cloud.ErrIncomplete.Error())
	w.converge()
	testrig.Equal(t, "the restores", w.nodes.Cluster.Restores, 1)
	testrig.Equal(t, "the members of etcd", len(w.nodes.Cluster.Members()), 3)
	for name, server := range w.Servers() {
		testrig.Equal(t, "whether "+name+" is new", server.ID != before[name].ID, server.ServerType.Name == "cx23")
	}
}
