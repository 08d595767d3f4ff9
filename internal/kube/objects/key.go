// Package objects reads and writes the Kubernetes objects that a cluster's spec owns.
package objects

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// An Object is a Kubernetes object of any kind.
type Object = unstructured.Unstructured

// These are the kinds that planner treats specially.
var (
	Namespace     = schema.GroupKind{Kind: "Namespace"}
	Secret        = schema.GroupKind{Kind: "Secret"}
	ConfigMap     = schema.GroupKind{Kind: "ConfigMap"}
	Claim         = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Definition    = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	Kustomization = schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
)

// A Key identifies an object, whatever version it is read in.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

// KeyOf returns an object's key.
func KeyOf(o *Object) Key {
	metadata := member(o.Object, "metadata")
	namespace, _ := metadata["namespace"].(string)
	name, _ := metadata["name"].(string)
	return Key{o.GroupVersionKind().GroupKind(), namespace, name}
}

// Named returns an object that has only its kind and its name, to read the live one by.
func Named(kind schema.GroupVersionKind, namespace, name string) *Object {
	o := &Object{}
	o.SetGroupVersionKind(kind)
	o.SetNamespace(namespace)
	o.SetName(name)
	return o
}

// String gives, for example, Deployment.apps/default/web.
func (k Key) String() string { return k.GroupKind.String() + "/" + k.Path() }

// Path gives the namespace, if there is one, and the name.
func (k Key) Path() string { return path.Join(k.Namespace, k.Name) }

// HoldsData reports whether deleting an object of the kind destroys more than the object.
func HoldsData(kind schema.GroupKind) bool {
	return slices.Contains([]schema.GroupKind{Namespace, Definition, Claim, {Kind: "PersistentVolume"}}, kind)
}

// IsBuiltIn reports whether every cluster has the group.
func IsBuiltIn(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == Definition.Group || group == "apiregistration.k8s.io"
}

// IsBuiltInNamespace reports whether every cluster has the namespace.
func IsBuiltInNamespace(name string) bool {
	return slices.Contains([]string{"default", "kube-system", "kube-public", "kube-node-lease"}, name)
}

// clusterWideKinds are the built-in kinds that have no namespace. An offline plan cannot ask a server.
var clusterWideKinds = strings.Fields(`APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle
	CSIDriver CSINode CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IngressClass IPAddress MutatingAdmissionPolicy
	MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass
	PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass StorageVersion StorageVersionMigration
	ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`)

// Defines returns the kind that a CustomResourceDefinition defines.
func Defines(definition *Object) schema.GroupKind {
	return schema.GroupKind{Group: Text(definition, "spec", "group"), Kind: Text(definition, "spec", "names", "kind")}
}

// Text returns a field, or "" if it is absent or not text.
func Text(o *Object, path ...string) string {
	var value tree = o.Object
	for _, name := range path {
		members, _ := value.(mapping)
		value = members[name]
	}
	text, _ := value.(string)
	return text
}
