package aws

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	classictypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// byController reports whether the cloud controller, or the AWS Load Balancer Controller, made something for this cluster.
func (c *Client) byController(tags AllTags) bool {
	return tags[awsapi.NameTag] == "" && (tags[c.KubernetesTag()] == "owned" || tags["elbv2.k8s.aws/cluster"] == c.Cluster)
}

func classicBalancers(ctx context.Context, c *Client, vpc string) (found []remnantObject, _ error) {
	in := &classic.DescribeLoadBalancersInput{}
	balancers, err := awsapi.Pages(ctx, c.classicELB().DescribeLoadBalancers, in, &in.Marker,
		func(page *classic.DescribeLoadBalancersOutput) ([]classictypes.LoadBalancerDescription, *string) {
			return page.LoadBalancerDescriptions, page.NextMarker
		})
	var names []string
	for _, balancer := range balancers {
		if sdk.ToString(balancer.VPCId) == vpc {
			names = append(names, *balancer.LoadBalancerName)
		}
	}
	for some := range slices.Chunk(names, 20) {
		described, err := c.classicELB().DescribeTags(ctx, &classic.DescribeTagsInput{LoadBalancerNames: some})
		if err != nil {
			return nil, err
		}
		for _, d := range described.TagDescriptions {
			if c.byController(tagMap(d.Tags, func(tag classictypes.Tag) (*string, *string) { return tag.Key, tag.Value })) {
				found = append(found, remnant("load-balancer", *d.LoadBalancerName, func(ctx context.Context) error {
					_, err := c.classicELB().DeleteLoadBalancer(ctx, &classic.DeleteLoadBalancerInput{LoadBalancerName: d.LoadBalancerName})
					return err
				}))
			}
		}
	}
	return found, err
}

func controllerBalancers(ctx context.Context, c *Client, vpc string) (found []remnantObject, _ error) {
	_, tags, err := c.balancers(ctx, func(b types.LoadBalancer) bool { return sdk.ToString(b.VpcId) == vpc })
	for arn := range tags {
		if c.byController(tags[arn]) {
			found = append(found, remnant("load-balancer", arn, func(ctx context.Context) error {
				return LoadBalancer{}.Delete(ctx, c, balancerObject{ID: awsapi.IDOf[LoadBalancer](&arn)})
			}))
		}
	}
	return found, err
}

func controllerTargetGroups(ctx context.Context, c *Client, vpc string) (found []remnantObject, _ error) {
	_, tags, err := c.targetGroups(ctx, func(group types.TargetGroup) bool { return sdk.ToString(group.VpcId) == vpc })
	for arn := range tags {
		if c.byController(tags[arn]) {
			found = append(found, remnant("target-group", arn, func(ctx context.Context) error {
				return TargetGroup{}.Delete(ctx, c, targetGroupObject{ID: awsapi.IDOf[TargetGroup](&arn)})
			}))
		}
	}
	return found, err
}

// controllerSecurityGroups goes by the name too, since a user's own group may have the tag so that the controller will use it.
func controllerSecurityGroups(ctx context.Context, c *Client, vpc string) (found []remnantObject, _ error) {
	groups, err := c.securityGroups(ctx, awsapi.Filter("vpc-id", vpc))
	isRemnant := func(g ec2types.SecurityGroup) bool {
		// EKS leaves its own behind if anything still uses it.
		return (strings.HasPrefix(*g.GroupName, "k8s-") || strings.HasPrefix(*g.GroupName, "eks-cluster-sg-")) && c.byController(ec2Tags(g.Tags))
	}
	var holders []string
	for _, group := range groups {
		if tags := ec2Tags(group.Tags); isRemnant(group) || tags[c.KubernetesTag()] != "" || tags[awsapi.ClusterTag] == c.Cluster {
			holders = append(holders, *group.GroupId)
		}
	}
	for _, group := range groups {
		if isRemnant(group) {
			found = append(found, remnant("security-group", *group.GroupId, func(ctx context.Context) error { return c.removeGroup(ctx, *group.GroupId, holders) }))
		}
	}
	return found, err
}

// removeGroup first revokes the rules by which a controller let the group into the cluster's others.
func (c *Client) removeGroup(ctx context.Context, id string, holders []string) error {
	rules, err := c.rules(ctx, awsapi.Filter("group-id", holders...))
	if err != nil {
		return err
	}
	for _, found := range rules {
		if rule, _ := readRule(found); string(rule.Spec.SourceGroup.Get()) == id && !sdk.ToBool(found.IsEgress) {
			if err := rule.Spec.Delete(ctx, c, rule); err != nil {
				return err
			}
		}
	}
	return SecurityGroup{}.Delete(ctx, c, securityGroupObject{ID: awsapi.IDOf[SecurityGroup](&id)})
}

// releaseInterfaces deletes those that the VPC CNI left when a node went, which would hold a subnet or a security group for ever.
func (c *Client) releaseInterfaces(ctx context.Context, holding ec2types.Filter) error {
	if !c.OnEKS() {
		return nil
	}
	in := &ec2.DescribeNetworkInterfacesInput{Filters: []ec2types.Filter{holding, awsapi.Filter("status", "available"), awsapi.Filter("tag:cluster.k8s.amazonaws.com/name", c.Cluster)}}
	left, err := awsapi.Pages(ctx, c.ec2().DescribeNetworkInterfaces, in, &in.NextToken, func(page *ec2.DescribeNetworkInterfacesOutput) ([]ec2types.NetworkInterface, *string) {
		return page.NetworkInterfaces, page.NextToken
	})
	for _, card := range left {
		if _, err := c.ec2().DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: card.NetworkInterfaceId}); awsapi.UnlessMissing(err) != nil {
			return err
		}
	}
	return err
}
