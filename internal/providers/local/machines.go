package local

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/node/cni"
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/models"
)

func (*backend) MachineNames(group models.NodeGroup) []string {
	return rollout.Names(group.Name, *group.Count)
}

func (*backend) IsMachineID(string) bool { return false }

func (b *backend) Hosts(ctx context.Context) ([]controlplane.Host, error) { return b.access.Hosts(ctx) }

func (b *backend) Login(ctx context.Context, machine string) (*remote.Client, error) {
	if err := machines.CheckPrivileges(); err != nil {
		return nil, err
	}
	return b.access.Login(ctx, machine)
}

func (b *backend) BootLog(_ context.Context, machine string) (string, error) {
	return b.access.Host.BootLog(machine)
}

func (b *backend) Status(ctx context.Context) (cluster.Status, error) {
	all, err := b.access.Host.Machines(ctx)
	if err != nil {
		return cluster.Status{}, err
	}
	status, nodes, err := b.askServer(ctx, all)
	if err != nil {
		return cluster.Status{}, err
	}

	status.Machines = make([]cluster.MachineStatus, len(all))
	var probes sync.WaitGroup
	for i, machine := range all {
		status.Machines[i] = cluster.MachineStatus{
			Name:               machine.Name,
			Group:              machine.Group,
			Role:               machine.Role,
			State:              stateOf(machine),
			Address:            machine.Address,
			PID:                machine.PID,
			Node:               nodes[machine.Name].Status,
			Version:            nodes[machine.Name].Version,
			CertificatesExpire: cluster.CertificateExpiry(machine.Role, machine.Created),
		}
		if !machine.Running || !machine.Phase.MayBeNode() {
			continue
		}
		probes.Go(func() {
			found, err := b.fingerprint(ctx, machine.Name)
			status.Machines[i].CNI = found
			if err != nil {
				status.Machines[i].CNIError = err.Error()
			}
		})
	}
	probes.Wait()
	return status, nil
}

func (b *backend) fingerprint(ctx context.Context, machine string) (*cni.Fingerprint, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*cluster.StatusLimit)
	defer cancel()
	client, err := b.access.Login(ctx, machine)
	if err != nil {
		return nil, err
	}
	defer client.Close()

	var stdout, stderr bytes.Buffer
	// The exit status is ignored, because with one bad file the command still lists the others.
	if _, err := client.Run(ctx, nodeconfig.ProgramPath+" fingerprint -o json", nil, &stdout, &stderr); err != nil {
		return nil, err
	}
	var found cni.Fingerprint
	if err := json.Unmarshal(stdout.Bytes(), &found); err != nil {
		return nil, fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return &found, nil
}
