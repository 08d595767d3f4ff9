// Package v1 is the PlannedCluster resource. `make generate` writes its deep copies and its definition.
//
// +kubebuilder:object:generate=true
// +groupName=planner.planner.github.io
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is that of the resource.
var GroupVersion = schema.GroupVersion{Group: "planner.planner.github.io", Version: "v1"}

// AddToScheme enters the resource in a scheme.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &PlannedCluster{}, &PlannedClusterList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
