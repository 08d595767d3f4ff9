package hetzner

import (
	"context"
	"math"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/hetzner"
)

// extras are what a cluster pays for beside its servers.
type extras struct {
	balancers []hetzner.LoadBalancer
	// idleAddresses are the locations of the public addresses that no server has.
	idleAddresses []string
}

func readExtras(ctx context.Context, c *hetzner.Client) (found extras, _ error) {
	balancers, err := hetzner.LoadBalancer{}.List(ctx, c)
	if err != nil {
		return found, err
	}
	for _, balancer := range balancers {
		found.balancers = append(found.balancers, balancer.Spec)
	}
	addresses, err := hetzner.PrimaryIP{}.List(ctx, c)
	for _, address := range addresses {
		if !address.Out.Assigned {
			found.idleAddresses = append(found.idleAddresses, address.Spec.Location)
		}
	}
	return found, err
}

// costInputs are the lookups that a cost follows from.
type costInputs struct {
	Catalog engine.Value[*hetznerapi.Catalog]
	Servers engine.Value[[]hetznerapi.Server]
	Extras  engine.Value[extras]
}

// addCost gives the model its monthly cost. It also fails the plan on a type of load balancer that Hetzner does not have.
func (b *builder) addCost() {
	inputs := costInputs{Catalog: b.catalog, Servers: b.found.Machines, Extras: nodes.LookupOnce(b.cloud, "costs", readExtras)}
	b.Cost = engine.StandIn(engine.Map(engine.Whole(inputs), b.cost), models.Cost{})
}

func (b *builder) cost(inputs costInputs) (models.Cost, error) {
	catalog := inputs.Catalog.Get()
	before := currentCost(catalog, inputs.Servers.Get(), inputs.Extras.Get())
	after, err := b.wantedCost(catalog)
	hasWantedType := func(l hetzner.LoadBalancer) bool { return l.Type == b.spec.LoadBalancerType }
	if slices.ContainsFunc(inputs.Extras.Get().balancers, hasWantedType) { // The cluster may keep a type that is no longer sold.
		err = nil
	}
	cost := models.Cost{Currency: catalog.Currency(), Before: roundToCents(before), After: roundToCents(after)}
	return cost, b.Cluster.ErrorAt(providerPath+".loadBalancerType", err)
}

func roundToCents(amount float64) float64 { return math.Round(amount*100) / 100 }

func currentCost(catalog *hetznerapi.Catalog, servers []hetznerapi.Server, found extras) (total float64) {
	for _, s := range servers {
		total += catalog.ServerPrice(s.Type, s.Location)
	}
	for _, location := range found.idleAddresses {
		total += catalog.AddressPrice(location)
	}
	for _, balancer := range found.balancers {
		price, _ := catalog.BalancerPrice(balancer.Type, balancer.Location) // A type that is no longer sold has no price.
		total += price
	}
	return total
}

// wantedCost returns an error if the load balancer has no price, and still adds up the rest.
func (b *builder) wantedCost(catalog *hetznerapi.Catalog) (float64, error) {
	total, err := catalog.BalancerPrice(b.spec.LoadBalancerType, b.spec.Location)
	for _, group := range b.Groups {
		shape := b.shapeOf(group)
		for i := range *group.Count {
			total += catalog.ServerPrice(group.MachineType, shape.Slot(i+1).Location)
		}
		if b.spec.Communication != nodeconfig.Public {
			continue
		}
		for i := range b.Cluster.Spares(group) { // A spare keeps its address, because the firewall must know it.
			total += catalog.AddressPrice(shape.Slot(*group.Count + i + 1).Location)
		}
	}
	return total, err
}
