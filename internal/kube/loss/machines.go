package loss

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
)

// VolumesOn returns the volumes whose data goes with some Nodes' machines.
func VolumesOn(survey kubeapi.Survey, nodes []string) []engine.Loss {
	places := newPlaces(survey)
	var losses []engine.Loss
	for _, volume := range survey.Volumes {
		holders := places.holders(volume, nodes)
		if len(holders) == 0 {
			continue
		}
		reason := "loses the data that it keeps on " + strings.Join(holders, ", ")
		if claim := claimOf(volume); claim != "" {
			reason += " for the claim " + claim
		}
		losses = append(losses, engine.Loss{Subject: "PersistentVolume/" + volume.Name, Reason: reason})
	}
	return sortedBySubject(losses)
}

// PodsOn returns the pods of some Nodes that nothing would start again.
func PodsOn(survey kubeapi.Survey, nodes []string) []engine.Loss {
	var losses []engine.Loss
	for i := range survey.Pods {
		pod := &survey.Pods[i]
		if kubeapi.IsLive(pod) && metav1.GetControllerOf(pod) == nil && slices.Contains(nodes, pod.Spec.NodeName) {
			losses = append(losses, engine.Loss{
				Subject: "Pod/" + pod.Namespace + "/" + pod.Name,
				Reason:  "ends with " + pod.Spec.NodeName + ", and has no controller to start it again",
			})
		}
	}
	return sortedBySubject(losses)
}

func sortedBySubject(losses []engine.Loss) []engine.Loss {
	slices.SortFunc(losses, func(a, b engine.Loss) int { return cmp.Compare(a.Subject, b.Subject) })
	return losses
}

// UndrainedMachines returns the loss of machines that go with their pods running.
func UndrainedMachines(machines []string) []engine.Loss {
	return ofMachines(machines, "goes without being drained")
}

func ofMachines(machines []string, reason string) []engine.Loss {
	var losses []engine.Loss
	for _, name := range machines {
		losses = append(losses, engine.Loss{Subject: "Machine/" + name, Reason: reason})
	}
	return sortedBySubject(losses)
}

// RemovedGroup returns the loss of a node group that leaves the spec.
func RemovedGroup(group string) engine.Loss { return ofGroup(group, "is removed") }

// LastWorkers returns the loss of a group that shrinks to nothing while no other can take its pods.
func LastWorkers(group string) engine.Loss {
	return ofGroup(group, "loses its last machine, and the spec keeps no other workers for its pods")
}

// UnseenGroup returns the loss of a group whose manager replaces machines while nobody can say what they hold.
func UnseenGroup(group string) engine.Loss {
	return ofGroup(group, "loses machines with any volumes and pods that they hold, which could not be read")
}

func ofGroup(group, reason string) engine.Loss {
	return engine.Loss{Subject: "NodeGroup/" + group, Reason: reason}
}

// Restore returns what goes when a cluster is taken back to a snapshot. The machines are its present control planes.
func Restore(taken time.Time, machines []string) []engine.Loss {
	data := engine.Loss{Subject: "etcd", Reason: "forgets every change to the cluster's objects since " + taken.Format(time.RFC3339)}
	return append([]engine.Loss{data}, ofMachines(machines, "is deleted with its disks, and is not drained")...)
}
