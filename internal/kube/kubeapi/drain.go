package kubeapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/kubectl/pkg/drain"

	"github.com/planner/planner/engine"
)

const (
	// excludedAnnotation says when a cordon took the Node out of its balancers. A label without it is someone else's, and stays.
	excludedAnnotation = "planner/excluded-from-balancers"
	// balancerPause is the time that a controller gets to act on the label before the first pod goes.
	balancerPause = 10 * time.Second
)

// Cordon sets whether new pods are kept off a Node, and whether the Node is left out of its Services' load balancers.
func (c *Client) Cordon(ctx context.Context, name string, cordoned bool) error {
	node, err := c.Node(ctx, name)
	if node == nil {
		return err
	}
	_, isExcluded := node.Labels[corev1.LabelNodeExcludeBalancers]
	change := new(corev1apply.NodeApplyConfiguration).WithSpec(corev1apply.NodeSpec().WithUnschedulable(cordoned))
	if cordoned && !isExcluded {
		change.WithLabels(map[string]string{corev1.LabelNodeExcludeBalancers: "true"})
		change.WithAnnotations(map[string]string{excludedAnnotation: time.Now().UTC().Format(time.RFC3339)})
	}
	if !cordoned {
		c.drains.Delete(node.UID)
	}
	if cordoned || node.Annotations[excludedAnnotation] == "" {
		return unlessMissing(c.patch(ctx, name, change))
	}
	const takeBack = `{"metadata": {"labels": {%q: null}, "annotations": {%q: null}}, "spec": {"unschedulable": false}}`
	patch := fmt.Appendf(nil, takeBack, corev1.LabelNodeExcludeBalancers, excludedAnnotation)
	_, err = c.kube.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "planner"})
	return unlessMissing(err)
}

// Drain asks for the eviction of a Node's pods, and returns a Transient error that names those that remain.
func (c *Client) Drain(ctx context.Context, name string) error {
	node, err := c.Node(ctx, name)
	if node == nil {
		return err
	}
	if err := c.awaitBalancers(ctx, node); err != nil {
		return err
	}
	helper := &drain.Helper{
		Ctx: ctx, Client: c.kube, Out: io.Discard, ErrOut: io.Discard,
		// The machine is going, and with it any bare pod or emptyDir.
		Force: true, DeleteEmptyDirData: true, IgnoreAllDaemonSets: true,
		GracePeriodSeconds: -1, // each pod's own
		// A pod whose kubelet is dead never finishes terminating.
		SkipWaitForDeleteTimeoutSeconds: int(time.Minute.Seconds()),
	}
	list, errs := helper.GetPodsForDeletion(name)
	if len(errs) > 0 {
		return Classify(errors.Join(errs...))
	}
	var remaining []string
	for _, pod := range c.withoutReturned(node, list.Pods()) {
		remaining = append(remaining, fmt.Sprintf("pod %s/%s %s", pod.Namespace, pod.Name, evict(helper, pod)))
	}
	if len(remaining) > 0 {
		return engine.Transient(errors.New(strings.Join(remaining, "; ")))
	}
	return nil
}

// awaitBalancers returns a Transient error just after a cordon, if any Service has a load balancer.
func (c *Client) awaitBalancers(ctx context.Context, node *corev1.Node) error {
	excluded, err := time.Parse(time.RFC3339, node.Annotations[excludedAnnotation])
	isRecent := err == nil && time.Since(excluded).Abs() < balancerPause
	if !isRecent {
		return nil
	}
	services, err := everyPage[corev1.Service](ctx, c.kube.CoreV1().Services("").List, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(services, func(s corev1.Service) bool { return len(s.Status.LoadBalancer.Ingress) > 0 }) {
		return engine.Transient(errors.New("it is leaving its Services' load balancers"))
	}
	return nil
}

// withoutReturned leaves out the pods that a controller has put on the Node since its drain began, in spite of the cordon.
// Evicting those would never end. They go with the machine, as a DaemonSet's do.
func (c *Client) withoutReturned(node *corev1.Node, pods []corev1.Pod) []corev1.Pod {
	present := map[types.UID]bool{}
	for _, pod := range pods {
		present[pod.UID] = true
	}
	stored, _ := c.drains.LoadOrStore(node.UID, present)
	atFirst, _ := stored.(map[types.UID]bool)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return !atFirst[pod.UID] && metav1.GetControllerOf(&pod) != nil && slices.ContainsFunc(pod.Spec.Tolerations, toleratesCordon)
	})
}

func toleratesCordon(t corev1.Toleration) bool {
	coversEffect := t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule
	return coversEffect && (t.Key == "" || t.Key == corev1.TaintNodeUnschedulable)
}

// evict asks for a pod's eviction, unless it is terminating already, and returns why it is still there.
func evict(helper *drain.Helper, pod corev1.Pod) string {
	const terminating = "is terminating"
	if pod.DeletionTimestamp != nil {
		return terminating
	}
	err := helper.EvictPod(pod, policyv1.SchemeGroupVersion)
	if err == nil || apierrors.IsNotFound(err) {
		return terminating
	}
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return "cannot be evicted: " + cause.Message
	}
	return "cannot be evicted: " + err.Error()
}
