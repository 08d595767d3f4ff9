package local

import (
	"context"
	"errors"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/local/ports"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/local"
)

const portsPath = providerPath + ".ports"

// addPorts declares the forwarder of ports. It waits for no machine, and nothing waits for it.
func (b *builder) addPorts(inside *contents.Options, cluster *models.Cluster) error {
	if cluster.OldSavedPlan {
		return nil
	}
	claims := &portClaims{client: b.client, first: map[ports.Port]claim{}}
	ofInput, err := claims.add(claimsOfInput(cluster))
	if err != nil {
		return err
	}
	inside.CheckAddon = claims.checkAddon
	// The apply must not look again, since by then it is opening these ports itself.
	nodes.LookupOnce(b.host, "the host's ports", func(ctx context.Context, c *local.Client) (struct{}, error) {
		return struct{}{}, errors.Join(checkClaims(ctx, c, ofInput), checkChosenAPIPort(ctx, c, cluster))
	})
	engine.Add(b.host, local.PortsName, local.Ports{
		Balancer: b.balancer,
		Mappings: mappingsOf(cluster),
		Trust:    b.helperTrust(),
		State:    local.Running,
	}).From(engine.At(providerPath).With(engine.Origins{
		"ports": engine.Under(portsPath),
		"trust": engine.Described("not the spec: the cluster's CA, which moves with a rotation"),
		"state": nodes.FromDrift(),
	}))
	return grant(inside, cluster, ports.User, ports.Rights())
}

func mappingsOf(cluster *models.Cluster) (mappings []ports.Mapping) {
	for _, port := range cluster.Spec.Provider.Local.Ports {
		mappings = append(mappings, ports.Mapping(port))
	}
	return mappings
}
