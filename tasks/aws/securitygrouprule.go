package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A SecurityGroupRule lets something in, from either a range or a group.
// A rule that someone else adds to one of planner's groups is listed too, and so is pruned.
type SecurityGroupRule struct {
	Group engine.Value[engine.ID[SecurityGroup]] `plan:"group,replace"`
	Ports Ports                                  `plan:"ports,replace"`
	// Source is a CIDR or a prefix list.
	Source      string                                 `plan:"source,replace"`
	SourceGroup engine.Value[engine.ID[SecurityGroup]] `plan:"sourceGroup,replace"`
	// Egress lets it out instead, to the source. EFA needs that, since its traffic has no IP address.
	Egress bool `plan:"egress,replace,omitempty"`
}

// Ports are a range of one protocol's ports. The zero value is all traffic, and ICMP has no range.
type Ports struct {
	Protocol string
	From, To int32
}

// MarshalText gives the form in which a plan shows them.
func (p Ports) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p Ports) String() string {
	switch {
	case p.To <= 0:
		return cmp.Or(p.Protocol, "all")
	case p.From == p.To:
		return fmt.Sprintf("%s-%d", p.Protocol, p.From)
	}
	return fmt.Sprintf("%s-%d-%d", p.Protocol, p.From, p.To)
}

// These are EC2's values for "any", where Ports has a zero.
const (
	anyProtocol = "-1"
	anyPort     = -1
)

const duplicateRule = "InvalidPermission.Duplicate"

type ruleObject = engine.Object[SecurityGroupRule, struct{}]

// Kind implements engine.Kind.
func (SecurityGroupRule) Kind() string { return "aws.SecurityGroupRule" }

// TaskName returns the name of the rule's task. It takes the name of the rule's group, and that of its SourceGroup if it has one.
// A group that is not planner's goes by its ID.
func (r SecurityGroupRule) TaskName(group, sourceGroup string) string {
	direction := "from"
	if r.Egress {
		direction = "to"
	}
	return fmt.Sprintf("%s-%s-%s-%s", group, r.Ports, direction, cmp.Or(r.Source, sourceGroup))
}

func (c *Client) rules(ctx context.Context, filters ...types.Filter) ([]types.SecurityGroupRule, error) {
	in := &ec2.DescribeSecurityGroupRulesInput{Filters: filters, MaxResults: sdk.Int32(1000)}
	return awsapi.Pages(ctx, c.ec2().DescribeSecurityGroupRules, in, &in.NextToken,
		func(page *ec2.DescribeSecurityGroupRulesOutput) ([]types.SecurityGroupRule, *string) {
			return page.SecurityGroupRules, page.NextToken
		})
}

// List implements engine.Kind.
func (SecurityGroupRule) List(ctx context.Context, c *Client) ([]ruleObject, error) {
	var own, added []ruleObject
	err := together(
		func() (err error) {
			own, err = ownRules(ctx, c)
			return err
		},
		func() (err error) {
			added, err = c.addedRules(ctx)
			return err
		},
	)
	return append(own, added...), err
}

func ownRules(ctx context.Context, c *Client) ([]ruleObject, error) {
	rules, err := c.rules(ctx, c.ownedFilter())
	return Collect(c, rules, err, readRule)
}

func readRule(found types.SecurityGroupRule) (ruleObject, AllTags) {
	rule := SecurityGroupRule{
		Group:       awsapi.Known[SecurityGroup](found.GroupId),
		Source:      sdk.ToString(cmp.Or(found.CidrIpv4, found.CidrIpv6, found.PrefixListId)),
		SourceGroup: awsapi.Known[SecurityGroup](awsapi.OrZero(found.ReferencedGroupInfo).GroupId),
		Egress:      sdk.ToBool(found.IsEgress),
		Ports:       readPorts(found),
	}
	return ruleObject{ID: awsapi.IDOf[SecurityGroupRule](found.SecurityGroupRuleId), Spec: rule}, ec2Tags(found.Tags)
}

func readPorts(found types.SecurityGroupRule) Ports {
	protocol, from, to := sdk.ToString(found.IpProtocol), sdk.ToInt32(found.FromPort), sdk.ToInt32(found.ToPort)
	switch {
	case protocol == anyProtocol:
		return Ports{}
	case !strings.HasPrefix(protocol, "icmp") || from == anyPort:
		return Ports{Protocol: protocol, From: max(0, from), To: max(0, to)}
	case to == anyPort:
		// No task asks for one type of message, so this need only differ from the others, and say how.
		return Ports{Protocol: fmt.Sprintf("%s-type-%d", protocol, from)}
	}
	return Ports{Protocol: fmt.Sprintf("%s-type-%d-code-%d", protocol, from, to)}
}

func (r SecurityGroupRule) permission() types.IpPermission {
	p := types.IpPermission{IpProtocol: new(cmp.Or(r.Ports.Protocol, anyProtocol))}
	if r.Ports.Protocol != "" {
		p.FromPort = new(cmp.Or(r.Ports.From, anyPort))
		p.ToPort = new(cmp.Or(r.Ports.To, anyPort))
	}
	switch {
	case r.Source == "":
		p.UserIdGroupPairs = []types.UserIdGroupPair{{GroupId: awsapi.Text(r.SourceGroup)}}
	case strings.HasPrefix(r.Source, "pl-"):
		p.PrefixListIds = []types.PrefixListId{{PrefixListId: &r.Source}}
	case strings.Contains(r.Source, ":"):
		p.Ipv6Ranges = []types.Ipv6Range{{CidrIpv6: &r.Source}}
	default:
		p.IpRanges = []types.IpRange{{CidrIp: &r.Source}}
	}
	return p
}

// Create takes over an equal rule that the group has already. A killed run made it, or someone added it by hand.
func (r SecurityGroupRule) Create(ctx context.Context, c *Client, request engine.Request) (ruleObject, error) {
	tags := c.TagsFor(request.Name, nil)
	made, err := r.authorize(ctx, c, tags.on(types.ResourceTypeSecurityGroupRule))
	var id string
	switch {
	case awsapi.Code(err) == duplicateRule:
		id, err = r.adopt(ctx, c, tags)
	case len(made) > 0:
		id = *made[0].SecurityGroupRuleId
	}
	return CreatedByName(ctx, c, ListFunc[SecurityGroupRule, struct{}](ownRules), request.Name, id, err)
}

func (r SecurityGroupRule) authorize(ctx context.Context, c *Client, tags []types.TagSpecification) ([]types.SecurityGroupRule, error) {
	group := awsapi.Text(r.Group)
	permissions := []types.IpPermission{r.permission()}
	if r.Egress {
		in := &ec2.AuthorizeSecurityGroupEgressInput{GroupId: group, IpPermissions: permissions, TagSpecifications: tags}
		made, err := c.ec2().AuthorizeSecurityGroupEgress(ctx, in)
		return awsapi.OrZero(made).SecurityGroupRules, err
	}
	in := &ec2.AuthorizeSecurityGroupIngressInput{GroupId: group, IpPermissions: permissions, TagSpecifications: tags}
	made, err := c.ec2().AuthorizeSecurityGroupIngress(ctx, in)
	return awsapi.OrZero(made).SecurityGroupRules, err
}

// adopt tags the equal rule in the group, and returns its ID.
func (r SecurityGroupRule) adopt(ctx context.Context, c *Client, tags AllTags) (string, error) {
	rules, err := c.rules(ctx, awsapi.Filter("group-id", string(r.Group.Get())))
	if err != nil {
		return "", err
	}
	for _, found := range rules {
		if other, _ := readRule(found); r.allowsSameAs(other.Spec) {
			return string(other.ID), c.tagEC2(ctx, string(other.ID), tags)
		}
	}
	return "", engine.Transient(errors.New("the rule exists, and is not listed yet"))
}

func (r SecurityGroupRule) allowsSameAs(other SecurityGroupRule) bool {
	return r.Egress == other.Egress && r.Ports == other.Ports && r.Source == other.Source && r.SourceGroup.Get() == other.SourceGroup.Get()
}

// Update takes over a rule that someone added before the spec had it.
func (r SecurityGroupRule) Update(ctx context.Context, c *Client, current ruleObject) (ruleObject, error) {
	current.Unfinished = nil
	return current, c.tagEC2(ctx, string(current.ID), c.TagsFor(current.Name, nil))
}

// Review implements engine.Reviewer.
func (r SecurityGroupRule) Review(p engine.Proposal[SecurityGroupRule, struct{}]) (verdict engine.Verdict) {
	if p.Action != engine.Delete || p.Destroy || !p.Current.HasUnfinished(addedBy) {
		return verdict
	}
	destination, err := netip.ParsePrefix(r.Source)
	if r.Egress && err == nil && destination.Addr().Is4() { // The group lets that out anyway.
		return verdict
	}
	verdict.Losses = []engine.Loss{loss.AddedRule(p.Name)}
	if !r.Egress {
		verdict.Notes = []string{"someone else added it; to keep it, declare it in the provider's ingress"}
	}
	return verdict
}

// Delete implements engine.Kind.
func (r SecurityGroupRule) Delete(ctx context.Context, c *Client, object ruleObject) error {
	if object.HasUnfinished(addedBy) {
		adopted, err := c.isAdopted(ctx, object)
		if err != nil || adopted {
			return err
		}
	}
	group := awsapi.Text(r.Group)
	ids := []string{string(object.ID)}
	if r.Egress {
		_, err := c.ec2().RevokeSecurityGroupEgress(ctx, &ec2.RevokeSecurityGroupEgressInput{GroupId: group, SecurityGroupRuleIds: ids})
		return awsapi.UnlessMissing(err)
	}
	_, err := c.ec2().RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: group, SecurityGroupRuleIds: ids})
	return awsapi.UnlessMissing(err)
}
