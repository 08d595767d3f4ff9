package local

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/providers/local/ports"
)

// PortsName is the name of a cluster's one Ports.
const PortsName = "host"

// Ports brings the chosen ports, and those of Services of type LoadBalancer, to the host's 127.0.0.1.
type Ports struct {
	// Balancer is the way to the API server.
	Balancer engine.Value[engine.ID[LoadBalancer]] `plan:"balancer,update,detail"`
	Mappings []ports.Mapping                       `plan:"ports,update"`
	// Trust identifies the CAs that its login goes by.
	Trust engine.Value[string] `plan:"trust,update,detail"`
	State State                `plan:"state,update"`
}

type portsObject = engine.Object[Ports, struct{}]

func toPortsObject(forwarder machines.Forwarder) portsObject {
	object := portsObject{ID: PortsName, Name: PortsName, Spec: Ports{
		Balancer: engine.Known[engine.ID[LoadBalancer]](LoadBalancerName),
		Mappings: forwarder.Mappings,
		Trust:    engine.Known(forwarder.Login.Trust),
		State:    stateOf(forwarder.Running),
	}}
	if forwarder.Login.Expiring() {
		object.Unfinished = []engine.Work{engine.NeedsUpdate("loginExpiring", true)}
	}
	return object
}

// Kind implements engine.Kind.
func (Ports) Kind() string { return "local.Ports" }

// List implements engine.Kind.
func (Ports) List(ctx context.Context, c *Client) ([]portsObject, error) {
	forwarder, found, err := c.Host.Forwarder(ctx)
	if !found {
		return nil, err
	}
	return []portsObject{toPortsObject(forwarder)}, err
}

// Create implements engine.Kind.
func (p Ports) Create(ctx context.Context, c *Client, _ engine.Request) (portsObject, error) {
	return p.Update(ctx, c, portsObject{})
}

// Update implements engine.Updater.
func (p Ports) Update(ctx context.Context, c *Client, _ portsObject) (portsObject, error) {
	login, err := machines.Access{Host: c.Host, Store: c.Store}.IssueHelperLogin(ctx, ports.User)
	if err != nil {
		return portsObject{}, err
	}
	forwarder, err := c.Host.StartForwarder(ctx, p.Mappings, login)
	return toPortsObject(forwarder), err
}

// Delete implements engine.Kind.
func (Ports) Delete(ctx context.Context, c *Client, _ portsObject) error {
	return c.Host.DeleteForwarder(ctx)
}

// Review implements engine.Reviewer.
func (Ports) Review(p engine.Proposal[Ports, struct{}]) (verdict engine.Verdict) {
	if p.Action == engine.Update && p.Current.Spec.State == Running {
		verdict.Notes = []string{"ends the connections that are open through the forwarded ports"}
	}
	return verdict
}
