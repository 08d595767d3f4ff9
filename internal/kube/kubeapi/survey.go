package kubeapi

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
)

// A Survey is what a cluster keeps on its Nodes, and what guards it there.
type Survey struct {
	Nodes   []corev1.Node
	Volumes []corev1.PersistentVolume
	Pods    []corev1.Pod
	Budgets []policyv1.PodDisruptionBudget
}

// Survey reads the cluster. If node is set, it leaves out the pods of every other Node.
func (c *Client) Survey(ctx context.Context, node string) (survey Survey, err error) {
	var all, pods metav1.ListOptions
	if node != "" {
		pods.FieldSelector = "spec.nodeName=" + node
	}
	// The first request is bounded tightly, so that a server that is down holds up no plan.
	probe, cancel := context.WithTimeout(ctx, ProbeLimit)
	defer cancel()
	if _, err := c.kube.CoreV1().Nodes().List(probe, metav1.ListOptions{Limit: 1}); err != nil {
		return Survey{}, Classify(err)
	}
	if survey.Nodes, err = everyPage[corev1.Node](ctx, c.kube.CoreV1().Nodes().List, all); err != nil {
		return Survey{}, err
	}
	if survey.Volumes, err = everyPage[corev1.PersistentVolume](ctx, c.kube.CoreV1().PersistentVolumes().List, all); err != nil {
		return Survey{}, err
	}
	if survey.Pods, err = everyPage[corev1.Pod](ctx, c.kube.CoreV1().Pods("").List, pods); err != nil {
		return Survey{}, err
	}
	survey.Budgets, err = everyPage[policyv1.PodDisruptionBudget](ctx, c.kube.PolicyV1().PodDisruptionBudgets("").List, all)
	return survey, err
}

func everyPage[Item any, Pointer interface{ *Item }, List runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions,
) ([]Item, error) {
	pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) { return list(ctx, page) })
	var items []Item
	err := pages.EachListItem(ctx, options, func(item runtime.Object) error {
		items = append(items, *item.(Pointer))
		return nil
	})
	return items, Classify(err)
}

// Unbind cuts a volume off from its claim, which Kubernetes then calls Lost, and starts no pod for.
// The volume stays reserved under the claim's name. It is not released, so no provisioner deletes anything.
func (c *Client) Unbind(ctx context.Context, volume, machine string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"planner/data-lost-with": %q}}, "spec": {"claimRef": {"uid": null}}}`, machine)
	// A manager of its own keeps these fields apart from those that the input declares.
	options := metav1.PatchOptions{FieldManager: "planner-rollout"}
	_, err := c.kube.CoreV1().PersistentVolumes().Patch(ctx, volume, types.MergePatchType, patch, options)
	return unlessMissing(err)
}
