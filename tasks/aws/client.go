// Package aws holds the kinds of the aws and eks providers.
package aws

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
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
	// EKS says that AWS runs the control plane. Without it, the kinds that only EKS needs are not listed.
	EKS bool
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
	engine.Manage(scope, EKSCluster{})
	engine.Manage(scope, EKSNodeGroup{})
	engine.Manage(scope, EKSAddon{})
	engine.Manage(scope, EKSAccessEntry{})
	engine.Manage(scope, EKSPodIdentity{})
	engine.Manage(scope, EKSOIDCProvider{})
}

// Each service's client is made for the call. As a field, reflection could reach it, and the linker would keep its every method.

func (c *Client) ec2() *ec2.Client             { return ec2.NewFromConfig(c.Config) }
func (c *Client) scaling() *autoscaling.Client { return autoscaling.NewFromConfig(c.Config) }
func (c *Client) elb() *elb.Client             { return elb.NewFromConfig(c.Config) }
func (c *Client) classicELB() *classic.Client  { return classic.NewFromConfig(c.Config) }
func (c *Client) iam() *iam.Client             { return iam.NewFromConfig(c.Config) }
func (c *Client) route53() *route53.Client     { return route53.NewFromConfig(c.Config) }
func (c *Client) sqs() *sqs.Client             { return sqs.NewFromConfig(c.Config) }
func (c *Client) eks() *eks.Client             { return eks.NewFromConfig(c.Config) }
func (c *Client) logs() *cloudwatchlogs.Client { return cloudwatchlogs.NewFromConfig(c.Config) }
func (c *Client) events() *eventbridge.Client  { return eventbridge.NewFromConfig(c.Config) }

func (c *Client) s3() *s3.Client {
	return s3.NewFromConfig(c.Config, func(o *s3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })
}

// arn returns that of one of the account's resources in the region.
func (c *Client) arn(service, resource string) string {
	return "arn:" + c.Partition() + ":" + service + ":" + c.Region + ":" + c.Account + ":" + resource
}

func idOf[R any](id *string) engine.ID[R] { return engine.ID[R](sdk.ToString(id)) }

func known[R any](id *string) engine.Value[engine.ID[R]] { return engine.Known(idOf[R](id)) }

func knownAll[R any](ids []string) (values []engine.Value[engine.ID[R]]) {
	for _, id := range ids {
		values = append(values, known[R](&id))
	}
	return values
}

// text and texts are how the SDK takes IDs. It takes nil for one that is empty.
func text[T ~string](value engine.Value[T]) *string { return optional(string(value.Get())) }

func texts[T ~string](values []engine.Value[T]) (all []string) {
	for _, value := range values {
		all = append(all, string(value.Get()))
	}
	return all
}

func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// without returns the items of a that b lacks.
func without[T comparable](a, b []T) []T {
	return slices.DeleteFunc(slices.Clone(a), func(item T) bool { return slices.Contains(b, item) })
}
