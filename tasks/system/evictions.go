package system

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/node/nodeconfig"
)

// evictingTaints returns the taints that evict the pods which do not tolerate them.
func (s NodeState) evictingTaints() (taints []corev1.Taint) {
	for _, text := range s.Taints {
		taint, _ := nodeconfig.ParseTaint(text) // loading has checked it
		if taint.Effect == corev1.TaintEffectNoExecute {
			taints = append(taints, taint)
		}
	}
	return taints
}

// evictions returns what is lost when some Nodes get the taints that they lack.
func evictions(ctx context.Context, kube kubernetes.Interface, wanted map[string]NodeState) (losses []engine.Loss, _ error) {
	for _, node := range slices.Sorted(maps.Keys(wanted)) {
		taints := wanted[node].evictingTaints()
		if len(taints) == 0 {
			continue
		}
		pods, err := kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
		if err != nil {
			return nil, kubeapi.Classify(err)
		}
		for _, taint := range taints {
			for _, lost := range loss.EvictedBy(taint, pods.Items) {
				if !slices.ContainsFunc(losses, func(other engine.Loss) bool { return other.Subject == lost.Subject }) {
					losses = append(losses, lost)
				}
			}
		}
	}
	return losses, nil
}
