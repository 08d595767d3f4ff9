package hetzner

import (
	"context"
	"fmt"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/node/schedule"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/models"
	hetznertasks "github.com/planner/planner/tasks/hetzner"
)

func (b *backend) MachineNames(group models.NodeGroup) []string {
	return rollout.Names(hetznerapi.FullName(b.request.Spec.Metadata.Name, group.Name), *group.Count)
}

func (*backend) IsMachineID(string) bool { return false }

// findServers also lists the load balancer, whose address the access goes by.
func (b *backend) findServers(ctx context.Context) (servers, controlPlanes []hetznerapi.Server, err error) {
	if _, err := (hetznertasks.LoadBalancer{}).List(ctx, b.client); err != nil {
		return nil, nil, err
	}
	if servers, err = b.client.ListServers(ctx); err != nil {
		return nil, nil, err
	}
	if len(servers) == 0 {
		return nil, nil, fmt.Errorf("the cluster %s has no servers; `planner apply` makes them", b.request.Spec.Metadata.Name)
	}
	for _, server := range servers {
		if server.Role == nodeconfig.ControlPlane && server.Phase.Member() {
			controlPlanes = append(controlPlanes, server)
		}
	}
	return servers, controlPlanes, nil
}

func (b *backend) Status(ctx context.Context) (cluster.Status, error) {
	servers, controlPlanes, err := b.findServers(ctx)
	if err != nil {
		return cluster.Status{}, err
	}
	config, err := b.access.Config(ctx)
	if err != nil {
		return cluster.Status{}, err
	}
	status, nodes := cluster.AskServer(ctx, config)
	status.Server, _ = b.endpoints(controlPlanes)
	for _, server := range servers {
		status.Machines = append(status.Machines, cluster.MachineStatus{
			Name:               server.Name,
			Group:              server.Group,
			Role:               server.Role,
			State:              cluster.MachineState(server.Phase, server.Running),
			Address:            server.Private,
			PublicAddress:      server.Public,
			Node:               nodes[server.Name].Status,
			Version:            nodes[server.Name].Version,
			CertificatesExpire: cluster.CertificateExpiry(server.Role, server.Created),
		})
	}
	return status, nil
}

func (b *backend) Hosts(ctx context.Context) ([]controlplane.Host, error) {
	if _, err := b.client.ListServers(ctx); err != nil {
		return nil, err
	}
	return b.access.Hosts(ctx)
}

func (b *backend) ControlPlane(ctx context.Context) (cluster.ControlPlane, error) {
	// A listing says at once if the token is refused.
	if _, err := b.Hosts(ctx); err != nil {
		return cluster.ControlPlane{}, err
	}
	return cluster.ControlPlane{Etcd: b.access.ControlPlane(), Config: b.access.Config}, nil
}

func (b *backend) ScheduledSnapshots() schedule.Source {
	return &hetznerapi.Copies{Access: b.access, Servers: b.client.ListServers}
}

func (b *backend) Login(ctx context.Context, machine string) (*remote.Client, error) {
	return b.access.Login(ctx, machine)
}

func (b *backend) BootLog(ctx context.Context, machine string) (string, error) {
	server, err := b.client.Named(machine)
	if err != nil {
		return "", err
	}
	return b.access.BootLog(ctx, server)
}
