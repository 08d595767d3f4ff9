package local

import (
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/models/nodes"
)

// helperTrust returns what a helper's login must have been issued under. It moves with each stage of the CA's rotation.
func (b *builder) helperTrust() engine.Value[string] {
	return nodes.Pick(b.Bundles[pki.ClusterCA], machines.TrustOf)
}

// grant gives the user of a helper on the host its rights, with a ClusterRole and a binding that have the user's name.
// They are objects like the input's, so a plan reads them back.
func grant(inside *contents.Options, cluster *models.Cluster, user string, rules []rbacv1.PolicyRule) error {
	version := rbacv1.SchemeGroupVersion.String()
	role := &rbacv1.ClusterRole{
		TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "ClusterRole"},
		ObjectMeta: metav1.ObjectMeta{Name: user},
		Rules:      rules,
	}
	binding := &rbacv1.ClusterRoleBinding{
		TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "ClusterRoleBinding"},
		ObjectMeta: metav1.ObjectMeta{Name: user},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: role.Kind, Name: user},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
	}
	if err := addOwnObject(inside, cluster, role); err != nil {
		return err
	}
	return addOwnObject(inside, cluster, binding)
}

// addOwnObject adds an object that every local cluster has.
func addOwnObject(inside *contents.Options, cluster *models.Cluster, typed runtime.Object) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return err
	}
	unstructured.RemoveNestedField(fields, "metadata", "creationTimestamp")
	object := &objects.Object{Object: fields}
	if conflict := inside.AddManifest(cluster, object, providerPath); conflict != "" {
		return fmt.Errorf("%s: planner makes this %s for a local cluster; give yours another name", conflict, object.GetKind())
	}
	return nil
}
