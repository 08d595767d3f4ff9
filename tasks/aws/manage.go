package aws

import (
	"github.com/planner/planner/engine"
)

// Manage has every kind of this package listed, and so pruned. It also gives the order of a destroy, where no ID does.
func Manage(scope *engine.Scope[*Client]) {
	engine.Manage(scope, VPC{})
	engine.Manage(scope, Subnet{})
	engine.Manage(scope, InternetGateway{})
	engine.Manage(scope, ElasticIP{})
	engine.Manage(scope, NATGateway{})
	engine.Manage(scope, RouteTable{})
	engine.Manage(scope, SecurityGroup{})
	engine.Manage(scope, SecurityGroupRule{})
	engine.Manage(scope, TargetGroup{})
	engine.Manage(scope, LoadBalancer{})
	engine.Manage(scope, DNSRecord{})
	engine.Manage(scope, Role{})
	engine.Manage(scope, InstanceProfile{})
	engine.Manage(scope, OIDCProvider{})
	engine.Manage(scope, KeyPair{})
	engine.Manage(scope, Images{})
	engine.Manage(scope, EtcdVolume{})
	engine.Manage(scope, LaunchTemplate{})
	engine.Manage(scope, AutoScalingGroup{})
	engine.Manage(scope, Admission{})
	engine.Manage(scope, Queue{})
	engine.Manage(scope, EventRule{})
	engine.Manage(scope, Remnant{})
	engine.Manage(scope, LogGroup{})
	engine.Manage(scope, PlacementGroup{})

	// A machine needs its route to the internet to shut down cleanly, and the controllers on it would make a remnant again.
	engine.DestroyBefore(scope, AutoScalingGroup{}, EtcdVolume{}, InternetGateway{}, RouteTable{}, Remnant{})
	engine.DestroyBefore(scope, Remnant{}, SecurityGroup{}, Subnet{}, InternetGateway{}, InstanceProfile{})
	// EC2 does not detach a gateway while its VPC has a public address.
	engine.DestroyBefore(scope, NATGateway{}, InternetGateway{})
	engine.DestroyBefore(scope, LoadBalancer{}, InternetGateway{})
	// A record that outlived its balancer could come to point at someone else's.
	engine.DestroyBefore(scope, DNSRecord{}, LoadBalancer{})
}
