package machines

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/internal/kube/kubeapi"
)

// tellCluster makes some requests, unless no API server answers. It goes past the balancer, which has no targets by now.
func (a Access) tellCluster(ctx context.Context, controlPlanes []Machine, tell func(context.Context, kubernetes.Interface) error) error {
	config, err := a.Config(ctx)
	if err != nil {
		return err
	}
	config.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
		for _, m := range controlPlanes {
			if conn, err := a.Host.Dial(ctx, netip.AddrPortFrom(m.Address, apiPort)); err == nil {
				return conn, nil
			}
		}
		return nil, errNoAPIServer
	}
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, kubeapi.ProbeLimit)
	defer cancel()
	if err := tell(ctx, kube); !errors.Is(err, errNoAPIServer) {
		return err
	}
	return nil
}

var errNoAPIServer = errors.New("no API server answers")

// markPodsNotReady does what Kubernetes does for a Node that has gone silent. Otherwise a cluster that has only just been
// started again would say that its workloads are available, and an apply would not wait for them.
func markPodsNotReady(ctx context.Context, kube kubernetes.Interface) error {
	pods, err := kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	patch := []byte(`{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "ClusterStopped"}]}}`)
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	for _, pod := range pods.Items {
		if !slices.ContainsFunc(pod.Status.Conditions, isReady) {
			continue
		}
		inNamespace := kube.CoreV1().Pods(pod.Namespace)
		_, err := inNamespace.Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// releaseLeases is for when every holder has stopped. Their successors then need not wait for the leases to run out.
func releaseLeases(ctx context.Context, kube kubernetes.Interface) error {
	for _, name := range []string{"kube-controller-manager", "kube-scheduler"} {
		err := kube.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
