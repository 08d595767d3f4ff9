package aws

import (
	"context"
	"strconv"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// These make up every health check. The times are in seconds.
const (
	healthInterval  = 10
	healthTimeout   = 6
	healthThreshold = 2
	healthPort      = "traffic-port"
	healthCodes     = "200-399"
)

const preserveClientIPAttribute = "preserve_client_ip.enabled"

// targetSettings are AWS's defaults, except for the first.
var targetSettings = settings{
	// The default of five minutes would hold up every replacement of a control plane.
	"deregistration_delay.timeout_seconds": "30",

	"deregistration_delay.connection_termination.enabled":          "false",
	"load_balancing.cross_zone.enabled":                            "use_load_balancer_configuration",
	"proxy_protocol_v2.enabled":                                    "false",
	"stickiness.enabled":                                           "false",
	"target_health_state.unhealthy.connection_termination.enabled": "true",
	"target_health_state.unhealthy.draining_interval_seconds":      "0",

	"target_group_health.dns_failover.minimum_healthy_targets.count":                 "1",
	"target_group_health.dns_failover.minimum_healthy_targets.percentage":            "off",
	"target_group_health.unhealthy_state_routing.minimum_healthy_targets.count":      "1",
	"target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage": "off",
}

func readTargetAttributes(ctx context.Context, c *Client, object *targetGroupObject) error {
	in := &elb.DescribeTargetGroupAttributesInput{TargetGroupArn: new(string(object.ID))}
	found, err := c.elb().DescribeTargetGroupAttributes(ctx, in)
	if err != nil {
		return err
	}
	attributes := tagMap(found.Attributes, func(a types.TargetGroupAttribute) (*string, *string) { return a.Key, a.Value })
	object.Spec.PreserveClientIP = attributes[preserveClientIPAttribute] != "false"
	object.Unfinished = append(object.Unfinished, targetSettings.drift(attributes)...)
	return nil
}

func (g TargetGroup) healthProtocol() types.ProtocolEnum {
	if g.HealthPath == "" {
		return types.ProtocolEnumTcp
	}
	return types.ProtocolEnumHttps
}

func (g TargetGroup) healthSettings() settings {
	return settings{
		"HealthCheckProtocol":        string(g.healthProtocol()),
		"HealthCheckPort":            healthPort,
		"HealthCheckIntervalSeconds": strconv.Itoa(healthInterval),
		"HealthCheckTimeoutSeconds":  strconv.Itoa(healthTimeout),
		"HealthyThresholdCount":      strconv.Itoa(healthThreshold),
		"UnhealthyThresholdCount":    strconv.Itoa(healthThreshold),
		"Matcher":                    healthCodes,
	}
}

func readHealthCheck(group types.TargetGroup) settings {
	found := settings{
		"HealthCheckProtocol":        string(group.HealthCheckProtocol),
		"HealthCheckPort":            sdk.ToString(group.HealthCheckPort),
		"HealthCheckIntervalSeconds": numberText(group.HealthCheckIntervalSeconds),
		"HealthCheckTimeoutSeconds":  numberText(group.HealthCheckTimeoutSeconds),
		"HealthyThresholdCount":      numberText(group.HealthyThresholdCount),
		"UnhealthyThresholdCount":    numberText(group.UnhealthyThresholdCount),
	}
	// A server that is ready answers with 200, so a matcher of that alone judges it as the default does.
	codes := sdk.ToString(awsapi.OrZero(group.Matcher).HttpCode)
	if codes != "200" && group.HealthCheckProtocol != types.ProtocolEnumTcp {
		found["Matcher"] = codes
	}
	return found
}

func (g TargetGroup) setHealthCheck(ctx context.Context, c *Client, current targetGroupObject) error {
	if g.HealthPath == current.Spec.HealthPath && len(g.healthSettings().toRestore(current.Unfinished)) == 0 {
		return nil
	}
	in := &elb.ModifyTargetGroupInput{
		TargetGroupArn:             new(string(current.ID)),
		HealthCheckProtocol:        g.healthProtocol(),
		HealthCheckPort:            new(healthPort),
		HealthCheckIntervalSeconds: sdk.Int32(healthInterval),
		HealthCheckTimeoutSeconds:  sdk.Int32(healthTimeout),
		HealthyThresholdCount:      sdk.Int32(healthThreshold),
		UnhealthyThresholdCount:    sdk.Int32(healthThreshold),
	}
	if g.HealthPath != "" {
		in.HealthCheckPath = &g.HealthPath
		in.Matcher = &types.Matcher{HttpCode: new(healthCodes)}
	}
	_, err := c.elb().ModifyTargetGroup(ctx, in)
	return err
}

func (g TargetGroup) setAttributes(ctx context.Context, c *Client, current targetGroupObject) error {
	attributes := targetSettings.toRestore(current.Unfinished)
	if g.PreserveClientIP != current.Spec.PreserveClientIP {
		attributes[preserveClientIPAttribute] = strconv.FormatBool(g.PreserveClientIP)
	}
	if len(attributes) == 0 {
		return nil
	}
	_, err := c.elb().ModifyTargetGroupAttributes(ctx, &elb.ModifyTargetGroupAttributesInput{
		TargetGroupArn: new(string(current.ID)),
		Attributes: tagList(AllTags(attributes), func(key, value *string) types.TargetGroupAttribute {
			return types.TargetGroupAttribute{Key: key, Value: value}
		}),
	})
	return err
}
