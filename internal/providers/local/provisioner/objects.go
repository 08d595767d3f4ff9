package provisioner

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// User is whom the provisioner logs in as, and the name of its role.
const User = "planner:volumes"

// Class returns planner's StorageClass. mayBeDefault is false where another default is known to be on its way.
func Class(mayBeDefault bool) *storagev1.StorageClass {
	annotations := map[string]string{fallbackAnnotation: strconv.FormatBool(mayBeDefault)}
	return &storagev1.StorageClass{
		TypeMeta:    metav1.TypeMeta{APIVersion: storagev1.SchemeGroupVersion.String(), Kind: "StorageClass"},
		ObjectMeta:  metav1.ObjectMeta{Name: ClassName, Annotations: annotations},
		Provisioner: Name,
		// Every machine has every volume, so there is no reason to wait for a pod.
		VolumeBindingMode:    new(storagev1.VolumeBindingImmediate),
		ReclaimPolicy:        new(corev1.PersistentVolumeReclaimDelete),
		AllowVolumeExpansion: new(true),
	}
}

// Rules returns all that the provisioner may do in the cluster.
func Rules() []rbacv1.PolicyRule {
	core, storage := []string{corev1.GroupName}, []string{storagev1.GroupName}
	return []rbacv1.PolicyRule{
		{APIGroups: core, Resources: []string{"persistentvolumes"}, Verbs: []string{"list", "watch", "create", "update", "delete"}},
		{APIGroups: core, Resources: []string{"persistentvolumeclaims"}, Verbs: []string{"list", "watch"}},
		{APIGroups: core, Resources: []string{"persistentvolumeclaims/status"}, Verbs: []string{"update"}},
		{APIGroups: core, Resources: []string{"events"}, Verbs: []string{"create"}},
		{APIGroups: storage, Resources: []string{"storageclasses"}, Verbs: []string{"list", "watch"}},
		{APIGroups: storage, Resources: []string{"storageclasses"}, ResourceNames: []string{ClassName}, Verbs: []string{"patch"}},
	}
}
