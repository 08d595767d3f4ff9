package loss

import "github.com/planner/planner/engine"

// These are the losses of what someone has added to one of planner's own objects. No spec had it, so none would bring it back.

func added(subject, fate string) engine.Loss {
	return engine.Loss{Subject: subject, Reason: "is not in the spec and " + fate}
}

// AddedRule returns the loss of a firewall's rule.
func AddedRule(name string) engine.Loss {
	return added("SecurityGroupRule/"+name, "is revoked, which cuts the traffic that it allows")
}

// AddedRoute returns the loss of a table's route.
func AddedRoute(table, destination string) engine.Loss {
	return added("Route/"+table+"/"+destination, "is deleted, which cuts the traffic on it")
}

// AddedAssociation returns the loss of the routes of a subnet or a gateway that was given one of planner's tables.
func AddedAssociation(table, id string) engine.Loss {
	return added("Association/"+table+"/"+id, "is ended, with the routes that it gives")
}

// AddedListener returns the loss of a balancer's port.
func AddedListener(balancer, port string) engine.Loss {
	return added("Listener/"+balancer+"/"+port, "is deleted, which cuts the traffic on it")
}

// AddedPolicy returns the loss of a role's inline policy.
func AddedPolicy(role, policy string) engine.Loss {
	return added("Policy/"+role+"/"+policy, "is deleted, with what it allows or denies")
}

// AddedAudience returns the loss of an audience whose tokens an identity provider takes.
func AddedAudience(provider, audience string) engine.Loss {
	return added("Audience/"+provider+"/"+audience, "is removed, so its tokens are refused")
}

// AddedTarget returns the loss of a receiver of a rule's events.
func AddedTarget(rule, target string) engine.Loss {
	return added("Target/"+rule+"/"+target, "is removed, so it gets no more events")
}
