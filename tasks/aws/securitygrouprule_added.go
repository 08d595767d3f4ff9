package aws

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	classictypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

const (
	// addedBy is the work of a rule that lacks planner's tags. A task that declares the rule gives it them, and otherwise it is pruned.
	addedBy = "addedBy"
	// maxFilterValues is how many values one of EC2's filters takes.
	maxFilterValues = 200
)

// addedRules returns the rules that others have added to planner's security groups, except for those of the cluster's controllers.
// Each has the name of the task that would declare it.
func (c *Client) addedRules(ctx context.Context) ([]ruleObject, error) {
	groups, err := c.ownGroupTags(ctx)
	if err != nil {
		return nil, err
	}
	rules, err := c.rulesOfGroups(ctx, groups)
	if err != nil {
		return nil, err
	}
	// The controllers find the group to write to by this tag, and only ever let traffic in.
	controllersMayAdd := func(rule types.SecurityGroupRule) bool {
		return groups[*rule.GroupId][c.KubernetesTag()] != "" && !sdk.ToBool(rule.IsEgress)
	}
	rules = slices.DeleteFunc(rules, func(rule types.SecurityGroupRule) bool {
		return c.isOwnRule(rule) || isDefaultEgress(rule) || (controllersMayAdd(rule) && isDescribedByController(rule))
	})
	var sources []string
	for _, rule := range rules {
		if source := sourceGroupOf(rule); source != "" && groups[source] == nil && controllersMayAdd(rule) {
			sources = append(sources, source)
		}
	}
	ofBalancers, err := c.serviceBalancerGroups(ctx, sources)
	if err != nil {
		return nil, err
	}
	var added []ruleObject
	for _, rule := range rules {
		if !controllersMayAdd(rule) || !slices.Contains(ofBalancers, sourceGroupOf(rule)) {
			added = append(added, readAddedRule(rule, groups))
		}
	}
	return added, nil
}

// ownGroupTags returns the tags of planner's security groups, by ID.
func (c *Client) ownGroupTags(ctx context.Context) (map[string]AllTags, error) {
	groups, err := c.securityGroups(ctx, c.ownedFilter())
	if err != nil {
		return nil, err
	}
	tagsByID := map[string]AllTags{}
	for _, group := range groups {
		tags := ec2Tags(group.Tags)
		owned, err := c.owns(SecurityGroup{}.Kind(), *group.GroupId, tags)
		if err != nil {
			return nil, err
		}
		if owned {
			tagsByID[*group.GroupId] = tags
		}
	}
	return tagsByID, nil
}

func (c *Client) rulesOfGroups(ctx context.Context, groups map[string]AllTags) (all []types.SecurityGroupRule, _ error) {
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(groups)), maxFilterValues) {
		rules, err := c.rules(ctx, awsapi.Filter("group-id", ids...))
		if err != nil {
			return nil, err
		}
		all = append(all, rules...)
	}
	return all, nil
}

func (c *Client) isOwnRule(rule types.SecurityGroupRule) bool {
	tags := ec2Tags(rule.Tags)
	return tags[awsapi.ClusterTag] == c.Cluster && tags[awsapi.NameTag] != ""
}

func sourceGroupOf(rule types.SecurityGroupRule) string {
	return sdk.ToString(awsapi.OrZero(rule.ReferencedGroupInfo).GroupId)
}

// isDefaultEgress reports whether a rule is one that EC2 gives a new group. It gives the one for IPv6 in a VPC that has such a range.
func isDefaultEgress(rule types.SecurityGroupRule) bool {
	toAnywhere := sdk.ToString(rule.CidrIpv4) == anywhere || sdk.ToString(rule.CidrIpv6) == "::/0"
	return sdk.ToBool(rule.IsEgress) && sdk.ToString(rule.IpProtocol) == anyProtocol && toAnywhere
}

var nodePortDescription = regexp.MustCompile(`^kubernetes\.io/rule/nlb/(client|health)=[\w-]+$`)

// isDescribedByController reports whether a rule has both the description and the shape of one that is written for a Service.
func isDescribedByController(rule types.SecurityGroupRule) bool {
	description, protocol := sdk.ToString(rule.Description), sdk.ToString(rule.IpProtocol)
	from, to := sdk.ToInt32(rule.FromPort), sdk.ToInt32(rule.ToPort)
	hasPorts := protocol == "tcp" || protocol == "udp"
	switch description {
	case "elbv2.k8s.aws/targetGroupBinding=shared":
		return hasPorts
	case "kubernetes.io/rule/nlb/mtu":
		return protocol == "icmp" && from == 3 && to == 4 // This is the message "fragmentation needed".
	}
	return nodePortDescription.MatchString(description) && hasPorts && from == to
}

// serviceBalancerGroups returns those of some security groups that belong to the balancers of the cluster's Services.
func (c *Client) serviceBalancerGroups(ctx context.Context, ids []string) (found []string, _ error) {
	for some := range slices.Chunk(ids, maxFilterValues) {
		groups, err := c.securityGroups(ctx, awsapi.Filter("group-id", some...))
		if err != nil {
			return nil, err
		}
		for _, group := range groups {
			if c.isRemnantGroup(group) {
				found = append(found, *group.GroupId)
			}
		}
	}
	others := awsapi.Without(ids, found)
	if len(others) == 0 {
		return found, nil
	}
	annotated, err := c.classicBalancerGroups(ctx, others)
	return append(found, annotated...), err
}

// classicBalancerGroups returns the security groups of the Services' classic balancers that have one of some groups.
// A Service's annotation can give its balancer a group of the user's, which the cloud controller then lets in with no description.
func (c *Client) classicBalancerGroups(ctx context.Context, ids []string) (found []string, _ error) {
	in := &classic.DescribeLoadBalancersInput{}
	balancers, err := awsapi.Pages(ctx, c.classicELB().DescribeLoadBalancers, in, &in.Marker,
		func(page *classic.DescribeLoadBalancersOutput) ([]classictypes.LoadBalancerDescription, *string) {
			return page.LoadBalancerDescriptions, page.NextMarker
		})
	if err != nil {
		return nil, err
	}
	groupsByName := map[string][]string{}
	for _, balancer := range balancers {
		if slices.ContainsFunc(balancer.SecurityGroups, func(id string) bool { return slices.Contains(ids, id) }) {
			groupsByName[*balancer.LoadBalancerName] = balancer.SecurityGroups
		}
	}
	for names := range slices.Chunk(slices.Sorted(maps.Keys(groupsByName)), maxELBTagReads) {
		described, err := c.classicELB().DescribeTags(ctx, &classic.DescribeTagsInput{LoadBalancerNames: names})
		if awsapi.IsMissing(err) { // one has gone since it was listed
			return nil, engine.Transient(err)
		}
		if err != nil {
			return nil, err
		}
		for _, balancer := range described.TagDescriptions {
			if c.byController(tagMap(balancer.Tags, func(tag classictypes.Tag) (*string, *string) { return tag.Key, tag.Value })) {
				found = append(found, groupsByName[*balancer.LoadBalancerName]...)
			}
		}
	}
	return found, nil
}

func readAddedRule(found types.SecurityGroupRule, groups map[string]AllTags) ruleObject {
	object, _ := readRule(found)
	source := sourceGroupOf(found)
	object.Name = object.Spec.TaskName(groups[*found.GroupId][awsapi.NameTag], cmp.Or(groups[source][awsapi.NameTag], source))
	object.Unfinished = []engine.Work{engine.NeedsUpdate(addedBy, "someone else")}
	return object
}

// isAdopted reports whether a task has taken over an added rule since it was listed.
func (c *Client) isAdopted(ctx context.Context, object ruleObject) (bool, error) {
	rules, err := c.rules(ctx, awsapi.Filter("group-id", string(object.Spec.Group.Get())))
	return slices.ContainsFunc(rules, func(rule types.SecurityGroupRule) bool {
		return *rule.SecurityGroupRuleId == string(object.ID) && c.isOwnRule(rule)
	}), err
}
