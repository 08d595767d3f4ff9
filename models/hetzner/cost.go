package hetzner

import (
	"cmp"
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

// A purchase is what a cluster pays for, beside its servers.
type purchase struct {
	balancers []hetzner.LoadBalancer
	// idle are the locations of the public addresses that no server has.
	idle []string
}

func readPurchase(ctx context.Context, c *hetzner.Client) (p purchase, _ error) {
	balancers, err := hetzner.LoadBalancer{}.List(ctx, c)
	for _, balancer := range balancers {
		p.balancers = append(p.balancers, balancer.Spec)
	}
	addresses, addressErr := hetzner.PrimaryIP{}.List(ctx, c)
	for _, address := range addresses {
		if !address.Out.Assigned {
			p.idle = append(p.idle, address.Spec.Location)
		}
	}
	return p, cmp.Or(err, addressErr)
}

// addCost also fails the plan on a type of load balancer that Hetzner does not have.
func (b *builder) addCost() {
	type world struct {
		Catalog  engine.Value[*hetznerapi.Catalog]
		Servers  engine.Value[[]hetznerapi.Server]
		Purchase engine.Value[purchase]
	}
	b.Cost = engine.StandIn(engine.Map(engine.Whole(world{b.catalog, b.census.Machines, nodes.LookupOnce(b.cloud, "costs", readPurchase)}), func(w world) (models.Cost, error) {
		catalog, before := w.Catalog.Get(), 0.0
		for _, s := range w.Servers.Get() {
			before += catalog.ServerPrice(s.Type, s.Location)
		}
		for _, location := range w.Purchase.Get().idle {
			before += catalog.AddressPrice(location)
		}
		for _, balancer := range w.Purchase.Get().balancers {
			price, _ := catalog.BalancerPrice(balancer.Type, balancer.Location) // one that is no longer sold has none
			before += price
		}
		after, err := catalog.BalancerPrice(b.spec.LoadBalancerType, b.spec.Location)
		if slices.ContainsFunc(w.Purchase.Get().balancers, func(l hetzner.LoadBalancer) bool { return l.Type == b.spec.LoadBalancerType }) {
			err = nil
		}
		for _, group := range b.Cluster.Spec.NodeGroups {
			for i := range *group.Count {
				after += catalog.ServerPrice(group.MachineType, b.shapeOf(group).Slot(i+1).Location)
			}
			for i := 0; b.spec.Communication == nodeconfig.Public && i < b.Cluster.Spares(group); i++ { // the firewall must know a spare's address
				after += catalog.AddressPrice(b.shapeOf(group).Slot(*group.Count + i + 1).Location)
			}
		}
		cents := func(amount float64) float64 { return math.Round(amount*100) / 100 }
		return models.Cost{Currency: catalog.Currency(), Before: cents(before), After: cents(after)}, b.Cluster.Blame("spec.provider.hetzner.loadBalancerType", err)
	}), models.Cost{})
}
