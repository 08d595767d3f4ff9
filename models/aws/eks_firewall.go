package aws

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/eks"
)

// EKS's own security group lets the control plane and the nodes reach each other. Those here only add to it.

func rulesFor(ports aws.Ports, sources []string) (rules []aws.SecurityGroupRule) {
	for _, source := range sources {
		rule := aws.SecurityGroupRule{Ports: ports, Source: source}
		if strings.HasPrefix(source, "sg-") {
			rule.Source, rule.SourceGroup = "", existing[aws.SecurityGroup](source)[0]
		}
		rules = append(rules, rule)
	}
	return rules
}

// addSecurityGroup takes a rule with no source as one for the group's own members.
func (b *eksBuilder) addSecurityGroup(name string, rules []aws.SecurityGroupRule) (id groupID, added []engine.Task) {
	id = engine.Add(b.cloud, name, aws.SecurityGroup{VPC: b.vpc, Tags: b.tags()}).ID()
	for _, rule := range rules {
		direction, source := "from", cmp.Or(rule.Source, string(rule.SourceGroup.Get()))
		if rule.Group = id; source == "" {
			source, rule.SourceGroup = name, id
		}
		if rule.Egress {
			direction = "to"
		}
		added = append(added, engine.Add(b.cloud, fmt.Sprintf("%s-%s-%s-%s", name, rule.Ports, direction, source), rule))
	}
	return id, added
}

func (b *eksBuilder) addSharedFirewall() {
	access := b.Cluster.Spec.Network
	b.shared, b.sharedRules = b.addSecurityGroup("nodes", slices.Concat(
		rulesFor(tcp(sshPort), access.SSHAccess), rulesFor(b.nodePorts("tcp"), access.NodePortAccess), rulesFor(b.nodePorts("udp"), access.NodePortAccess)))
	b.check("security groups", func(ctx context.Context, c *aws.Client) error {
		paths := map[string]string{}
		for _, id := range b.spec.API.SecurityGroups {
			paths[id] = b.path + ".api.securityGroups"
		}
		return b.checkInVPC(ctx, c, paths)
	})
}

// addFirewall returns a group's security groups, and the rules of planner's own.
func (b *eksBuilder) addFirewall(group models.NodeGroup) (ids []groupID, rules []engine.Task) {
	ids = append(existing[aws.SecurityGroup](group.SecurityGroups...), nodes.Pick(b.plane, func(p eks.ControlPlane) engine.ID[aws.SecurityGroup] { return p.SecurityGroup }))
	if group.SecurityGroup != "" {
		ids = append(ids, existing[aws.SecurityGroup](group.SecurityGroup)...)
	} else {
		ids, rules = append(ids, b.shared), b.sharedRules
	}
	own := rulesFor(tcp(sshPort), group.SSH.From)
	if group.EFA {
		own = append(own, aws.SecurityGroupRule{}, aws.SecurityGroupRule{Egress: true})
	}
	// Machines that are not replaced with their template would keep a group from being deleted, so theirs is always there.
	if len(own) == 0 && group.Manager == models.Managed {
		return ids, rules
	}
	id, added := b.addSecurityGroup("nodes-"+group.Name, own)
	return append(ids, id), slices.Concat(rules, added)
}
