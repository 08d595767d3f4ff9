package kubeapi

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Obstacles says which disruption budgets would stop the drain of some Nodes even if every pod were healthy.
func (s Survey) Obstacles(nodes []string) []string {
	var obstacles []string
	guards := map[*corev1.Pod][]string{}
	for _, budget := range s.Budgets {
		name := "PodDisruptionBudget/" + budget.Namespace + "/" + budget.Name
		covered := s.coveredBy(budget)
		var blocked []string
		for _, pod := range covered {
			if slices.Contains(nodes, pod.Spec.NodeName) && needsEviction(pod) {
				guards[pod] = append(guards[pod], name)
				blocked = append(blocked, pod.Spec.NodeName)
			}
		}
		if len(blocked) > 0 && allowsNoEviction(budget, len(covered)) {
			slices.Sort(blocked)
			obstacles = append(obstacles, fmt.Sprintf("%s lets no pod leave %s", name, strings.Join(slices.Compact(blocked), ", ")))
		}
	}
	for pod, names := range guards {
		if len(names) > 1 { // The API server refuses to evict such a pod, whatever the budgets allow.
			budgets := strings.Join(names, " and ")
			obstacles = append(obstacles, fmt.Sprintf("%s overlap, so their pods cannot leave %s", budgets, pod.Spec.NodeName))
		}
	}
	slices.Sort(obstacles)
	return slices.Compact(obstacles)
}

func (s Survey) coveredBy(budget policyv1.PodDisruptionBudget) []*corev1.Pod {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil { // The API server takes a bad selector to match nothing too.
		return nil
	}
	var covered []*corev1.Pod
	for i := range s.Pods {
		pod := &s.Pods[i]
		if pod.Namespace == budget.Namespace && IsLive(pod) && selector.Matches(labels.Set(pod.Labels)) {
			covered = append(covered, pod)
		}
	}
	return covered
}

// IsLive reports whether a pod has neither ended nor begun to.
func IsLive(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// needsEviction reports whether a drain has to ask the budgets for a pod.
func needsEviction(pod *corev1.Pod) bool {
	_, isStatic := pod.Annotations[corev1.MirrorPodAnnotationKey]
	controller := metav1.GetControllerOf(pod)
	isDaemon := controller != nil && controller.Kind == "DaemonSet"
	return !isStatic && !isDaemon && pod.Status.Phase != corev1.PodPending
}

// allowsNoEviction rounds percentages up, as the disruption controller does. The API server has checked their form.
func allowsNoEviction(budget policyv1.PodDisruptionBudget, pods int) bool {
	pods = max(pods, int(budget.Status.ExpectedPods))
	if budget.Spec.MaxUnavailable != nil {
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MaxUnavailable, pods, true)
		return unavailable == 0
	}
	if budget.Spec.MinAvailable != nil {
		available, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MinAvailable, pods, true)
		return available >= pods
	}
	return false
}
