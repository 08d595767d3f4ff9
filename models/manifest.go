package models

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/text/decode"
)

// A manifest is an object with its place in the input.
type manifest struct {
	*objects.Object
	from sourced
	// origin is the path in the spec that generated it, if any did.
	origin string
	// item is the place in spec.manifests that it has come by, if any, and namespace is that item's.
	item, namespace string
	// generated says that one of kustomize's generators made it.
	generated bool
	outside   map[string]OutsideValue
}

func (m manifest) errorf(path, format string, args ...any) {
	m.from.Errorf(cmp.Or(m.origin, path), format, args...)
}

func (m manifest) position(path string) string {
	return m.from.Position(cmp.Or(m.origin, path)).String()
}

// serverFields are in what kubectl prints, and are never the input's to set.
var serverFields = []string{
	"uid", "resourceVersion", "generation", "managedFields", "selfLink",
	"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
}

// readManifest returns a document as it is to be applied, and whether it is sound enough to be compared with the others.
func readManifest(document sourced) (manifest, bool) {
	m := manifest{Object: &objects.Object{}, from: document}
	kind := schema.FromAPIVersionAndKind(document.Text("apiVersion"), document.Text("kind"))
	if kind.Kind == "" || kind.Version == "" {
		m.errorf("", "an object needs an apiVersion, such as apps/v1, and a kind; "+
			"if this file is not for the cluster, leave it out of -f and spec.manifests")
		return m, false
	}
	m.Object.Object = document.Object(guideFor(kind))
	if m.Object.Object == nil {
		return m, false
	}
	m.checkKind()
	if len(document.Problems()) == 0 {
		m.checkMetadata()
	}
	switch kind.GroupKind() {
	case objects.Secret:
		m.checkSecretFields()
		m.outside = m.takeOutsideValues()
		m.foldStringData()
	case schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}:
		m.dropAggregatedRules()
	}
	m.dropServerFields()
	if len(document.Problems()) == 0 {
		m.checkLimits()
	}
	return m, len(document.Problems()) == 0
}

// dropServerFields removes what a server has added to an object that kubectl printed.
func (m manifest) dropServerFields() {
	unstructured.RemoveNestedField(m.Object.Object, "status")
	unstructured.RemoveNestedField(m.Object.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	for _, name := range serverFields {
		unstructured.RemoveNestedField(m.Object.Object, "metadata", name)
	}
	// An empty map is dropped, since the server treats it as absent and planner adds a label of its own.
	if len(m.GetAnnotations()) == 0 {
		m.SetAnnotations(nil)
	}
	if len(m.GetLabels()) == 0 {
		m.SetLabels(nil)
	}
}

// guideFor returns the type that an object is checked against before any server sees it.
func guideFor(kind schema.GroupVersionKind) reflect.Type {
	if kind == kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind) {
		return reflect.TypeFor[kustomizev1.Kustomization]()
	}
	// A Secret's own type is not used, since an error would quote the value that does not fit.
	if known := scheme.Scheme.AllKnownTypes()[kind]; known != nil && kind.GroupKind() != objects.Secret {
		return known
	}
	return reflect.TypeFor[metav1.PartialObjectMetadata]()
}

// isCustom reports whether a group could be that of a CustomResourceDefinition, which needs a dot.
func isCustom(group string) bool {
	return strings.Contains(group, ".") && !objects.IsBuiltIn(group) && !slices.Contains(coreGuesses, group)
}

// coreGuesses are what people write for the core group, which has no name. Kubernetes reserves them.
var coreGuesses = []string{"k8s.io", "kubernetes.io", "core.k8s.io", "core.kubernetes.io"}

func (m manifest) checkKind() {
	kind := m.GroupVersionKind()
	_, encrypted := m.Object.Object["sops"]
	switch {
	case kind.Group == "kustomize.config.k8s.io":
		m.errorf("apiVersion", "this is an input of `kubectl kustomize`, not an object; list its folder under spec.manifests")
	case encrypted:
		m.errorf("sops", "this object is encrypted, and would be applied as it is; pipe `sops decrypt` to `-f -`")
	case !isCustom(kind.Group) && m.isMistypedSecret():
		m.refuseMistypedSecret()
	case !scheme.Scheme.Recognizes(kind):
		known := scheme.Scheme.KnownTypes(kind.GroupVersion())
		if meant := decode.Closest(kind.Kind, slices.Sorted(maps.Keys(known))); meant != "" {
			m.errorf("kind", "%s has no kind %q; did you mean %q?", kind.GroupVersion(), kind.Kind, meant)
		}
	}
}

var metadataFields = decode.Fields[metav1.ObjectMeta]()

func (m manifest) checkMetadata() {
	metadata, _ := m.Object.Object["metadata"].(map[string]any)
	for name := range metadata {
		if !slices.Contains(metadataFields, name) && !isCustom(m.GroupVersionKind().Group) {
			m.errorf("metadata."+name, "metadata has no such field; check its indent")
		}
	}
	name := m.GetName()
	switch {
	case m.GetGenerateName() != "":
		m.errorf("metadata.generateName", "an object with a generated name could not be found again; give it a name")
	case name == "":
		m.errorf("metadata.name", "a name is required")
	case name == "." || name == ".." || strings.ContainsAny(name, "/%"):
		m.errorf("metadata.name", "%s cannot be a name", m.from.Quote(name))
	default:
		m.checkName()
	}
	if namespace := m.GetNamespace(); namespace != "" {
		m.require("metadata.namespace", namespace, "a namespace", validation.IsDNS1123Label)
	}
}

// dropAggregatedRules leaves an aggregated role's rules to the controller that fills them in.
func (m manifest) dropAggregatedRules() {
	if m.Object.Object["aggregationRule"] == nil {
		return
	}
	if rules, _, _ := unstructured.NestedSlice(m.Object.Object, "rules"); len(rules) > 0 {
		m.errorf("rules", "Kubernetes overwrites the rules of a role with an aggregationRule; move them to a role that it selects")
	}
	unstructured.RemoveNestedField(m.Object.Object, "rules")
}
