// Package aws holds the kinds of the aws provider, and the Client that those of package eks use too.
package aws

import (
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/store"
)

// A Client is what the aws kinds act through.
type Client struct {
	awsapi.Names
	Config  sdk.Config
	Account string
	// Store is nil when a cluster is destroyed without it. StoreID is empty before its first apply.
	Store   *store.Store
	StoreID string
	// EKS is set, to eks.Service{}, if AWS runs the control plane. Without it, the kinds that only EKS needs are not listed.
	EKS ManagedControlPlane
	// Lag is how long a list may take to show a write. Zero is half a minute.
	Lag time.Duration

	// Login, if set, is the way to the API server, in place of planner's own.
	Login *rest.Config
	// CloudOnly leaves the API server alone: nothing is drained or waited for.
	CloudOnly bool
	// Destroying lists what the cluster's own controllers have made, and DeleteVolumes their volumes too.
	Destroying, DeleteVolumes bool
	Run                       *rollout.Run
}

// Manage has every kind of this package listed, and so pruned.
func Manage(scope *engine.Scope[*Client]) {
	engine.Manage(scope, VPC{})
	engine.Manage(scope, Subnet{})
	engine.Manage(scope, InternetGateway{})
	engine.Manage(scope, ElasticIP{})
	engine.Manage(scope, NATGateway{})
	engine.Manage(scope, RouteTable{})
	engine.Manage(scope, SecurityGroup{})
	engine.Manage(scope, SecurityGroupRule{})
	engine.Manage(scope, TargetGroup{})
	engine.Manage(scope, LoadBalancer{})
	engine.Manage(scope, DNSRecord{})
	engine.Manage(scope, Role{})
	engine.Manage(scope, InstanceProfile{})
	engine.Manage(scope, OIDCProvider{})
	engine.Manage(scope, KeyPair{})
	engine.Manage(scope, Images{})
	engine.Manage(scope, EtcdVolume{})
	engine.Manage(scope, LaunchTemplate{})
	engine.Manage(scope, AutoScalingGroup{})
	engine.Manage(scope, Admission{})
	engine.Manage(scope, Queue{})
	engine.Manage(scope, EventRule{})
	engine.Manage(scope, Remnant{})
	engine.Manage(scope, LogGroup{})
	engine.Manage(scope, PlacementGroup{})

	// A machine needs its route to the internet to shut down cleanly, and the controllers on it would make a remnant again.
	engine.DestroyBefore(scope, AutoScalingGroup{}, EtcdVolume{}, InternetGateway{}, RouteTable{}, Remnant{})
	engine.DestroyBefore(scope, Remnant{}, SecurityGroup{}, Subnet{}, InternetGateway{}, InstanceProfile{})
	// EC2 does not detach a gateway while its VPC has a public address.
	engine.DestroyBefore(scope, NATGateway{}, InternetGateway{})
	engine.DestroyBefore(scope, LoadBalancer{}, InternetGateway{})
	// A record that outlived its balancer could come to point at someone else's.
	engine.DestroyBefore(scope, DNSRecord{}, LoadBalancer{})
}

// Each service's client is made for the call. As a field, reflection could reach it, and the linker would keep its every method.

func (c *Client) ec2() *ec2.Client             { return ec2.NewFromConfig(c.Config) }
func (c *Client) scaling() *autoscaling.Client { return autoscaling.NewFromConfig(c.Config) }
func (c *Client) elb() *elb.Client             { return elb.NewFromConfig(c.Config) }
func (c *Client) classicELB() *classic.Client  { return classic.NewFromConfig(c.Config) }
func (c *Client) iam() *iam.Client             { return iam.NewFromConfig(c.Config) }
func (c *Client) route53() *route53.Client     { return route53.NewFromConfig(c.Config) }
func (c *Client) sqs() *sqs.Client             { return sqs.NewFromConfig(c.Config) }
func (c *Client) logs() *cloudwatchlogs.Client { return cloudwatchlogs.NewFromConfig(c.Config) }
func (c *Client) events() *eventbridge.Client  { return eventbridge.NewFromConfig(c.Config) }

func (c *Client) s3() *s3.Client {
	return s3.NewFromConfig(c.Config, func(o *s3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })
}

// arn returns that of one of the account's resources in the region.
func (c *Client) arn(service, resource string) string {
	return "arn:" + c.Partition() + ":" + service + ":" + c.Region + ":" + c.Account + ":" + resource
}
