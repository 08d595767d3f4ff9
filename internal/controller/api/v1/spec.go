package v1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A PlannedCluster is a cluster that planner keeps true to its spec. Deleting it never destroys the cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=plc
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Drifted",type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Plan",type=string,JSONPath=`.status.plan.id`
// +kubebuilder:printcolumn:name="Changes",type=string,JSONPath=`.status.plan.summary`
// +kubebuilder:printcolumn:name="Planned",type=date,JSONPath=`.status.lastPlannedAt`
// +kubebuilder:printcolumn:name="Auto",type=boolean,JSONPath=`.spec.autoApply`,priority=1
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.lastPlannedRevision`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PlannedCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec PlannedClusterSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status PlannedClusterStatus `json:"status,omitzero"`
}

// A PlannedClusterList is a list of them.
//
// +kubebuilder:object:root=true
type PlannedClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PlannedCluster `json:"items"`
}

// A PlannedClusterSpec says where a cluster's input is, and what the controller may do about its plans.
type PlannedClusterSpec struct {
	// SourceRef names what holds the input, in this namespace.
	SourceRef SourceReference `json:"sourceRef"`
	// Path is a folder of the source that has a cluster.yaml, or a file. The default is the source's root.
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path,omitempty"`

	// Interval is the time between plans. The default is 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(s|m|h)){1,3}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be at least 1s"
	Interval *metav1.Duration `json:"interval,omitempty"`
	// RetryInterval is the longest wait after a failure. The default is the interval.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(s|m|h)){1,3}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be at least 1s"
	RetryInterval *metav1.Duration `json:"retryInterval,omitempty"`

	// Credentials are all that the cluster is reached with.
	// +optional
	Credentials Credentials `json:"credentials,omitzero"`

	// ApprovedPlan is the status.plan.id of a plan to apply. Changing it during that apply stops the apply.
	// +kubebuilder:validation:MaxLength=64
	ApprovedPlan string `json:"approvedPlan,omitempty"`
	// AutoApply applies every plan that destroys nothing.
	AutoApply bool `json:"autoApply,omitempty"`
	// Suspend stops plans and applies, including an apply that is running.
	Suspend bool `json:"suspend,omitempty"`
	// DependsOn names the PlannedClusters of this namespace that must be ready before a plan of this one is applied.
	// +kubebuilder:validation:MaxItems=64
	DependsOn []Reference `json:"dependsOn,omitempty"`
}

// A SourceKind is a kind of object that holds input.
//
// +kubebuilder:validation:Enum=ConfigMap;GitRepository;OCIRepository;Bucket
type SourceKind string

// These are the kinds of source. All but the first are Flux's.
const (
	ConfigMap     SourceKind = "ConfigMap"
	GitRepository SourceKind = "GitRepository"
	OCIRepository SourceKind = "OCIRepository"
	Bucket        SourceKind = "Bucket"
)

// A SourceReference names a source in the resource's own namespace.
type SourceReference struct {
	Kind SourceKind `json:"kind"`
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

func (s SourceReference) String() string { return string(s.Kind) + "/" + s.Name }

// A Reference names an object in the resource's own namespace.
type Reference struct {
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

// Credentials say where a cluster's credentials and secrets come from.
type Credentials struct {
	// SecretRefs name Secrets in this namespace. Each key is a variable, and a later Secret's key overrides an earlier one's.
	// The key kubeconfig is the login of an existing cluster.
	// +kubebuilder:validation:MaxItems=16
	SecretRefs []Reference `json:"secretRefs,omitempty"`
	// Role is the ARN of a role that the controller's --allow-role lists for this namespace.
	// +kubebuilder:validation:MaxLength=2048
	Role string `json:"role,omitempty"`
}

const defaultInterval = 10 * time.Minute

// GetInterval returns the time between plans.
func (s PlannedClusterSpec) GetInterval() time.Duration {
	if s.Interval == nil {
		return defaultInterval
	}
	return s.Interval.Duration
}

// GetRetryInterval returns the longest wait after a failure.
func (s PlannedClusterSpec) GetRetryInterval() time.Duration {
	if s.RetryInterval == nil {
		return s.GetInterval()
	}
	return s.RetryInterval.Duration
}
