package aws

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/join"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/aws"
)

type balancerRef = engine.Ref[aws.LoadBalancer, aws.Endpoint]

type balancers struct {
	apiServers engine.Value[[]string]
	// targets are what a role's machines are registered with, and fronts what leads to them.
	targets map[nodeconfig.Role][]engine.Value[engine.ID[aws.TargetGroup]]
	fronts  map[nodeconfig.Role][]engine.Task
}

// A listener leads from a balancer's port to one of the machines'.
type listener struct {
	targetGroup    string
	port, onTarget int32
}

func (b *builder) addBalancers() {
	b.targets, b.fronts = map[nodeconfig.Role][]engine.Value[engine.ID[aws.TargetGroup]]{}, map[nodeconfig.Role][]engine.Task{}
	api := b.spec.API
	internal := aws.LoadBalancer{InUse: b.initialised}
	if !*api.Public {
		internal.SecurityGroups = existing[aws.SecurityGroup](api.SecurityGroups...)
	}
	entry := b.addBalancer(aws.InternalAPI, nodeconfig.ControlPlane, internal, listener{aws.InternalAPI, aws.APIPort, aws.APIPort}, listener{"join", join.Port, join.Port})
	b.apiServers = tasks.Addresses(tasks.APIServer, entry)
	if *api.Public {
		entry = b.addBalancer(aws.PublicAPI, nodeconfig.ControlPlane,
			aws.LoadBalancer{Public: true, SecurityGroups: existing[aws.SecurityGroup](api.SecurityGroups...)}, listener{aws.PublicAPI, aws.PublicAPIPort, aws.APIPort})
	}
	if dns := api.DNS; dns != nil {
		zone := engine.Lookup(b.cloud, "the hosted zone", func(ctx context.Context, c *aws.Client) (aws.Zone, error) {
			zone, err := aws.FindZone(ctx, c, dns.Zone, dns.Name, dns.Private)
			return zone, b.Cluster.Blame(awsPath+".api.dns", err)
		})
		engine.Add(b.cloud, dns.Name, aws.DNSRecord{
			Zone: nodes.Pick(zone, func(z aws.Zone) string { return z.ID }), Taken: nodes.Pick(zone, func(z aws.Zone) bool { return z.Taken }),
			Target: nodes.Pick(entry.Out(), func(e aws.Endpoint) aws.Alias { return e.Alias }), Exists: true,
		})
	}
	if balancer := b.spec.SSH.LoadBalancer; balancer != nil {
		b.addBalancer(bastionBalancer, nodeconfig.Bastion,
			aws.LoadBalancer{Public: *balancer.Public, SecurityGroups: existing[aws.SecurityGroup](balancer.SecurityGroups...)}, listener{bastionBalancer, sshPort, sshPort})
	}
}

// addBalancer puts one in each zone that a role's machines may be in, since it reaches no other.
func (b *builder) addBalancer(name string, role nodeconfig.Role, balancer aws.LoadBalancer, listeners ...listener) balancerRef {
	var zones []engine.Value[string]
	var candidates []subnet
	for _, group := range b.groups {
		for _, name := range group.Subnets {
			if group.Role == role {
				zones, candidates = append(zones, b.subnets[name].zone), append(candidates, b.subnets[name])
			}
		}
	}
	if balancer.Public {
		candidates = b.publicSubnets()
	}
	balancer.Subnets, balancer.SecurityGroups = b.onePerZone(zones, candidates), append(balancer.SecurityGroups, b.own[name])
	balancer.CrossZone, balancer.Tags, balancer.Listeners = true, b.tags(), map[int32]engine.Value[engine.ID[aws.TargetGroup]]{}
	for _, l := range listeners {
		targets := aws.TargetGroup{VPC: b.vpc, Port: l.onTarget, Tags: b.tags()}
		if l.onTarget == aws.APIPort {
			targets.HealthPath = "/readyz"
		}
		balancer.Listeners[l.port] = engine.Add(b.cloud, l.targetGroup, targets).ID()
		b.targets[role] = append(b.targets[role], balancer.Listeners[l.port])
	}
	added := engine.Add(b.cloud, name, balancer)
	if balancer.Public && b.gateway != nil {
		added.DependsOn(b.gateway)
	}
	b.fronts[role] = append(append(b.fronts[role], added), b.rules[name]...)
	return added
}
