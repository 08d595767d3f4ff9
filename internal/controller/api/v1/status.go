package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A PlannedClusterStatus is what the controller last found, and what it is doing.
type PlannedClusterStatus struct {
	// ObservedGeneration is the generation that the conditions speak of.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// LastHandledReconcileAt is the last value of the annotation reconcile.fluxcd.io/requestedAt that has been acted on.
	LastHandledReconcileAt string `json:"lastHandledReconcileAt,omitempty"`
	// Conditions are Ready, Reconciling, Stalled, Drifted and Approved.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Plan is the latest plan.
	Plan *Plan `json:"plan,omitempty"`
	// PlanSerial counts the plans that have had an ID. It goes into each ID, so that none is used twice.
	PlanSerial int64 `json:"planSerial,omitempty"`
	// LastPlannedAt is when a plan was last recorded. Plans that find nothing new are recorded once an hour.
	LastPlannedAt *metav1.Time `json:"lastPlannedAt,omitempty"`
	// LastPlannedRevision is the source's revision that the latest plan was made from.
	LastPlannedRevision string `json:"lastPlannedRevision,omitempty"`

	// ClusterKeys are hashes by which two resources that name one cluster are found.
	ClusterKeys []string `json:"clusterKeys,omitempty"`

	// Applying is set from when an apply is due until it has ended.
	Applying *Applying `json:"applying,omitempty"`
	// LastAttempt is the last apply to end, until the cluster is seen to be ready.
	LastAttempt *Attempt `json:"lastAttempt,omitempty"`
	// LastAppliedPlan is the ID of the last plan that was applied.
	LastAppliedPlan string `json:"lastAppliedPlan,omitempty"`
	// LastAppliedAt is when that apply ended.
	LastAppliedAt *metav1.Time `json:"lastAppliedAt,omitempty"`
	// LastAppliedRevision is the source's revision that it applied.
	LastAppliedRevision string `json:"lastAppliedRevision,omitempty"`

	// CertificatesExpireAt is when the first of the cluster's CAs and control-plane certificates ends.
	CertificatesExpireAt *metav1.Time `json:"certificatesExpireAt,omitempty"`
	// LastSnapshotAt is when the newest snapshot of etcd was taken.
	LastSnapshotAt *metav1.Time `json:"lastSnapshotAt,omitempty"`
}

// A Plan is what an apply would do. It holds no secret.
type Plan struct {
	// ID is what spec.approvedPlan takes. A plan has one if it has changes and can be applied.
	ID string `json:"id,omitempty"`
	// Summary counts the changes, in words.
	Summary string `json:"summary"`
	// Changes is how many there are.
	Changes int `json:"changes,omitempty"`
	// Destructive says that the plan destroys something, so that autoApply leaves it.
	Destructive bool `json:"destructive,omitempty"`
	// Losses name what it destroys. If there are too many, the last entry counts the rest.
	Losses []string `json:"losses,omitempty"`
	// Incomplete says that a part of the cluster could not be read.
	Incomplete bool `json:"incomplete,omitempty"`
	// Warnings are those that `planner plan` prints.
	Warnings []string `json:"warnings,omitempty"`
	// Text is the plan as `planner plan` prints it.
	Text string `json:"text,omitempty"`
	// Truncated says that the text was too long, and has been cut.
	Truncated bool `json:"truncated,omitempty"`
}

// Applying is the record of an apply, from which another replica can finish it.
type Applying struct {
	// ID is that of the plan.
	ID string `json:"id"`
	// Consent is why the plan may be applied.
	Consent Consent `json:"consent"`
	// StartedAt is set just before the first write.
	StartedAt *metav1.Time `json:"startedAt,omitempty"`
	// Record is the plan, compressed, with a keyed code in place of each value.
	Record []byte `json:"record"`
}

// A Consent is the ground for an apply.
//
// +kubebuilder:validation:Enum=Approval;AutoApply;NoChanges
type Consent string

// These are the grounds.
const (
	ByApproval  Consent = "Approval"
	ByAutoApply Consent = "AutoApply"
	// NoChanges is for the apply of an empty plan, which only waits for what an unfinished apply did not see ready.
	NoChanges Consent = "NoChanges"
)

// An Attempt is an apply that has ended, well or not.
type Attempt struct {
	// ID is that of the plan.
	ID string `json:"id"`
	// EndedAt is when it ended.
	EndedAt metav1.Time `json:"endedAt"`
	// Count is how many applies in a row have left the cluster not ready. Each doubles the wait for the next automatic one.
	// A change to the spec or the input sets it back to zero.
	Count int `json:"count,omitempty"`
	// Failure says why an apply that had begun to write did not finish.
	Failure string `json:"failure,omitempty"`
}

// These are the types of condition. The first three follow kstatus, as Flux's do.
const (
	// ReadyCondition is true if the cluster matches its spec.
	ReadyCondition = "Ready"
	// ReconcilingCondition is there while an apply is due or running, or a failure is being retried.
	ReconcilingCondition = "Reconciling"
	// StalledCondition is there while nothing but a person can help.
	StalledCondition = "Stalled"
	// DriftedCondition is true if the latest plan has changes, and unknown if no whole plan could be made.
	DriftedCondition = "Drifted"
	// ApprovedCondition is there while spec.approvedPlan is set, and says whether that names the current plan.
	ApprovedCondition = "Approved"
)

// These are the reasons of conditions and Events.
const (
	NoDriftReason            = "NoDrift"
	DriftDetectedReason      = "DriftDetected"
	AwaitingApprovalReason   = "AwaitingApproval"
	ApplyPendingReason       = "ApplyPending"
	WaitingForLockReason     = "WaitingForLock"
	ApplyingReason           = "Applying"
	AppliedReason            = "Applied"
	ApplyStoppedReason       = "ApplyStopped"
	PlanStaleReason          = "PlanStale"
	SuspendedReason          = "Suspended"
	DependencyNotReadyReason = "DependencyNotReady"

	SourceFailedReason      = "SourceFailed"
	CredentialsFailedReason = "CredentialsFailed"
	PlanFailedReason        = "PlanFailed"
	UnreachableReason       = "Unreachable"
	ApplyFailedReason       = "ApplyFailed"

	InvalidInputReason     = "InvalidInput"
	RoleNotAllowedReason   = "RoleNotAllowed"
	DependencyCycleReason  = "DependencyCycle"
	PlanRefusedReason      = "PlanRefused"
	DuplicateClusterReason = "DuplicateCluster"

	ApprovalMatchesReason = "ApprovalMatches"
	ApprovalStaleReason   = "ApprovalStale"
	ApprovalUsedReason    = "ApprovalUsed"
)
