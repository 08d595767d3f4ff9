package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
)

// Reservation returns what kubeadm puts on a control plane to keep pods and load balancers off it.
func Reservation() kubeapi.LabelsAndTaints {
	return kubeapi.LabelsAndTaints{
		Labels: map[string]string{corev1.LabelNodeExcludeBalancers: ""},
		Taints: []string{nodeconfig.ControlPlaneTaint.ToString()},
	}
}

// unwantedAtJoin returns what a new Node must lose of what it has registered with.
func (r *Rollout) unwantedAtJoin() kubeapi.LabelsAndTaints {
	if !r.Standalone {
		return kubeapi.LabelsAndTaints{}
	}
	return Reservation()
}

// takesOverPods reports whether a new control plane must be Ready before an old one is drained. That is asked only
// where a Node was Ready already, since otherwise the pod network may be an add-on that comes after this group.
func (r *Rollout) takesOverPods() bool {
	isReady := func(node corev1.Node) bool { return kubeapi.NotReady(&node) == nil }
	return r.Standalone && slices.ContainsFunc(r.Survey.Nodes, isReady)
}
