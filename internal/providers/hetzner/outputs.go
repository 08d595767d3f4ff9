package hetzner

import (
	"context"
	"strconv"

	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/state/outputs"
)

// ReadOutputs implements cluster.OutputReader.
func (b *backend) ReadOutputs(ctx context.Context, to outputs.Set) error {
	servers, controlPlanes, err := b.findServers(ctx)
	if err != nil {
		return err
	}
	preferred, _ := b.endpoints(controlPlanes)
	to.Add(outputs.APIServer, preferred)
	to.Add(outputs.APIServerName, hetznerapi.ServerName)
	for _, server := range servers {
		to.AddMachine(server.Name, server.Group, server.Private, server.Public)
		to.Add("machine."+server.Name+".id", strconv.FormatInt(server.ID, 10))
	}
	return b.client.ReadOutputs(ctx, to)
}
