//go:build e2e && linux

package conformance_test

import (
	"slices"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/conformance"
	"github.com/planner/planner/tasks/aws"
)

func firewallDrifts() awsDriftTable {
	return awsDriftTable{
		aws.SecurityGroup{}.Kind():     {List: slices.Concat(controllersRules(), othersRules())},
		aws.SecurityGroupRule{}.Kind(): {List: ruleDrifts()},
	}
}

// A plantedRule is one that a test adds to a security group. Its source is a range, a prefix list, or a name of the account's ids.
type plantedRule struct {
	egress                                  bool
	protocol, from, to, source, description string
}

func (r plantedRule) authorize(w *awsWorld, group string) string {
	const at = "IpPermissions.1."
	parameters := []string{"GroupId", group, at + "IpProtocol", r.protocol}
	if r.from != "" {
		parameters = append(parameters, at+"FromPort", r.from, at+"ToPort", r.to)
	}
	switch {
	case w.ids[r.source] != "":
		parameters = append(parameters, at+"Groups.1.GroupId", w.ids[r.source])
	case r.source == "::/0":
		parameters = append(parameters, at+"Ipv6Ranges.1.CidrIpv6", r.source)
	case r.source[:3] == "pl-":
		parameters = append(parameters, at+"PrefixListIds.1.PrefixListId", r.source)
	default:
		parameters = append(parameters, at+"IpRanges.1.CidrIp", r.source, at+"IpRanges.1.Description", r.description)
	}
	action := "ec2:AuthorizeSecurityGroupIngress"
	if r.egress {
		action = "ec2:AuthorizeSecurityGroupEgress"
	}
	return w.Do("//securityGroupRuleId", action, parameters...)[0]
}

// drift adds the rule, and keeps its ID under the drift's name.
func (r plantedRule) drift(name string) awsDrift {
	return awsDrift{
		Name:   name,
		Change: func(w *awsWorld, group string) { w.ids[name] = r.authorize(w, group) },
		Remains: func(w *awsWorld, _ string) bool {
			return slices.Contains(w.Do("//securityGroupRuleId", "ec2:DescribeSecurityGroupRules"), w.ids[name])
		},
	}
}

func (r plantedRule) revoked(name, task string) awsDrift {
	drift := r.drift(name)
	drift.Path = "aws.SecurityGroupRule/subject-" + task
	drift.Destructive = true
	return drift
}

// left has a controller add the rule, to a group with the tag that a node's has. prepare and remove are for the rule's source.
func (r plantedRule) left(name string, prepare, remove func(*awsWorld)) awsDrift {
	drift := r.drift(name)
	add := drift.Change
	drift.Outcome = conformance.LeftAlone
	drift.Change = func(w *awsWorld, group string) {
		w.Do("", "ec2:CreateTags", "ResourceId.1", group, "Tag.1.Key", w.client.KubernetesTag(), "Tag.1.Value", "owned")
		if prepare != nil {
			prepare(w)
		}
		add(w, group)
	}
	drift.Undo = func(w *awsWorld, group string) {
		w.Do("", "ec2:RevokeSecurityGroupIngress", "GroupId", group, "SecurityGroupRuleId.1", w.ids[name])
		if remove != nil {
			remove(w)
		}
	}
	return drift
}

const (
	everyone   = "0.0.0.0/0"
	nlbClients = "kubernetes.io/rule/nlb/client=a7a67774ec364454892df58fd6be9775"
	elbAction  = "elasticloadbalancing:"
)

func controllersRules() []awsDrift {
	makeGroup := func(w *awsWorld) {
		parameters := append(awsrig.Tagged("security-group", w.client.KubernetesTag(), "owned"),
			"VpcId", w.ids["vpc1"], "GroupName", "k8s-elb-web", "GroupDescription", "web")
		w.ids["service"] = w.Do("groupId", "ec2:CreateSecurityGroup", parameters...)[0]
	}
	deleteGroup := func(w *awsWorld) { w.Do("", "ec2:DeleteSecurityGroup", "GroupId", w.ids["service"]) }
	makeBalancer := func(w *awsWorld) {
		w.Do("", elbAction+"CreateLoadBalancer", "Version", "2012-06-01", "LoadBalancerName", "annotated",
			"Subnets.member.1", w.ids["subnet1"], "SecurityGroups.member.1", w.ids["group2"],
			"Tags.member.1.Key", w.client.KubernetesTag(), "Tags.member.1.Value", "owned",
			"Listeners.member.1.Protocol", "TCP", "Listeners.member.1.LoadBalancerPort", "80", "Listeners.member.1.InstancePort", "30080")
	}
	deleteBalancer := func(w *awsWorld) {
		w.Do("", elbAction+"DeleteLoadBalancer", "Version", "2012-06-01", "LoadBalancerName", "annotated")
	}
	described := func(name, protocol, from, to, description string) awsDrift {
		return plantedRule{protocol: protocol, from: from, to: to, source: everyone, description: description}.left(name, nil, nil)
	}
	return []awsDrift{
		described("a Service's node port", "tcp", "30080", "30080", nlbClients),
		described("a Service's health check", "tcp", "30081", "30081", "kubernetes.io/rule/nlb/health=a7a67774ec364454892df58fd6be9775"),
		described("the discovery of the path's MTU", "icmp", "3", "4", "kubernetes.io/rule/nlb/mtu"),
		described("the load balancer controller's targets", "tcp", "8080", "8090", "elbv2.k8s.aws/targetGroupBinding=shared"),
		plantedRule{protocol: "-1", source: "service"}.left("a classic balancer's own group", makeGroup, deleteGroup),
		plantedRule{protocol: "-1", source: "group2"}.left("a group that a Service's annotation names", makeBalancer, deleteBalancer),
	}
}

func othersRules() []awsDrift {
	const prefixList = "pl-0123456789abcdef0"
	ssh := func(source string) plantedRule {
		return plantedRule{protocol: "tcp", from: "22", to: "22", source: source}
	}
	needless := plantedRule{egress: true, protocol: "udp", from: "53", to: "53", source: "192.0.2.0/24"}.
		revoked("egress that is open anyway", "udp-53-to-192.0.2.0/24")
	needless.Destructive = false
	return []awsDrift{
		ssh(everyone).revoked("SSH from everyone", "tcp-22-from-"+everyone),
		ssh("::/0").revoked("SSH from everyone over IPv6", "tcp-22-from-::/0"),
		ssh(prefixList).revoked("SSH from a prefix list", "tcp-22-from-"+prefixList),
		ssh("group1").revoked("SSH from another group", "tcp-22-from-sg-"),
		plantedRule{protocol: "icmp", from: "8", to: "-1", source: everyone}.revoked("ping", "icmp-type-8-from-"+everyone),
		plantedRule{protocol: "tcp", from: "1", to: "65535", source: everyone, description: nlbClients}.
			revoked("every port, under a controller's description", "tcp-1-65535-from-"+everyone),
		plantedRule{egress: true, protocol: "tcp", from: "25", to: "25", source: "::/0"}.revoked("egress over IPv6", "tcp-25-to-::/0"),
		needless,
		{
			Name: "egress is revoked",
			Path: "egress",
			Change: func(w *awsWorld, group string) {
				w.Do("", "ec2:RevokeSecurityGroupEgress",
					"GroupId", group, "IpPermissions.1.IpProtocol", "-1", "IpPermissions.1.IpRanges.1.CidrIp", everyone)
			},
			Remains: func(w *awsWorld, group string) bool {
				return len(w.Do("//ipPermissionsEgress/item", "ec2:DescribeSecurityGroups", "GroupId.1", group)) == 0
			},
		},
	}
}

func ruleDrifts() []awsDrift {
	widen := func(w *awsWorld, id string) {
		const at = "SecurityGroupRule.1.SecurityGroupRule."
		source := []string{at + "ReferencedGroupId", w.ids["group1"]}
		if len(w.Do("//cidrIpv4", "ec2:DescribeSecurityGroupRules", "SecurityGroupRuleId.1", id)) > 0 {
			source = []string{at + "CidrIpv4", everyone}
		}
		w.Do("", "ec2:ModifySecurityGroupRules", append(source, "GroupId", w.ids["group1"], "SecurityGroupRule.1.SecurityGroupRuleId", id,
			at+"IpProtocol", "udp", at+"FromPort", "1", at+"ToPort", "65535")...)
	}
	revoke := func(w *awsWorld, id string) {
		w.Do("", "ec2:RevokeSecurityGroupIngress", "GroupId", w.ids["group1"], "SecurityGroupRuleId.1", id)
	}
	return []awsDrift{{Name: "it is edited", Path: "ports", Change: widen}, {Name: "it is revoked", Path: "ports", Change: revoke}}
}
