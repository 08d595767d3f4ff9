package provisioner

import (
	"context"
	"fmt"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// ClassName is what kind and minikube call theirs, so manifests that were written for those work here.
	ClassName = "standard"

	defaultAnnotation     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultAnnotation = "storageclass.beta.kubernetes.io/is-default-class"
	// fallbackAnnotation marks the class that is the default for as long as no other is.
	fallbackAnnotation = "planner/default-unless-another"
)

// IsDefault reports whether a StorageClass with these annotations is marked as the default.
func IsDefault(annotations map[string]string) bool {
	return annotations[defaultAnnotation] == "true" || annotations[betaDefaultAnnotation] == "true"
}

// settleDefault has planner's class make way for a default of the user's. No plan could, since a chart or a controller may bring one.
// Kubernetes gives the default to the claims that were made before there was one.
func (p Provisioner) settleDefault(ctx context.Context, classes []storagev1.StorageClass) error {
	hasOther := slices.ContainsFunc(classes, func(class storagev1.StorageClass) bool {
		return class.Name != ClassName && IsDefault(class.Annotations)
	})
	for _, class := range classes {
		fallback, isMarked := class.Annotations[fallbackAnnotation]
		wanted := fallback == "true" && !hasOther
		if class.Name != ClassName || !isMarked || (class.Annotations[defaultAnnotation] == "true") == wanted {
			continue
		}
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "%t"}}}`, defaultAnnotation, wanted)
		options := metav1.PatchOptions{FieldManager: "planner-provisioner"}
		_, err := p.Kube.StorageV1().StorageClasses().Patch(ctx, ClassName, types.MergePatchType, patch, options)
		return err
	}
	return nil
}
