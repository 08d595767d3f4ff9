package kubeapi

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// LabelsAndTaints are a Node's labels and taints.
type LabelsAndTaints struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []string          `json:"taints,omitempty"`
}

// Compare returns the labels and taints that a Node lacks, and what it has in their place. A nil Node lacks them all.
func (m LabelsAndTaints) Compare(node *corev1.Node) (found, lacking LabelsAndTaints) {
	if node == nil {
		node = &corev1.Node{}
	}
	found.Labels, lacking.Labels = map[string]string{}, map[string]string{}
	for key, wanted := range m.Labels {
		value, isSet := node.Labels[key]
		if isSet && value == wanted {
			continue
		}
		lacking.Labels[key] = wanted
		if isSet {
			found.Labels[key] = value
		}
	}
	for _, text := range m.Taints {
		wanted, _ := nodeconfig.ParseTaint(text) // loading has checked it
		i := slices.IndexFunc(node.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&wanted) })
		if isStartupTaint(text) || (i >= 0 && node.Spec.Taints[i].Value == wanted.Value) {
			continue
		}
		lacking.Taints = append(lacking.Taints, wanted.ToString())
		if i >= 0 {
			found.Taints = append(found.Taints, node.Spec.Taints[i].ToString())
		}
	}
	return found, lacking
}

// A startup taint keeps pods off a new Node until a controller has prepared it, and that controller then removes it.
// Kubernetes has no field that says so, but their keys follow these conventions.
var (
	startupPrefixes = []string{
		"node.cloudprovider.kubernetes.io/", "readiness.k8s.io/", "karpenter.sh/unregistered",
		"startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/",
	}
	startupSuffixes = []string{"not-ready", "/uninitialized"}
)

func isStartupTaint(text string) bool {
	taint, _ := nodeconfig.ParseTaint(text) // loading has checked it
	return slices.ContainsFunc(startupPrefixes, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }) ||
		slices.ContainsFunc(startupSuffixes, func(suffix string) bool { return strings.HasSuffix(taint.Key, suffix) })
}

// Mark takes the earlier labels and taints off a Node, and puts the wanted ones on. It leaves anyone else's alone.
func (c *Client) Mark(ctx context.Context, name string, earlier, wanted LabelsAndTaints) error {
	node, err := c.kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Classify(err)
	}
	setLabelsAndTaints(node, earlier, wanted)
	_, err = c.kube.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: "planner"})
	return Classify(err)
}

// setLabelsAndTaints leaves the wanted startup taints as they are: a Node registers with them, and never gets them again.
func setLabelsAndTaints(node *corev1.Node, earlier, wanted LabelsAndTaints) {
	for key := range earlier.Labels {
		delete(node.Labels, key)
	}
	labels := map[string]string{}
	maps.Copy(labels, node.Labels)
	maps.Copy(labels, wanted.Labels)
	node.Labels = labels
	for i, text := range slices.Concat(earlier.Taints, wanted.Taints) {
		if isStartupTaint(text) && slices.Contains(wanted.Taints, text) {
			continue
		}
		taint, _ := nodeconfig.ParseTaint(text) // loading has checked it
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
		if i >= len(earlier.Taints) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
}
