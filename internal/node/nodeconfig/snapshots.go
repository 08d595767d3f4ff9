package nodeconfig

import "net/netip"

// Where a machine that cannot write to the store has its scheduled snapshots, and the key that a control plane seals them with.
const (
	ScheduledFolder = "/var/lib/planner/snapshots"
	SealingKeyPath  = "/etc/planner/snapshots.key"
)

// Snapshots has machines that cannot write to the store keep snapshots of etcd on a schedule.
type Snapshots struct {
	Scheduled bool `json:"scheduled,omitempty"`
	// CopyFrom are control planes that seal their snapshots, and serve them for every machine to copy.
	// With none, the provider sees to it that a control plane's folder outlives it.
	CopyFrom []netip.Addr `json:"copyFrom,omitempty"`
}
