package objects

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// OwnerLabel holds the name of the cluster whose spec owns an object or a Helm release.
	OwnerLabel = "planner/cluster"
	// DefinitionOwner is the annotation on an object from a chart's crds/ that names its spec and its release.
	// With Helm's own marks, a later chart's uninstall could delete it.
	DefinitionOwner = "planner/definition-of"
	// orphanedBy lets a cluster take back, without being told to adopt, what it once let go.
	orphanedBy = "planner/orphaned-by"

	fluxNameLabel      = "kustomize.toolkit.fluxcd.io/name"
	fluxNamespaceLabel = "kustomize.toolkit.fluxcd.io/namespace"
	helmAnnotation     = "meta.helm.sh/release-name"
	helmNamespace      = "meta.helm.sh/release-namespace"
)

// Selector matches what has the cluster's label.
func (h Home) Selector() string { return OwnerLabel + "=" + h.Owner }

// label and annotation read one mark. GetLabels and GetAnnotations would copy them all.
func label(o *Object, name string) string      { return Text(o, "metadata", "labels", name) }
func annotation(o *Object, name string) string { return Text(o, "metadata", "annotations", name) }

// Labelled returns a copy of an object with the cluster's label. The two share all but their metadata.
func (h Home) Labelled(o *Object) *Object {
	o = &Object{Object: maps.Clone(o.Object)}
	o.Object["metadata"] = runtime.DeepCopyJSONValue(o.Object["metadata"])
	SetMark(o, "labels", OwnerLabel, h.Owner)
	return o
}

// Owns reports whether an object is the cluster's. The label alone does not decide, since controllers copy labels to what they make.
func (h Home) Owns(live *Object) bool {
	return label(live, OwnerLabel) == h.Owner && Planner.HasFieldsIn(live)
}

// OnceOwned reports whether an object was the cluster's before it was orphaned or lost its label.
// A namespace's default account counts, since Kubernetes makes it before planner can.
func (h Home) OnceOwned(live *Object) bool {
	if key := KeyOf(live); key.GroupKind == (schema.GroupKind{Kind: "ServiceAccount"}) && key.Name == "default" {
		return true
	}
	if owner, orphaned := live.GetAnnotations()[orphanedBy]; orphaned {
		return owner == h.Owner
	}
	return Planner.HasFieldsIn(live)
}

// ReleaseOf returns the namespace and name of the Helm release that an object is marked with, or "".
func ReleaseOf(o *Object) string {
	return path.Join(annotation(o, helmNamespace), annotation(o, helmAnnotation))
}

// InRelease returns a copy of an object with the marks by which Helm knows a release's own.
func InRelease(o *Object, namespace, name string) *Object {
	o = o.DeepCopy()
	SetMark(o, "labels", "app.kubernetes.io/managed-by", "Helm")
	SetMark(o, "annotations", helmAnnotation, name)
	SetMark(o, "annotations", helmNamespace, namespace)
	return o
}

// SetMark sets one of an object's labels or annotations. Unlike SetLabels, it keeps the others even if one is null or no text.
func SetMark(o *Object, among, name, value string) {
	metadata, _ := o.Object["metadata"].(mapping)
	if metadata == nil {
		metadata = mapping{}
		o.Object["metadata"] = metadata
	}
	marks, _ := metadata[among].(mapping)
	if marks == nil {
		marks = mapping{}
		metadata[among] = marks
	}
	marks[name] = value
}

// Rival names whatever else manages an object, and would fight planner for it.
func (h Home) Rival(o *Object) string {
	owner, kustomization := label(o, OwnerLabel), label(o, fluxNameLabel)
	controller := metav1.GetControllerOf(o)
	switch {
	case owner != "" && owner != h.Owner:
		return "the planner spec " + owner + " (label " + OwnerLabel + ")"
	case kustomization != "":
		return fmt.Sprintf("the Kustomization %s/%s (label %s)", label(o, fluxNamespaceLabel), kustomization, fluxNameLabel)
	case ReleaseOf(o) != "":
		return "the Helm release " + ReleaseOf(o) + " (annotation " + helmAnnotation + ")"
	case controller != nil:
		return "the " + controller.Kind + " " + controller.Name + " (ownerReferences)"
	}
	return ""
}

// IsOrphan reports whether the cluster has let go of an object, and nothing has taken it since.
func (h Home) IsOrphan(live *Object) bool {
	return live.GetAnnotations()[orphanedBy] == h.Owner && h.Rival(live) == "" && !h.Owns(live)
}

// Orphan takes the marks of its owner off an object, and changes nothing else in it.
func (c *Client) Orphan(ctx context.Context, live *Object) error {
	var change struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Labels          map[string]*string `json:"labels"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	change.Metadata.ResourceVersion = live.GetResourceVersion()
	change.Metadata.Labels = map[string]*string{OwnerLabel: nil}
	change.Metadata.Annotations = map[string]*string{orphanedBy: &c.Owner, helmAnnotation: nil, helmNamespace: nil, DefinitionOwner: nil}
	data, err := json.Marshal(change)
	if err != nil {
		return err
	}
	_, err = c.patch(ctx, Planner, live, patch{types.MergePatchType, data}, metav1.PatchOptions{})
	return err
}
