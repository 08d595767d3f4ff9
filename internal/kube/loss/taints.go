package loss

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
)

// EvictedBy returns the pods of a Node that a new NoExecute taint evicts, and that nothing would start again.
func EvictedBy(taint corev1.Taint, pods []corev1.Pod) []engine.Loss {
	toleratesForGood := func(toleration corev1.Toleration) bool {
		return toleration.TolerationSeconds == nil && toleration.ToleratesTaint(klog.Background(), &taint, true)
	}
	var losses []engine.Loss
	for i := range pods {
		pod := &pods[i]
		if !kubeapi.IsLive(pod) || metav1.GetControllerOf(pod) != nil || slices.ContainsFunc(pod.Spec.Tolerations, toleratesForGood) {
			continue
		}
		losses = append(losses, engine.Loss{
			Subject: "Pod/" + pod.Namespace + "/" + pod.Name,
			Reason: "is evicted from " + pod.Spec.NodeName + " by the taint " + taint.ToString() +
				", and has no controller to start it again",
		})
	}
	return losses
}
