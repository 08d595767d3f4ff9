package aws

import (
	"context"
	"strconv"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

const (
	crossZoneAttribute = "load_balancing.cross_zone.enabled"
	addressTypeSetting = "IpAddressType"
	privateLinkSetting = "EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic"
)

// These are all AWS's defaults.
var (
	balancerSettings   = settings{addressTypeSetting: string(types.IpAddressTypeIpv4), privateLinkSetting: "on"}
	balancerAttributes = settings{"dns_record.client_routing_policy": "any_availability_zone", "zonal_shift.config.enabled": "false"}
)

// readBalancerAttributes sets the object's CrossZone, and returns the drift of its other attributes.
func readBalancerAttributes(ctx context.Context, c *Client, object *balancerObject) ([]engine.Work, error) {
	in := &elb.DescribeLoadBalancerAttributesInput{LoadBalancerArn: new(string(object.ID))}
	found, err := c.elb().DescribeLoadBalancerAttributes(ctx, in)
	if err != nil {
		return nil, err
	}
	attributes := tagMap(found.Attributes, func(a types.LoadBalancerAttribute) (*string, *string) { return a.Key, a.Value })
	object.Spec.CrossZone = attributes[crossZoneAttribute] == "true"
	return balancerAttributes.drift(attributes), nil
}

func (b LoadBalancer) setAttributes(ctx context.Context, c *Client, current balancerObject) error {
	attributes := balancerAttributes.toRestore(current.Unfinished)
	if b.CrossZone != current.Spec.CrossZone {
		attributes[crossZoneAttribute] = strconv.FormatBool(b.CrossZone)
	}
	if len(attributes) == 0 {
		return nil
	}
	_, err := c.elb().ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{
		LoadBalancerArn: new(string(current.ID)),
		Attributes: tagList(AllTags(attributes), func(key, value *string) types.LoadBalancerAttribute {
			return types.LoadBalancerAttribute{Key: key, Value: value}
		}),
	})
	return err
}

func (b LoadBalancer) setSecurityGroups(ctx context.Context, c *Client, current balancerObject) error {
	groups := awsapi.Texts(b.SecurityGroups)
	enforce := balancerSettings.toRestore(current.Unfinished)[privateLinkSetting]
	if enforce == "" && awsapi.SameSet(groups, awsapi.Texts(current.Spec.SecurityGroups)) {
		return nil
	}
	in := &elb.SetSecurityGroupsInput{LoadBalancerArn: new(string(current.ID)), SecurityGroups: groups}
	in.EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic = types.EnforceSecurityGroupInboundRulesOnPrivateLinkTrafficEnum(enforce)
	_, err := c.elb().SetSecurityGroups(ctx, in)
	return err
}

func restoreAddressType(ctx context.Context, c *Client, current balancerObject) error {
	if balancerSettings.toRestore(current.Unfinished)[addressTypeSetting] == "" {
		return nil
	}
	in := &elb.SetIpAddressTypeInput{LoadBalancerArn: new(string(current.ID)), IpAddressType: types.IpAddressTypeIpv4}
	_, err := c.elb().SetIpAddressType(ctx, in)
	return err
}
