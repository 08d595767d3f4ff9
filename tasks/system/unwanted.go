package system

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
)

// addUnwanted adds those of some labels and taints that a Node has. A nil Node will register with the taints.
func (s *NodeState) addUnwanted(node *corev1.Node, unwanted kubeapi.LabelsAndTaints) {
	if node == nil {
		s.Taints = append(s.Taints, unwanted.Taints...)
		return
	}
	for key, value := range unwanted.Labels {
		// Another value is someone else's, such as a drain's.
		if present, isSet := node.Labels[key]; isSet && present == value {
			s.Labels[key] = value
		}
	}
	for _, text := range unwanted.Taints {
		taint, _ := nodeconfig.ParseTaint(text) // It is planner's own.
		if slices.ContainsFunc(node.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }) {
			s.Taints = append(s.Taints, text)
		}
	}
}

func (s NodeState) hasLabelsOrTaints() bool { return len(s.Labels)+len(s.Taints) > 0 }
