package rollout_test

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestAVolumeIsUnboundWithItsMachineThoughPlannerIsKilled(t *testing.T) {
	for halfWrites, killed := 1, true; killed; halfWrites++ {
		inWorld(t, func(t *testing.T, w *world) {
			w.cluster.Holdings.Volumes = []corev1.PersistentVolume{
				testrig.LocalVolume("stays", "workers-1"), testrig.LocalVolume("goes", "workers-2"),
			}
			w.survey.Survey = w.cluster.Holdings
			w.expect(1, 2)
			testrig.Equal(t, "what the first boot has unbound", w.cluster.Unbound, nil)
			w.fuse.Set(halfWrites)
			t.Logf("killed at half-write %d: %v", halfWrites, w.converge(1, 1))
			killed = w.fuse.Blown()
			w.expect(1, 1)
			testrig.Equal(t, "the unbound volumes", w.cluster.Unbound, []string{"goes"})
		})
	}
}

func TestWhatHasComeSinceThePlanKeepsItsMachine(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.expect(1, 2)
		w.cluster.Holdings.Volumes = []corev1.PersistentVolume{testrig.LocalVolume("new", "workers-2")}
		w.run.ForceDrain = true
		testrig.Fails(t, w.converge(1, 1), "the plan did not show that PersistentVolume/new would go with workers-2")

		w.survey.Survey = w.cluster.Holdings
		w.cluster.Holdings.Pods = []corev1.Pod{
			{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "job"}, Spec: corev1.PodSpec{NodeName: "workers-2"}},
		}
		w.run.ForceDrain = false
		testrig.Fails(t, w.converge(1, 1), "the plan did not show that Pod/ci/job would go with workers-2")
		testrig.Equal(t, "whether it runs", w.machines["workers-2"].Running, true)

		w.survey.Survey = w.cluster.Holdings
		w.expect(1, 1)
	})
}

func TestAPlanThatCouldNotAskLosesNothing(t *testing.T) {
	for _, running := range []bool{true, false} {
		inWorld(t, func(t *testing.T, w *world) {
			w.expect(1, 3)
			holder := w.machines["workers-3"]
			holder.Running = running
			w.machines["workers-3"] = holder
			w.cluster.Holdings.Volumes = []corev1.PersistentVolume{testrig.LocalVolume("data", "workers-3")}
			w.survey.Failure = errors.New("connection refused")
			testrig.Fails(t, w.converge(1, 1), "PersistentVolume/data would go with workers-3; plan again")
			testrig.Equal(t, "the machines", slices.Sorted(maps.Keys(w.machines)), []string{"control-1", "workers-1", "workers-3"})
		})
	}
}

func TestAKubeletThatDoesNotStartSaysWhy(t *testing.T) {
	for cause, within := range map[string]time.Duration{
		"failed to validate kubelet configuration, error: invalid configuration: maxPods": time.Minute,
		"failed to run Kubelet: running with swap on is not supported":                    time.Hour,
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.cluster.KubeletErrors = map[string]string{"workers-1": cause}
			began := time.Now()
			testrig.Fails(t, w.converge(1, 1), "workers-1 did not join", cause)
			if time.Since(began) > within {
				t.Fatalf("that took %s", time.Since(began))
			}
		})
	}
}

func TestARestoreOverLiveControlPlanesKilledAtEveryWrite(t *testing.T) {
	for halfWrites, killed := 1, true; killed; halfWrites++ {
		inWorld(t, func(t *testing.T, w *world) {
			w.expect(3, 1)
			before := maps.Clone(w.machines)
			snapshot, err := rollout.SaveSnapshot(t.Context(), w.store, []byte("data"))
			testrig.Must(t, err)
			testrig.Must(t, rollout.BeginRestore(t.Context(), w.store, snapshot))
			w.fuse.Set(halfWrites)
			t.Logf("killed at half-write %d: %v", halfWrites, w.converge(3, 1))
			killed = w.fuse.Blown()
			w.fuse.Set(0)
			testrig.Must(t, w.converge(3, 1))
			w.undrained = slices.DeleteFunc(w.undrained, func(name string) bool { return name != "workers-1" })
			w.expect(3, 1)
			testrig.Equal(t, "the restores", w.cluster.Restores, 1)
			testrig.Equal(t, "whether there is a last snapshot", w.cluster.Snapshots > 0, true)
			for name, m := range w.machines {
				testrig.Equal(t, "whether "+name+" has stayed", m.Instance == before[name].Instance, name == "workers-1")
			}
		})
	}
}

func TestTheLastSnapshotDoesNotDropTheOneThatIsRestored(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.expect(1, 0)
		save := func() string {
			time.Sleep(time.Hour)
			name, err := rollout.SaveSnapshot(t.Context(), w.store, nil)
			testrig.Must(t, err)
			return name
		}
		oldest := save()
		for range 19 {
			save()
		}
		testrig.Must(t, rollout.BeginRestore(t.Context(), w.store, oldest))
		testrig.Must(t, rollout.TakeLastSnapshot(t.Context(), w.store, w.cluster))
		save() // The stand-in only counts its snapshots.
		kept, err := rollout.Snapshots(t.Context(), w.store)
		testrig.Must(t, err)
		testrig.Equal(t, "the oldest snapshot", kept[0], oldest)
	})
}
