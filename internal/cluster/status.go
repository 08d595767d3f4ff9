package cluster

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/cni"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

// StatusLimit bounds the wait for an API server, since a status is most wanted when that is down.
const StatusLimit = 5 * time.Second

// Warm is the state of a machine that waits in a pool, and has no Node.
const Warm = "warm"

// A Status is a cluster as it is. Its JSON is what `planner status -o json` prints.
type Status struct {
	FormatVersion int    `json:"formatVersion"`
	Cluster       string `json:"cluster"`
	Store         string `json:"store,omitempty"`
	Server        string `json:"server"`
	// Stopped says that nothing of the cluster runs, as after `planner stop`.
	Stopped bool `json:"stopped,omitempty"`
	// ServerError is why the API server did not answer.
	ServerError  string          `json:"serverError,omitempty"`
	Machines     []MachineStatus `json:"machines"`
	Roles        []RoleStatus    `json:"roles,omitempty"`
	Addons       []AddonStatus   `json:"addons,omitempty"`
	Keysets      []KeysetStatus  `json:"keysets,omitempty"`
	LastSnapshot time.Time       `json:"lastSnapshot,omitzero"`
}

// A MachineStatus is one machine, with its Node.
type MachineStatus struct {
	Name          string          `json:"name"`
	Group         string          `json:"group,omitempty"`
	Role          nodeconfig.Role `json:"role,omitempty"`
	State         string          `json:"state,omitempty"`
	Address       netip.Addr      `json:"address,omitzero"`
	PublicAddress netip.Addr      `json:"publicAddress,omitzero"`
	// PID is that of the machine's init, if it runs on this host.
	PID     int    `json:"pid,omitempty"`
	Node    string `json:"nodeStatus,omitempty"`
	Version string `json:"kubernetesVersion,omitempty"`
	// CertificatesExpire is set for a control plane.
	CertificatesExpire time.Time        `json:"certificatesExpire,omitzero"`
	CNI                *cni.Fingerprint `json:"cni,omitempty"`
	// CNIError is why a running machine's networks and plugins could not be read.
	CNIError string `json:"cniError,omitempty"`
}

// A RoleStatus is the cloud role of a service account.
type RoleStatus struct {
	ServiceAccount string `json:"serviceAccount"`
	ARN            string `json:"arn"`
}

// An AddonStatus is what the cloud reports of an add-on that it installs.
type AddonStatus struct {
	Name    string   `json:"name"`
	Version string   `json:"version"`
	State   string   `json:"state"`
	Issues  []string `json:"issues,omitempty"`
}

// A KeysetStatus says how far a keyset's rotation has come, and when its certificate ends.
type KeysetStatus struct {
	Name    string    `json:"name"`
	Stage   pki.Stage `json:"stage"`
	Expires time.Time `json:"expires,omitzero"`
}

// Status returns the cluster's machines, Nodes and keysets. An API server that does not answer is no error.
func (c *Cluster) Status(ctx context.Context) (Status, error) {
	r := c.newRun()
	r.ReadsOnce = true
	if err := r.connectToRead(ctx); err != nil {
		return Status{}, err
	}
	status, err := r.backend.Status(ctx)
	if err != nil {
		return Status{}, err
	}
	status.FormatVersion = 1
	status.Cluster = c.Name()
	if status.Machines == nil {
		status.Machines = []MachineStatus{}
	}
	if owner, ok := r.backend.(StoreOwner); ok {
		err = r.addStoreStatus(ctx, &status, owner.Store())
	}
	return status, err
}

func (r *run) addStoreStatus(ctx context.Context, s *Status, from *store.Store) error {
	s.Store = from.String()
	keysets, err := pki.Keysets.ReadAll(ctx, from)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(keysets)) {
		bundle, _ := keysets[name].Bundle() // A plan says what is wrong with a keyset that has none.
		s.Keysets = append(s.Keysets, KeysetStatus{Name: name, Stage: keysets[name].Stage(), Expires: pki.Expiry(bundle)})
	}
	set, err := r.findSnapshots(ctx, from)
	if snapshots := set.names(); len(snapshots) > 0 {
		s.LastSnapshot = rollout.SnapshotTime(snapshots[len(snapshots)-1])
	}
	return err
}

// AskServer returns a status that has only the API server, and the Nodes by name if that answers.
func AskServer(ctx context.Context, config *rest.Config) (Status, map[string]kubeapi.Node) {
	ctx, cancel := context.WithTimeout(ctx, StatusLimit)
	defer cancel()
	status := Status{Server: config.Host}
	var nodes map[string]kubeapi.Node
	api, err := kubeapi.Connect(config)
	if err == nil {
		nodes, err = api.Nodes(ctx)
	}
	if err != nil {
		status.ServerError = err.Error()
	}
	return status, nodes
}

// MachineState returns the word for the state of a machine that planner launches itself.
func MachineState(phase rollout.Phase, running bool) string {
	switch {
	case !running && (phase.MayBeNode() || phase == rollout.Booting):
		return "stopped"
	case phase == rollout.Joined:
		return "running"
	}
	return string(phase)
}

// CertificateExpiry returns when a control plane's own certificates end, and zero for any other machine.
func CertificateExpiry(role nodeconfig.Role, created time.Time) time.Time {
	if role != nodeconfig.ControlPlane || created.IsZero() {
		return time.Time{}
	}
	return created.Add(rollout.CertificateLife)
}
