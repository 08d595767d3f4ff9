package kubeapi

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/engine"
)

// RestartPodsOfAnOlderCA is for a restored cluster. A snapshot may publish a CA that has since been rotated out, and a pod
// that started with that one never reads its successor. It returns a Transient error until every namespace has a CA of the bundle.
func (c *Client) RestartPodsOfAnOlderCA(ctx context.Context, bundle []byte) error {
	named := metav1.ListOptions{FieldSelector: "metadata.name=" + rootCA}
	published, err := everyPage[corev1.ConfigMap](ctx, c.kube.CoreV1().ConfigMaps("").List, named)
	if err != nil {
		return err
	}
	changed := map[string]time.Time{}
	for _, ca := range published {
		if !shareCertificate([]byte(ca.Data["ca.crt"]), bundle) {
			return engine.Transient(fmt.Errorf("the namespace %s still has an earlier CA", ca.Namespace))
		}
		for _, write := range ca.ManagedFields {
			if write.Time != nil && write.Time.After(ca.CreationTimestamp.Add(time.Second)) {
				changed[ca.Namespace] = write.Time.Time
			}
		}
	}
	if len(changed) == 0 {
		return nil
	}
	pods, err := everyPage[corev1.Pod](ctx, c.kube.CoreV1().Pods("").List, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if pod.CreationTimestamp.After(changed[pod.Namespace]) || !comesBack(&pod) {
			continue
		}
		onlyThisOne := metav1.NewPreconditionDeleteOptions(string(pod.UID))
		if err := unlessMissing(c.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *onlyThisOne)); err != nil {
			return err
		}
	}
	return nil
}

// comesBack reports whether a controller would make a pod again. A static pod is the kubelet's, and has no token.
func comesBack(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return IsLive(pod) && owner != nil && owner.Kind != "Node"
}
