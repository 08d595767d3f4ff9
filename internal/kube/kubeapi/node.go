package kubeapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
)

// A Node is what `planner status` shows of a Kubernetes Node.
type Node struct {
	// Status is as kubectl prints it.
	Status, Version string
	Name            string
	// Instance is the last part of its provider ID, or its name if it has no such ID.
	Instance       string
	IsControlPlane bool
}

// ByInstance returns the same Nodes, keyed by their Instance.
func ByInstance(byName map[string]Node) map[string]Node {
	nodes := map[string]Node{}
	for _, node := range byName {
		nodes[node.Instance] = node
	}
	return nodes
}

// Nodes returns every Node, by name.
func (c *Client) Nodes(ctx context.Context) (map[string]Node, error) {
	list, err := c.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	nodes := map[string]Node{}
	for _, node := range list.Items {
		status := "Ready"
		if NotReady(&node) != nil {
			status = "NotReady"
		}
		if node.Spec.Unschedulable {
			status += ",SchedulingDisabled"
		}
		_, isControlPlane := node.Labels[nodeconfig.ControlPlaneTaint.Key]
		nodes[node.Name] = Node{
			Name:           node.Name,
			Status:         status,
			Version:        node.Status.NodeInfo.KubeletVersion,
			Instance:       InstanceOf(&node),
			IsControlPlane: isControlPlane,
		}
	}
	return nodes, nil
}

// InstanceOf returns the end of a Node's provider ID, or else its name.
func InstanceOf(node *corev1.Node) string { return path.Base(cmp.Or(node.Spec.ProviderID, node.Name)) }

// Node returns the Node of a name, or nil if there is none.
func (c *Client) Node(ctx context.Context, name string) (*corev1.Node, error) {
	node, err := c.kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessMissing(err)
	}
	return node, nil
}

// HasNode reports whether a Node exists.
func (c *Client) HasNode(ctx context.Context, name string) (bool, error) {
	node, err := c.Node(ctx, name)
	return node != nil, err
}

// NodeReady returns nil if a Node is Ready. It checks the boot ID, because a dead machine's Node stays Ready for most of a minute.
func (c *Client) NodeReady(ctx context.Context, name, bootID string) error {
	node, err := c.kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return engine.Transient(errors.New("there is no such Node; if it was deleted, the next `planner apply` registers it again"))
	case err != nil:
		return Classify(err)
	case node.Status.NodeInfo.BootID != bootID:
		return engine.Transient(errors.New("its kubelet has not reported since the machine started"))
	}
	return engine.Transient(NotReady(node))
}

// NotReady returns why a Node is not Ready, or nil if it is.
func NotReady(node *corev1.Node) error {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			if condition.Status == corev1.ConditionTrue {
				return nil
			}
			return errors.New(condition.Message)
		}
	}
	return errors.New("its kubelet has not reported")
}

// Label adds labels to a Node.
func (c *Client) Label(ctx context.Context, name string, labels map[string]string) error {
	if len(labels) == 0 {
		return nil
	}
	return Classify(c.patch(ctx, name, new(corev1apply.NodeApplyConfiguration).WithLabels(labels)))
}

// patch merges rather than applies, because an apply would create a Node that is missing.
func (c *Client) patch(ctx context.Context, name string, change *corev1apply.NodeApplyConfiguration) error {
	patch, err := json.Marshal(change)
	if err != nil {
		return err
	}
	_, err = c.kube.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "planner"})
	return err
}

// DeleteNode deletes a Node, if there is one, and its pods, which a new machine of that name would otherwise run.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	if err := unlessMissing(c.kube.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})); err != nil {
		return err
	}
	pods, err := c.kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	if err != nil {
		return Classify(err)
	}
	for _, pod := range pods.Items {
		err = errors.Join(err, unlessMissing(c.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))))
	}
	return err
}
