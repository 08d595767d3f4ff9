// Package aws holds the kinds of the aws provider, and the Client that those of package eks use too.
//
// Each kind has a file. To add one, copy the neighbour whose create is of the same sort (see create.go), and enter it in Manage.
package aws

import (
	"context"
	"fmt"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	logs "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/store"
)

// A Client is what the aws and eks kinds act through.
type Client struct {
	awsapi.Names
	Config  sdk.Config
	Account string
	// Environment says how the API server may be connected to.
	Environment environment.Variables
	// Store is nil when a cluster is destroyed without it. StoreID is empty before the cluster's first apply.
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
	// Destroying has the lists show what the cluster's own controllers have made, and DeleteVolumes their volumes too.
	Destroying, DeleteVolumes bool
	Run                       *rollout.Run
	// NamedVPC is the one that the spec gives by its ID. A destroy looks there for what the cluster's controllers have made.
	NamedVPC string

	// Adopting lets the run read a cluster that another tool has made. Adopted says that planner has taken it over.
	Adopting, Adopted bool
	// Assumed are the tags that an adoption is about to write, by ARN. Lists show the objects as if they had them.
	Assumed map[string]AllTags
}

// Connect returns the client of whichever account the SDK's credentials are for. It has no Store yet.
func Connect(ctx context.Context, env environment.Variables, names awsapi.Names) (*Client, error) {
	config, err := awsapi.Load(ctx, env, names.Region)
	if err != nil {
		return nil, err
	}
	caller, err := sts.NewFromConfig(config).GetCallerIdentity(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("%w; planner takes the AWS SDK's usual credentials, and `planner plan --offline` needs none", err)
	}
	return &Client{Names: names, Config: config, Account: *caller.Account, Environment: env, Run: new(rollout.Run)}, nil
}

// Each service's client is made for the call. As a field, reflection could reach it, and the linker would keep its every method.

func (c *Client) ec2() *ec2.Client             { return ec2.NewFromConfig(c.Config) }
func (c *Client) scaling() *autoscaling.Client { return autoscaling.NewFromConfig(c.Config) }
func (c *Client) elb() *elb.Client             { return elb.NewFromConfig(c.Config) }
func (c *Client) classicELB() *classic.Client  { return classic.NewFromConfig(c.Config) }
func (c *Client) iam() *iam.Client             { return iam.NewFromConfig(c.Config) }
func (c *Client) route53() *route53.Client     { return route53.NewFromConfig(c.Config) }
func (c *Client) sqs() *sqs.Client             { return sqs.NewFromConfig(c.Config) }
func (c *Client) logs() *logs.Client           { return logs.NewFromConfig(c.Config) }
func (c *Client) events() *eventbridge.Client  { return eventbridge.NewFromConfig(c.Config) }

func (c *Client) s3() *s3.Client {
	return s3.NewFromConfig(c.Config, func(o *s3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })
}

// arn returns the ARN of one of the account's resources in the region.
func (c *Client) arn(service, resource string) string {
	return "arn:" + c.Partition() + ":" + service + ":" + c.Region + ":" + c.Account + ":" + resource
}
