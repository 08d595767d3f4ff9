package loss

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/objects"
)

var (
	nodePool  = schema.GroupKind{Group: "karpenter.sh", Kind: "NodePool"}
	nodeClass = schema.GroupKind{Group: "karpenter.k8s.aws", Kind: "EC2NodeClass"}

	// karpenterLabels are the labels by which a Node names the objects that it was made from.
	karpenterLabels = map[schema.GroupKind]string{nodePool: "karpenter.sh/nodepool", nodeClass: "karpenter.k8s.aws/ec2nodeclass"}
)

// EndsKarpentersMachines reports whether Karpenter may replace or remove machines after a change to an object.
// next is nil for a deletion.
func EndsKarpentersMachines(live, next *objects.Object) bool {
	switch objects.KeyOf(live).GroupKind {
	case nodeClass: // Karpenter holds back the deletion of a class until its machines have gone.
		return next != nil && differ(live, next, "spec")
	case nodePool:
		return next == nil || differ(live, next, "spec", "template") || replicasOf(next) < replicasOf(live)
	}
	return false
}

func differ(a, b *objects.Object, path ...string) bool {
	first, _, _ := unstructured.NestedFieldNoCopy(a.Object, path...)
	second, _, _ := unstructured.NestedFieldNoCopy(b.Object, path...)
	return !equality.Semantic.DeepEqual(first, second)
}

func replicasOf(pool *objects.Object) int64 {
	replicas, _, _ := unstructured.NestedInt64(pool.Object, "spec", "replicas")
	return replicas
}

// OnKarpentersMachines returns what the Nodes of a pool or a class hold. Each counts, since Karpenter chooses which go.
func OnKarpentersMachines(survey kubeapi.Survey, live *objects.Object) []engine.Loss {
	label := karpenterLabels[objects.KeyOf(live).GroupKind]
	var nodes []string
	for _, node := range survey.Nodes {
		if node.Labels[label] == live.GetName() {
			nodes = append(nodes, node.Name)
		}
	}
	return slices.Concat(VolumesOn(survey, nodes), PodsOn(survey, nodes))
}
