// Package rollout brings a group's machines to what is wanted, on any provider.
// Its progress is recorded on the machines, so a new run carries on where a dead one stopped.
//
// One pure function, [Next], decides each step. [Rollout] carries the steps out on a [Fleet], whose machines planner launches,
// and [Refresh] on a [Pool], whose machines the provider launches. A [Forecast] runs the same steps on a model, for the plan.
package rollout

import (
	"context"
	"time"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
)

// Phase is how far a machine has come.
type Phase string

// The phases, in the order of a machine's life.
const (
	Creating Phase = "creating"
	Booting  Phase = "booting"
	// Joining machines have run their user data to its end, and may have been given credentials.
	Joining Phase = "joining"
	// Failed machines did not join, and hold nothing.
	Failed   Phase = "failed"
	Joined   Phase = "joined"
	Draining Phase = "draining"
	Deleting Phase = "deleting"
)

// Member reports whether a machine in this phase is a node, and may be running workloads.
func (p Phase) Member() bool { return p == Joined || p == Draining }

// MayBeNode reports whether the cluster may know a machine in this phase, as a Node or as a member of etcd.
func (p Phase) MayBeNode() bool { return p == Joining || p.Member() }

// A Machine is one machine of a group, on any provider.
type Machine struct {
	Name string
	// Instance tells it from any other machine that had its name.
	Instance string
	// Fingerprint identifies everything that it booted from.
	Fingerprint string
	Phase       Phase
	Running     bool
	// Stale is why it must be replaced, whatever it booted from.
	Stale string
	// Version, of Kubernetes, and Created are zero where they are not known.
	Version string
	Created time.Time
}

// Outdated reports whether the machine is a node that must be replaced.
func (m Machine) Outdated(fingerprint string) bool {
	return m.Phase.Member() && (m.Fingerprint != fingerprint || m.Stale != "")
}

// Resumable reports whether a machine that has not joined can carry on. One that
// stopped while booting cannot: cloud-init never reruns a script that was cut short.
func (m Machine) Resumable(fingerprint string) bool {
	return m.Fingerprint == fingerprint && m.Stale == "" && (m.Phase == Joining || (m.Phase == Booting && m.Running))
}

func (m Machine) state(fingerprint string) MachineState {
	return MachineState{
		Name:      m.Name,
		Phase:     m.Phase,
		Running:   m.Running,
		Outdated:  m.Outdated(fingerprint),
		Resumable: m.Resumable(fingerprint),
	}
}

// A Fleet is a provider's side of a group whose machines planner launches itself.
type Fleet interface {
	List(ctx context.Context) ([]Machine, error)
	// Launch makes and starts a machine, which it leaves in phase Booting.
	Launch(ctx context.Context, name string) (Machine, error)
	Start(ctx context.Context, name string) error
	// Stop returns once the machine can no longer reach the cluster.
	Stop(ctx context.Context, name string) error
	// Terminate returns once the machine is gone.
	Terminate(ctx context.Context, name string) error
	SetPhase(ctx context.Context, name string, phase Phase) error
	// Connect returns a Transient error while the machine may yet answer.
	Connect(ctx context.Context, name string) (Agent, error)
	// BootID returns the kernel's boot ID as the machine's Node will report it.
	BootID(ctx context.Context, name string) (string, error)
	BootLog(ctx context.Context, name string) (string, error)
}

// An Agent is a secure channel to nodeup on one machine.
type Agent interface {
	// Status also reports a failure that kept nodeup from starting.
	Status(ctx context.Context) (nodeconfig.Status, error)
	SendConfig(ctx context.Context, config []byte) error
	SendCredentials(ctx context.Context, credentials nodeconfig.Credentials) error
	// SendSnapshot takes a snapshot compressed, as the store has it.
	SendSnapshot(ctx context.Context, snapshot []byte) error
	// KubeletError returns why the kubelet last exited, or "" if it has not.
	KubeletError(ctx context.Context) (string, error)
	// Rerun starts a failed nodeup again.
	Rerun(ctx context.Context) error
	Close() error
}

// An API is the cluster's API server. An error that may pass is Transient.
type API interface {
	Ready(ctx context.Context) error
	// JoinToken returns the same short-lived token for a machine until it is revoked.
	JoinToken(ctx context.Context, joiner kubeapi.Joiner) (string, error)
	// ApproveJoins lets each worker that has asked with its token have the certificate of its own name.
	ApproveJoins(ctx context.Context) error
	RevokeJoinToken(ctx context.Context, instance string) error
	// NodeReady returns nil if the Node has been Ready since the given boot.
	NodeReady(ctx context.Context, name, bootID string) error
	// Mark takes the earlier labels and taints off a Node, and puts the wanted ones on.
	Mark(ctx context.Context, name string, earlier, wanted kubeapi.LabelsAndTaints) error
	// Cordon, Drain and DeleteNode succeed if the Node is missing.
	Cordon(ctx context.Context, name string, cordoned bool) error
	Drain(ctx context.Context, name string) error
	DeleteNode(ctx context.Context, name string) error
	// Survey reads what the Nodes hold. If node is set, it may leave out the pods of the others.
	Survey(ctx context.Context, node string) (kubeapi.Survey, error)
	// Unbind makes the claim of a volume Lost, since its data has gone with a machine.
	Unbind(ctx context.Context, volume, machine string) error
}

// An Etcd is the cluster's database. An error that may pass is Transient.
type Etcd interface {
	// Unhealthy returns the machines whose member of etcd does not answer. It fails without a quorum.
	Unhealthy(ctx context.Context) ([]string, error)
	// RemoveMember takes a machine out of etcd. Doing so twice is no error.
	RemoveMember(ctx context.Context, name string) error
	// Snapshot saves etcd's data to the store, and returns its name.
	Snapshot(ctx context.Context) (string, error)
}

// A ControlPlane is the etcd and the API servers of a cluster whose machines planner launches.
type ControlPlane interface {
	Etcd
	// Forget takes out of etcd every member whose machine is gone.
	Forget(ctx context.Context) error
	// ReleaseLeases lets the other control planes take over at once what a stopped machine was leading.
	ReleaseLeases(ctx context.Context, name string) error
	// UpgradeAddons brings kube-proxy and CoreDNS to the version of a control plane's config.
	UpgradeAddons(ctx context.Context, config []byte) error
	// Resync has the Nodes of a restored cluster match its machines.
	Resync(ctx context.Context) error
}
