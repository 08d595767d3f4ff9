package rollout

import (
	"context"
	"errors"
	"fmt"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

// A handshake answers what nodeup on one machine is waiting for.
type handshake struct {
	*Rollout
	machine Machine
	// initialise says that this machine starts the cluster.
	initialise bool
	// mayRerun says that a nodeup that has failed is started again, once.
	mayRerun bool
	agent    Agent
	// answered is the last stage that nodeup has had an answer to on this connection.
	answered nodeconfig.Stage
	kubelet  kubeletWatch
}

// status connects if need be, and reads nodeup's report.
func (h *handshake) status(ctx context.Context) (nodeconfig.Status, error) {
	if h.agent == nil {
		agent, err := h.Fleet.Connect(ctx, h.machine.Name)
		if err != nil {
			return nodeconfig.Status{}, err
		}
		h.agent = agent
	}
	status, err := h.agent.Status(ctx)
	if err != nil {
		return status, h.reconnectAfter(err)
	}
	return status, nil
}

// advance looks at nodeup once. It returns nil when nodeup is done, and a Transient error while it is not.
func (h *handshake) advance(ctx context.Context) error {
	status, err := h.status(ctx)
	if err != nil {
		return err
	}
	if status.Stage == nodeconfig.Joining && !h.mayRerun {
		status.Error = h.kubelet.explain(ctx, h.agent, h.machine.Name, status.Error)
	}
	switch {
	case status.Error != "" && h.mayRerun:
		h.mayRerun = false
		err = h.agent.Rerun(ctx)
	case status.Error != "":
		return bootFailure{status}
	case status.Stage == nodeconfig.Done:
		return nil
	case status.Stage == nodeconfig.Joining && h.Role == nodeconfig.Worker:
		if err := h.API.ApproveJoins(ctx); err != nil {
			return err
		}
		return engine.Transient(h.describe(status.Stage))
	case status.Stage == h.answered:
	case status.Stage == nodeconfig.AwaitingConfig:
		err = h.agent.SendConfig(ctx, h.Config)
	case status.Stage == nodeconfig.AwaitingCredentials:
		credentials, credentialsErr := h.credentials(ctx)
		if credentialsErr != nil {
			return credentialsErr
		}
		err = h.agent.SendCredentials(ctx, credentials)
	}
	if err != nil {
		return h.reconnectAfter(err)
	}
	h.answered = status.Stage
	// The next look only reads a file over the connection that is open.
	return engine.Cheap(h.describe(status.Stage))
}

// describe says what the wait is for.
func (h *handshake) describe(stage nodeconfig.Stage) error {
	switch {
	case stage == "":
		return errors.New("cloud-init has not finished")
	case h.kubelet.cause != "":
		return fmt.Errorf("nodeup is %s, and the kubelet exited: %s", stage, h.kubelet.cause)
	}
	return fmt.Errorf("nodeup is %s", stage)
}

// reconnectAfter has the next look start on a new connection.
func (h *handshake) reconnectAfter(err error) error {
	h.disconnect()
	return engine.Transient(err)
}

func (h *handshake) disconnect() {
	if h.agent != nil {
		_ = h.agent.Close()
		h.agent, h.answered = nil, ""
	}
}

func (h *handshake) credentials(ctx context.Context) (c nodeconfig.Credentials, err error) {
	// The claim comes ahead of the phase, since a restore takes any other machine that is joining for one of the old cluster's.
	var record initialisation
	if h.initialise {
		if record, err = h.claim(ctx); err != nil {
			return c, err
		}
	}
	if h.machine.Phase != Joining {
		if err := h.Fleet.SetPhase(ctx, h.machine.Name, Joining); err != nil {
			return c, err
		}
		h.machine.Phase = Joining
	}
	c = nodeconfig.Credentials{
		FormatVersion: nodeconfig.FormatVersion,
		NodeName:      h.machine.Name,
		Initialise:    h.initialise,
		Taints:        h.LabelsAndTaints.Taints,
	}
	if h.Role == nodeconfig.ControlPlane {
		c.Keys = map[string]string{}
		for _, name := range h.Keysets {
			if c.Keys[name], err = loadKey(ctx, h.Store, name); err != nil {
				return c, err
			}
		}
	}
	if h.initialise {
		c.Restore = record.Restore != ""
		if !c.Restore {
			return c, nil
		}
		snapshot, err := h.Store.Get(ctx, SnapshotKey(record.Restore))
		if err != nil {
			return c, err
		}
		return c, h.agent.SendSnapshot(ctx, snapshot)
	}
	c.Token, err = h.API.JoinToken(ctx, kubeapi.Joiner{Instance: h.machine.Instance, Node: h.machine.Name, Role: h.Role})
	return c, err
}

func loadKey(ctx context.Context, s *store.Store, keyset string) (string, error) {
	signer, err := pki.LoadSigner(ctx, s, keyset)
	if err != nil {
		return "", err
	}
	return pki.LoadKey(ctx, s, keyset, signer.Bundle)
}

// claim reserves the cluster's one initialisation. It passes on only from a machine that is gone.
func (h *handshake) claim(ctx context.Context) (initialisation, error) {
	record, _, err := initialisationRecord.Read(ctx, h.Store)
	if err != nil || record.Instance == h.machine.Instance {
		return record, err
	}
	machines, err := h.Fleet.List(ctx)
	if err != nil {
		return record, err
	}
	for _, other := range machines {
		if other.Phase.Member() {
			return record, ErrNoInitialisation
		}
		if other.Instance == record.Instance {
			return record, fmt.Errorf("%s has claimed the cluster's initialisation, and still exists", other.Name)
		}
	}
	record.Machine, record.Instance = h.machine.Name, h.machine.Instance
	return record, initialisationRecord.Write(ctx, h.Store, record)
}
