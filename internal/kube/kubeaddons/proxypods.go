package kubeaddons

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// After an upgrade, kube-proxy's DaemonSet replaces no pod by itself, so that an old node keeps its old kube-proxy.
// A repair must then delete the pods that were made from an edited template.

// editedAnnotation lists the programs of those pods until they are gone.
// Without it, an apply that is killed after it has repaired the template would leave them running, and no plan would show that.
const editedAnnotation = "planner/edited-programs"

var proxyPods = metav1.ListOptions{LabelSelector: "k8s-app=" + string(KubeProxy)}

// programID tells apart the pods that run different things.
func programID(pods Fields) string {
	program := fmt.Appendf(nil, "%q %t %q %q %q", pods.Account, *pods.HostNetwork, pods.Image, pods.Command, pods.Args)
	return fmt.Sprintf("%.8x", sha256.Sum256(program))
}

func (a Addon) proxySet(ctx context.Context) (*appsv1.DaemonSet, error) {
	return a.Kube.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, string(KubeProxy), metav1.GetOptions{})
}

// compareProxyPods finds a repair that was cut short.
func (a Addon) compareProxyPods(ctx context.Context) (*Difference, error) {
	set, err := a.proxySet(ctx)
	if err != nil || set.Annotations[editedAnnotation] == "" {
		return nil, err
	}
	return &Difference{Found: Fields{State: Present, EditedPods: "running"}, Wanted: Fields{State: Present, EditedPods: "replaced"}}, nil
}

func (a Addon) repairProxies(ctx context.Context, p part, settings overrides, difference *Difference) error {
	if difference != nil && difference.Found.State == Present && programID(difference.Found) != programID(difference.Wanted) {
		if err := a.noteEditedProgram(ctx, programID(difference.Found)); err != nil {
			return err
		}
	}
	if err := p.repair(ctx, settings); err != nil {
		return err
	}
	return a.dropEditedProxies(ctx)
}

func (a Addon) noteEditedProgram(ctx context.Context, id string) error {
	set, err := a.proxySet(ctx)
	if err != nil || set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
		return err
	}
	edited := append(strings.Fields(set.Annotations[editedAnnotation]), id)
	return a.annotateEdited(ctx, strconv.Quote(strings.Join(edited, " ")))
}

func (a Addon) dropEditedProxies(ctx context.Context) error {
	set, err := a.proxySet(ctx)
	if err != nil || set.Annotations[editedAnnotation] == "" {
		return err
	}
	edited := strings.Fields(set.Annotations[editedAnnotation])
	repaired := programID(describeDaemonSet(set))
	pods := a.Kube.CoreV1().Pods(metav1.NamespaceSystem)
	running, err := pods.List(ctx, proxyPods)
	if err != nil {
		return err
	}
	for _, pod := range running.Items {
		id := programID(describePods(set.Name, pod.Spec))
		if id == repaired || !slices.Contains(edited, id) {
			continue
		}
		if err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return a.annotateEdited(ctx, "null")
}

// annotateEdited takes the annotation's value as JSON.
func (a Addon) annotateEdited(ctx context.Context, value string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, editedAnnotation, value)
	sets := a.Kube.AppsV1().DaemonSets(metav1.NamespaceSystem)
	_, err := sets.Patch(ctx, string(KubeProxy), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	return err
}
