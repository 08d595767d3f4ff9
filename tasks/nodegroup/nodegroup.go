// Package nodegroup is the lifecycle of a group whose machines planner launches itself, one by one.
//
// A provider's node group is a kind of its own, with its own fields and its own stored record. Its methods call a [Lifecycle].
package nodegroup

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/store"
)

// A Machine is a provider's own description of one machine.
type Machine interface {
	ToRollout() rollout.Machine
	RoleAndPhase() (nodeconfig.Role, rollout.Phase)
}

// A Record is what a provider stores of a group. R is the record's own type, and M that of its machines.
type Record[R any, M Machine] interface {
	// Common returns the part that every provider's record has.
	Common() Common
	// With returns a copy that has another count and other progress.
	With(count int, progress rollout.Progress) R
	// Mismatch says how a machine differs from the record in a way that its fingerprint does not show, or returns "".
	Mismatch(machine M) string
}

// Common is the part of a [Record] that the lifecycle reads.
type Common struct {
	Role  nodeconfig.Role
	Count int
	// Fingerprint is what an up-to-date machine has booted from.
	Fingerprint     string
	LabelsAndTaints kubeapi.LabelsAndTaints
	DrainTimeout    rollout.DrainTimeout
	Progress        rollout.Progress
}

// A Provider supplies what is its own. K is its kind, R its [Record] and M its [Machine].
type Provider[K, R, M any] interface {
	// Machines returns the cluster's machines, by the name of their group.
	Machines(ctx context.Context) (map[string][]M, error)
	// RecordOf makes up a record for a machine whose group has lost its own.
	RecordOf(machine M) R
	// Describe returns a listed group's fields, and the objects of other kinds that must outlive it.
	Describe(record R, machines []M, states map[string]rollout.State) (K, []engine.Reference)
	// WriteRecord stores a group's record.
	WriteRecord(ctx context.Context, group string, record R) error
	// Prefix returns what the names of a group's machines start with.
	Prefix(group string) string
	// Fleet returns the means to launch and terminate a group's machines. It may also be a [PeerSharer].
	Fleet(group string, record R) rollout.Fleet
	// Destroy deletes machines without draining them.
	Destroy(ctx context.Context, machines []M) error
	// ConnectForSurvey returns a client of the API server while the kinds are still being listed.
	ConnectForSurvey(ctx context.Context) (rollout.API, error)
}

// A PeerSharer is a fleet whose nodes must be told of each other.
type PeerSharer interface {
	// SharePeers tells every running node. If patient is set, it waits for one that is starting.
	SharePeers(ctx context.Context, patient bool) error
}

// Cluster is the way to a cluster's API server and its etcd.
type Cluster interface {
	API(ctx context.Context) (rollout.API, error)
	ControlPlane() rollout.ControlPlane
}

// A Lifecycle lists, creates, updates and deletes one provider's node groups.
type Lifecycle[K any, R Record[R, M], M Machine] struct {
	Provider Provider[K, R, M]
	Cluster  Cluster
	// Table has the groups' records, and is kept in Records.
	Table store.Table[R]
	// Records and Store, the cluster's own, may be the same. Each is nil if a cluster is destroyed without it.
	Records, Store *store.Store
	// Login, if set, is how a plan looks inside the cluster, in place of the CA's key.
	Login *rest.Config
	// SharedFolders, if set, returns the folders that every machine mounts from elsewhere. What they hold goes with no machine.
	SharedFolders func(context.Context) ([]string, error)
	// Destroying says that the whole cluster is going.
	Destroying bool
	Run        *rollout.Run
}

// Wanted is what the spec and the run's options ask of a group.
type Wanted[R any] struct {
	// Record has no progress. In a plan, its fields that are not known yet are empty.
	Record R
	// Replace names the machines that the run is told to replace.
	Replace []string
	// Config is the group's node config, as stored.
	Config   engine.Value[string]
	Settings rollout.GroupSettings
}

// Status is the output of a node group.
type Status[R, M any] struct {
	// Held are the outdated machines that this run leaves alone.
	Held []string

	record R
	// listed has the machines as the provider describes them, and machines the same ones as a rollout sees them.
	listed   []M
	machines []rollout.Machine
	survey   rollout.Survey
}

// Text returns a value for a [Record], or "" while it is not known.
func Text[T ~string](value engine.Value[T]) string {
	if !value.IsKnown() {
		return ""
	}
	return string(value.Get())
}

// Judge returns a group's machines as a rollout sees them, with what the record says of each.
func Judge[R Record[R, M], M Machine](record R, listed []M) []rollout.Machine {
	var machines []rollout.Machine
	progress := record.Common().Progress
	for _, found := range listed {
		machine := found.ToRollout()
		machine.Stale = record.Mismatch(found)
		role, _ := found.RoleAndPhase()
		machines = append(machines, progress.Judge(machine, role))
	}
	return machines
}
