package cluster

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/lease"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
)

// A Provider is a place where clusters run. It holds no state, so one value serves every cluster.
// It may also be a [CloudOptionsTaker], an [ImageBuilder] or an [Advisor].
type Provider interface {
	// Rules are its name in a spec, its defaults and its validation.
	models.Rules
	// NewBackend returns the provider's side of one operation on one cluster. It does no I/O.
	NewBackend(request *Request) Backend
}

// A Backend is a provider's side of one operation on one cluster. capabilities.go has what else it may implement.
//
// An operation that reads calls Connect, CheckClaim and then Model or Status. One that writes calls Connect and Lock,
// then CheckClaim again, and, once its plan is approved, Claim. An offline one calls only Model.
type Backend interface {
	// Connect finds the cluster's store and its cloud, and changes nothing.
	Connect(ctx context.Context) (Location, error)
	// CheckClaim refuses a cluster that belongs to another store or tool, and a store that belongs to another cluster.
	CheckClaim(ctx context.Context) error
	// Model returns the cluster's tasks. It is called once for each plan.
	Model() (models.Model, error)
	// Status returns the machines and the API server as they are.
	Status(ctx context.Context) (Status, error)

	// Lock makes this operation the cluster's only writer.
	Lock(ctx context.Context, operation Operation) (store.Lock, error)
	// Lease returns where that lock is kept, or nil if the kernel keeps it.
	Lease() (lease.Medium, error)
	// Claim ties the store and the cluster to each other. It comes before an apply's first change.
	Claim(ctx context.Context) error
	// FinishApply comes after an apply's last change.
	FinishApply(ctx context.Context) error
	// PrepareDestroy returns how to destroy the cluster.
	PrepareDestroy(ctx context.Context) (Destruction, error)
}

// An Operation is one that writes. The lock's holder is named with it.
type Operation string

// These are the operations that take the cluster's lock.
const (
	Adopting       Operation = "adopt"
	Applying       Operation = "apply"
	Destroying     Operation = "destroy"
	ChangingImages Operation = "image"
	Rotating       Operation = "rotate"
	Restoring      Operation = "restore"
	Snapshotting   Operation = "snapshot"
)

// A Location is where a backend found its cluster. A saved plan records it, so that it is applied to the same one.
type Location struct {
	// Store is the folder or the URL that holds the cluster's store, if it has one.
	Store string
	// Server is the API server, for a cluster that has no store to identify it.
	Server string
}

// A Destruction says how to destroy a cluster.
type Destruction struct {
	// Graph declares nothing, so that its prune deletes all that the cluster owns.
	Graph *engine.Graph
	// Warning says what is lost, and Outcome what has been done. If they are empty, the whole cluster goes.
	Warning, Outcome string
	// Leftovers name what stays.
	Leftovers []string
	// Finish removes what no task stands for.
	Finish func(context.Context) error
}

// NoLock is the lock of a destroy whose store is lost.
type NoLock struct{}

// Held implements store.Lock.
func (NoLock) Held() error { return nil }

// Release implements store.Lock.
func (NoLock) Release(context.Context) error { return nil }
