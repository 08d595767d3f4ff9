package kubeapi

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

func TestAStartupTaintIsNeverPutBack(t *testing.T) {
	marks := LabelsAndTaints{Taints: []string{
		"node.cilium.io/agent-not-ready=true:NoExecute", "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule",
		"gpu=yes:NoSchedule",
	}}
	waiting := corev1.Taint{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule}
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{waiting}}}
	if _, lacking := marks.Compare(node); !cmp.Equal(lacking.Taints, []string{"gpu=yes:NoSchedule"}) {
		t.Errorf("the Node lacks %v", lacking.Taints)
	}

	setLabelsAndTaints(node, marks, marks)
	want := []corev1.Taint{waiting, {Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}}
	if diff := cmp.Diff(want, node.Spec.Taints); diff != "" {
		t.Errorf("the taints (-want +got):\n%s", diff)
	}
}
