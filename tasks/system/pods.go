package system

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/internal/kube/kubeaddons"
	"github.com/planner/planner/internal/kube/kubeapi"
)

// surveyPods finds the add-ons that exist and do not serve. Other distributions give theirs the same names as kubeadm does.
func (c *Cluster) surveyPods(ctx context.Context, survey *Survey, kube kubernetes.Interface, hasNodes bool) error {
	for _, addon := range []kubeaddons.Name{kubeaddons.CoreDNS, kubeaddons.KubeProxy} {
		if _, isRepaired := survey.Addons[addon]; isRepaired {
			continue
		}
		problem, err := c.podProblem(ctx, kube, addon)
		if err != nil && !apierrors.IsNotFound(err) {
			return kubeapi.Classify(err)
		}
		if problem.Text == "" {
			continue
		}
		// Only what planner keeps can be expected to come up.
		problem.Awaited = problem.Awaited && hasNodes && slices.Contains(c.Addons, addon)
		survey.Problems = append(survey.Problems, problem)
	}
	return nil
}

// podProblem returns the zero Problem for an add-on that serves.
func (c *Cluster) podProblem(ctx context.Context, kube kubernetes.Interface, addon kubeaddons.Name) (Problem, error) {
	const hint = "; `kubectl -n kube-system describe pods -l k8s-app=%s` says why"
	if addon == kubeaddons.CoreDNS {
		dns, err := kube.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, string(addon), metav1.GetOptions{})
		if err != nil || dns.Status.AvailableReplicas > 0 {
			return Problem{}, err
		}
		return Problem{Text: fmt.Sprintf("CoreDNS has no available pod"+hint, "kube-dns"), Awaited: c.HasPodNetwork}, nil
	}
	proxy, err := kube.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, string(addon), metav1.GetOptions{})
	if err != nil {
		return Problem{}, err
	}
	status := proxy.Status
	if status.ObservedGeneration == 0 {
		return Problem{Text: "kube-proxy has no pod yet", Awaited: true}, nil
	}
	if status.NumberAvailable >= status.DesiredNumberScheduled {
		return Problem{}, nil
	}
	text := fmt.Sprintf("kube-proxy is available on %d of %d Nodes"+hint, status.NumberAvailable, status.DesiredNumberScheduled, addon)
	// Where a cloud adds machines by itself, there may always be one whose pod is still starting.
	return Problem{Text: text, Awaited: c.RestartKubelet != nil || status.NumberAvailable == 0}, nil
}
