package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/join"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks/aws"
)

type groupID = engine.Value[engine.ID[aws.SecurityGroup]]

type firewall struct {
	// own are the security groups that planner makes, by name: one for each role of machine, and one for each balancer.
	own map[string]groupID
	// rules are by the name of their group.
	rules map[string][]engine.Task
}

const (
	controlPlane, worker, bastion = string(nodeconfig.ControlPlane), string(nodeconfig.Worker), string(nodeconfig.Bastion)
	bastionBalancer               = "ssh"
	sshPort                       = 22
	// The ports of etcd, which workers are kept from.
	firstEtcdPort, lastEtcdPort = 2379, 2381
)

func tcp(port int32) aws.Ports { return aws.Ports{Protocol: "tcp", From: port, To: port} }

func (b *builder) addFirewall() {
	b.own, b.rules = map[string]groupID{}, map[string][]engine.Task{}
	add := func(name string, tags aws.Tags) {
		if _, added := b.own[name]; !added {
			b.own[name] = engine.Add(b.cloud, name, aws.SecurityGroup{VPC: b.vpc, Tags: tags}).ID()
		}
	}
	for _, group := range b.groups {
		if group.SecurityGroup == "" {
			add(string(group.Role), b.tags(b.clusterTag()))
		}
	}
	access := b.Cluster.Spec.Network
	add(aws.InternalAPI, b.tags())
	b.allowRanges(aws.InternalAPI, tcp(aws.APIPort), b.ranges())
	b.allowGroups(aws.InternalAPI, tcp(join.Port), worker)
	if *b.spec.API.Public {
		add(aws.PublicAPI, b.tags())
		b.allowRanges(aws.PublicAPI, tcp(aws.PublicAPIPort), access.APIAccess)
	} else {
		b.allowRanges(aws.InternalAPI, tcp(aws.APIPort), slices.DeleteFunc(slices.Clone(access.APIAccess), func(r string) bool { return slices.Contains(b.ranges(), r) }))
	}
	b.allowGroups(controlPlane, tcp(aws.APIPort), aws.InternalAPI, aws.PublicAPI)
	b.allowGroups(controlPlane, tcp(join.Port), aws.InternalAPI)
	b.allowGroups(controlPlane, aws.Ports{}, controlPlane)
	for _, ports := range []aws.Ports{{Protocol: "tcp", From: 1, To: firstEtcdPort - 1}, {Protocol: "tcp", From: lastEtcdPort + 1, To: 65535}, {Protocol: "udp", From: 1, To: 65535}, {Protocol: "icmp"}} {
		b.allowGroups(controlPlane, ports, worker)
	}
	b.allowGroups(worker, aws.Ports{}, controlPlane, worker)
	for _, protocol := range []string{"tcp", "udp"} {
		b.allowRanges(worker, b.nodePorts(protocol), access.NodePortAccess)
	}

	entries := []string{controlPlane, worker}
	if b.has(func(g models.NodeGroup) bool { return g.Role == nodeconfig.Bastion }) {
		b.allowGroups(controlPlane, tcp(sshPort), bastion)
		b.allowGroups(worker, tcp(sshPort), bastion)
		if entries = []string{bastion}; b.spec.SSH.LoadBalancer != nil {
			add(bastionBalancer, b.tags())
			b.allowGroups(bastion, tcp(sshPort), bastionBalancer)
			entries = []string{bastionBalancer}
		}
	}
	for _, entry := range entries {
		b.allowRanges(entry, tcp(sshPort), access.SSHAccess)
	}
	b.check("security groups", b.checkSecurityGroups)
}

func (b *site) nodePorts(protocol string) aws.Ports {
	first, last, _ := strings.Cut(b.Cluster.Spec.Kubernetes.APIServer.Args["service-node-port-range"], "-")
	from, _ := strconv.ParseInt(first, 10, 32) // the API server judges its own flags
	to, _ := strconv.ParseInt(last, 10, 32)
	return aws.Ports{Protocol: protocol, From: cmp.Or(int32(from), 30000), To: cmp.Or(int32(to), 32767)}
}

// allow adds nothing to a group that is not planner's own.
func (b *builder) allow(group, source string, rule aws.SecurityGroupRule) {
	var own bool
	if rule.Group, own = b.own[group]; own {
		b.rules[group] = append(b.rules[group], engine.Add(b.cloud, fmt.Sprintf("%s-%s-from-%s", group, rule.Ports, source), rule))
	}
}

func (b *builder) allowRanges(group string, ports aws.Ports, ranges []string) {
	for _, source := range ranges {
		b.allow(group, source, aws.SecurityGroupRule{Ports: ports, Source: source})
	}
}

// allowGroups also lets in the groups that stand in for a role's own.
func (b *builder) allowGroups(group string, ports aws.Ports, sources ...string) {
	ids := map[string]groupID{}
	for _, source := range sources {
		if id, own := b.own[source]; own {
			ids[source] = id
		}
		for _, g := range b.groups {
			if string(g.Role) == source && g.SecurityGroup != "" {
				ids[g.SecurityGroup] = existing[aws.SecurityGroup](g.SecurityGroup)[0]
			}
		}
	}
	for _, source := range slices.Sorted(maps.Keys(ids)) {
		b.allow(group, source, aws.SecurityGroupRule{Ports: ports, SourceGroup: ids[source]})
	}
}

func (b *builder) firewallOf(group models.NodeGroup) groupID {
	if group.SecurityGroup != "" {
		return existing[aws.SecurityGroup](group.SecurityGroup)[0]
	}
	return b.own[string(group.Role)]
}

func (b *builder) securityGroupsOf(group models.NodeGroup) []groupID {
	return append(existing[aws.SecurityGroup](group.SecurityGroups...), b.firewallOf(group))
}

func (b *builder) checkSecurityGroups(ctx context.Context, c *aws.Client) error {
	paths := map[string]string{}
	name := func(path string, ids ...string) {
		for _, id := range ids {
			paths[id] = path
		}
	}
	name(awsPath+".api.securityGroups", b.spec.API.SecurityGroups...)
	if balancer := b.spec.SSH.LoadBalancer; balancer != nil {
		name(awsPath+".ssh.loadBalancer.securityGroups", balancer.SecurityGroups...)
	}
	return b.checkInVPC(ctx, c, paths)
}

// checkInVPC takes the paths of security groups, by ID, and adds those of the node groups.
func (b *site) checkInVPC(ctx context.Context, c *aws.Client, paths map[string]string) error {
	for path, group := range b.groups {
		for _, id := range group.SecurityGroups {
			paths[id] = path + ".securityGroups"
		}
		paths[group.SecurityGroup] = path + ".securityGroupOverride"
	}
	if delete(paths, ""); len(paths) == 0 {
		return nil
	}
	ids := slices.Sorted(maps.Keys(paths))
	vpcs, err := aws.FindSecurityGroups(ctx, c, ids)
	if err != nil {
		return err
	}
	vpc, err := b.findVPC(ctx, c)
	if err != nil {
		return err
	} else if vpc == "" {
		own, err := aws.VPC{}.List(ctx, c)
		if err != nil {
			return err
		} else if len(own) > 0 {
			vpc = string(own[0].ID)
		}
	}
	for _, id := range ids {
		if vpcs[id] == "" {
			err = errors.Join(err, b.Cluster.Blame(paths[id], fmt.Errorf("there is no security group %s in %s", id, c.Region)))
		} else if vpcs[id] != vpc {
			err = errors.Join(err, b.Cluster.Blame(paths[id], fmt.Errorf("%s is in %s, which is not the cluster's VPC", id, vpcs[id])))
		}
	}
	return err
}
