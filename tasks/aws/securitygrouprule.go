package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A SecurityGroupRule lets something in, from either a range or a group.
type SecurityGroupRule struct {
	Group engine.Value[engine.ID[SecurityGroup]] `plan:"group,replace"`
	Ports Ports                                  `plan:"ports,replace"`
	// Source is a CIDR or a prefix list.
	Source      string                                 `plan:"source,replace"`
	SourceGroup engine.Value[engine.ID[SecurityGroup]] `plan:"sourceGroup,replace"`
	// Egress lets it out instead, to the source. EFA needs that, since its traffic has no IP address.
	Egress bool `plan:"egress,replace,omitempty"`
}

// Ports are a range of one protocol's. The zero value is all traffic, and ICMP has no range.
type Ports struct {
	Protocol string
	From, To int32
}

// MarshalText shows them in a plan.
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

type ruleObject = engine.Object[SecurityGroupRule, struct{}]

// Kind implements engine.Kind.
func (SecurityGroupRule) Kind() string { return "aws.SecurityGroupRule" }

func (c *Client) rules(ctx context.Context, filters ...types.Filter) ([]types.SecurityGroupRule, error) {
	in := &ec2.DescribeSecurityGroupRulesInput{Filters: filters, MaxResults: sdk.Int32(1000)}
	return awsapi.Pages(ctx, c.ec2().DescribeSecurityGroupRules, in, &in.NextToken,
		func(page *ec2.DescribeSecurityGroupRulesOutput) ([]types.SecurityGroupRule, *string) {
			return page.SecurityGroupRules, page.NextToken
		})
}

func readRule(found types.SecurityGroupRule) (ruleObject, AllTags) {
	rule := SecurityGroupRule{Group: awsapi.Known[SecurityGroup](found.GroupId), Source: sdk.ToString(cmp.Or(found.CidrIpv4, found.CidrIpv6, found.PrefixListId)), Egress: sdk.ToBool(found.IsEgress)}
	if protocol := sdk.ToString(found.IpProtocol); protocol != "-1" {
		rule.Ports = Ports{protocol, max(0, sdk.ToInt32(found.FromPort)), max(0, sdk.ToInt32(found.ToPort))}
	}
	if found.ReferencedGroupInfo != nil {
		rule.SourceGroup = awsapi.Known[SecurityGroup](found.ReferencedGroupInfo.GroupId)
	}
	return ruleObject{ID: awsapi.IDOf[SecurityGroupRule](found.SecurityGroupRuleId), Spec: rule}, ec2Tags(found.Tags)
}

// List implements engine.Kind.
func (SecurityGroupRule) List(ctx context.Context, c *Client) ([]ruleObject, error) {
	rules, err := c.rules(ctx, c.ownedFilter()...)
	return Collect(c, rules, err, readRule)
}

func (r SecurityGroupRule) permission() types.IpPermission {
	p := types.IpPermission{IpProtocol: new(cmp.Or(r.Ports.Protocol, "-1"))}
	if r.Ports.Protocol != "" {
		p.FromPort, p.ToPort = new(cmp.Or(r.Ports.From, -1)), new(cmp.Or(r.Ports.To, -1))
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

// Create implements engine.Kind.
func (r SecurityGroupRule) Create(ctx context.Context, c *Client, request engine.Request) (ruleObject, error) {
	tags := c.TagsFor(request.Name, nil)
	made, err := r.authorize(ctx, c, tags.on(types.ResourceTypeSecurityGroupRule))
	var id string
	if awsapi.Code(err) == "InvalidPermission.Duplicate" {
		id, err = r.adopt(ctx, c, tags)
	} else if err == nil && len(made) > 0 {
		id = *made[0].SecurityGroupRuleId
	}
	return CreatedByName(ctx, c, r, request.Name, id, err)
}

func (r SecurityGroupRule) authorize(ctx context.Context, c *Client, tags []types.TagSpecification) ([]types.SecurityGroupRule, error) {
	permissions := []types.IpPermission{r.permission()}
	if r.Egress {
		made, err := c.ec2().AuthorizeSecurityGroupEgress(ctx, &ec2.AuthorizeSecurityGroupEgressInput{GroupId: awsapi.Text(r.Group), IpPermissions: permissions, TagSpecifications: tags})
		return awsapi.OrZero(made).SecurityGroupRules, err
	}
	made, err := c.ec2().AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: awsapi.Text(r.Group), IpPermissions: permissions, TagSpecifications: tags})
	return awsapi.OrZero(made).SecurityGroupRules, err
}

// adopt finds the rule in its group, which is the cluster's own. A killed run made it, or someone who could not wait for the spec.
func (r SecurityGroupRule) adopt(ctx context.Context, c *Client, tags AllTags) (string, error) {
	rules, err := c.rules(ctx, awsapi.Filter("group-id", *awsapi.Text(r.Group)))
	i := slices.IndexFunc(rules, func(found types.SecurityGroupRule) bool {
		other, _ := readRule(found)
		return other.Spec.Egress == r.Egress && other.Spec.Ports == r.Ports && other.Spec.Source == r.Source && other.Spec.SourceGroup.Get() == r.SourceGroup.Get()
	})
	if i < 0 {
		return "", cmp.Or(err, engine.Transient(errors.New("the rule exists, and is not listed yet")))
	}
	return *rules[i].SecurityGroupRuleId, c.tagEC2(ctx, *rules[i].SecurityGroupRuleId, tags)
}

// Delete implements engine.Kind.
func (r SecurityGroupRule) Delete(ctx context.Context, c *Client, object ruleObject) error {
	if r.Egress {
		_, err := c.ec2().RevokeSecurityGroupEgress(ctx, &ec2.RevokeSecurityGroupEgressInput{GroupId: awsapi.Text(r.Group), SecurityGroupRuleIds: []string{string(object.ID)}})
		return awsapi.UnlessMissing(err)
	}
	_, err := c.ec2().RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: awsapi.Text(r.Group), SecurityGroupRuleIds: []string{string(object.ID)}})
	return awsapi.UnlessMissing(err)
}
