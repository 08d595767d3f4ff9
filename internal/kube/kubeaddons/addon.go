package kubeaddons

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/objects"
)

// An Addon is an add-on that kubeadm has installed in a cluster. An error that may pass is Transient.
type Addon struct {
	Name     Name
	Kube     kubernetes.Interface
	Settings Settings
	// Declared are the objects of the input, which decides what they hold.
	Declared []objects.Key
}

// A labelledPart is a part with what a plan calls it, such as Deployment/coredns.
type labelledPart struct {
	part
	label    string
	original object
}

func (a Addon) parts() ([]labelledPart, error) {
	wanted, err := render(a.Name, a.Settings)
	if err != nil {
		return nil, err
	}
	var parts []labelledPart
	for _, o := range wanted {
		kind := o.GetObjectKind().GroupVersionKind().GroupKind()
		key := objects.Key{GroupKind: kind, Namespace: o.GetNamespace(), Name: o.GetName()}
		if slices.Contains(a.Declared, key) {
			continue
		}
		typed, err := partOf(a.Kube, o)
		if err != nil {
			return nil, err
		}
		parts = append(parts, labelledPart{typed, labelOf(o), o})
	}
	return parts, nil
}

// settingsOf returns what the spec sets in a part. kube-proxy's pods also get the revision that their config has by now.
func (a Addon) settingsOf(ctx context.Context, p labelledPart) (overrides, error) {
	settings := a.Settings.overridesOf(p.label, p.original)
	if p.label != proxyDaemonSet {
		return settings, nil
	}
	config, err := a.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, string(KubeProxy), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return settings, nil
	}
	if err != nil {
		return nil, err
	}
	settings.add(config.Annotations[revisionAnnotation], "podAnnotations", revisionAnnotation)
	return settings, nil
}

// Account returns the label of an add-on's service account.
func (n Name) Account() string { return "ServiceAccount/" + string(n) }

// Compare returns the objects that differ, by their labels.
func (a Addon) Compare(ctx context.Context) (map[string]Difference, error) {
	parts, err := a.parts()
	if err != nil {
		return nil, err
	}
	differences := map[string]Difference{}
	for _, p := range parts {
		settings, err := a.settingsOf(ctx, p)
		if err != nil {
			return nil, kubeapi.Classify(err)
		}
		difference, err := p.compare(ctx, settings)
		if err == nil && difference == nil && p.label == proxyDaemonSet {
			difference, err = a.compareProxyPods(ctx)
		}
		if err != nil {
			return nil, kubeapi.Classify(err)
		}
		if difference != nil {
			differences[p.label] = *difference
		}
	}
	return differences, nil
}

// Repair mends the objects with the given labels, and no other, except that kube-proxy's pods follow their config.
func (a Addon) Repair(ctx context.Context, labels []string) error {
	if slices.Contains(labels, proxyConfig) {
		labels = append(slices.Clip(labels), proxyDaemonSet)
	}
	parts, err := a.parts()
	if err != nil {
		return err
	}
	for _, p := range parts {
		if !slices.Contains(labels, p.label) {
			continue
		}
		if err := a.repair(ctx, p); err != nil {
			return kubeapi.Classify(fmt.Errorf("%s: %w", p.label, err))
		}
	}
	return nil
}

func (a Addon) repair(ctx context.Context, p labelledPart) error {
	settings, err := a.settingsOf(ctx, p)
	if err != nil {
		return err
	}
	difference, err := p.compare(ctx, settings)
	if err != nil {
		return err
	}
	if p.label == proxyDaemonSet {
		return a.repairProxies(ctx, p, settings, difference)
	}
	if difference == nil {
		return nil
	}
	// The pods' tokens ended with their account. They go first, since once the account is back no plan would show that they must.
	if p.label == a.Name.Account() {
		if err := a.restart(ctx); err != nil {
			return err
		}
	}
	return p.repair(ctx, settings)
}

// restart has the add-on's pods made anew. A node's Service rules outlast its kube-proxy, so those can all go at once.
func (a Addon) restart(ctx context.Context) error {
	if a.Name == KubeProxy {
		return a.Kube.CoreV1().Pods(metav1.NamespaceSystem).DeleteCollection(ctx, metav1.DeleteOptions{}, proxyPods)
	}
	const restart = `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": %q}}}}}`
	patch := fmt.Appendf(nil, restart, time.Now().Format(time.RFC3339))
	options := metav1.PatchOptions{FieldManager: fieldManager}
	_, err := a.Kube.AppsV1().Deployments(metav1.NamespaceSystem).Patch(ctx, string(a.Name), types.MergePatchType, patch, options)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
