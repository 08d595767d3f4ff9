package contents

import (
	"testing"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
)

type worker string

func (worker) RoleAndPhase() (nodeconfig.Role, rollout.Phase) {
	return nodeconfig.Worker, rollout.Joined
}

func (w worker) ToRollout() rollout.Machine { return rollout.Machine{Name: string(w)} }

func TestARemedyNamesTheUnitThatRunsTheKubelet(t *testing.T) {
	own := OwnMachines[worker]{GroupOf: func(worker) string { return "web" }}
	for distribution, unit := range map[string]string{"kubeadm": "kubelet", "k3s": "k3s"} {
		var cluster models.Cluster
		cluster.Spec.Kubernetes.Distribution = distribution
		machines := own.describe(&cluster, []worker{"web-1"}, rollout.RunOptions{})
		testrig.Contains(t, machines[0].Remedy, "`planner logs web-1 --unit "+unit+"`")
	}
}
