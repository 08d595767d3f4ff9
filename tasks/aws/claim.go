package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/tasks"
)

// A placement ties a store to the account and region of its cluster. The tags tie the cluster to its store.
type placement struct {
	Account string `json:"account"`
	Region  string `json:"region"`
	EKS     bool   `json:"eks,omitempty"`
}

const placementRecord store.Record[placement] = "aws/placement"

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
	return &Client{Names: names, Config: config, Account: *caller.Account, Run: new(rollout.Run)}, nil
}

// CheckClaim refuses a cluster that another tool runs, and a store and a cluster of which either is tied to another. It sets StoreID.
func (c *Client) CheckClaim(ctx context.Context) error {
	checkRival := c.checkKops
	if c.OnEKS() {
		checkRival = func(ctx context.Context) error { return c.EKS.CheckOwner(ctx, c) }
	}
	return together(func() error { return checkRival(ctx) }, func() error { return c.checkStore(ctx) })
}

func (c *Client) provider() string {
	if c.OnEKS() {
		return "eks"
	}
	return "aws"
}

func (c *Client) checkStore(ctx context.Context) (err error) {
	if c.Store == nil {
		return nil
	} else if c.StoreID, err = c.Store.ID(ctx); err != nil {
		return err
	}
	place, found, err := placementRecord.Read(ctx, c.Store)
	if here := (placement{c.Account, c.Region, c.OnEKS()}); found && place.EKS != c.OnEKS() {
		return fmt.Errorf("the cluster %s was made with the other of the providers aws and eks, and cannot change; put that back, or choose another name", c.Cluster)
	} else if found && place != here {
		return fmt.Errorf("the cluster %s is in the account %s and %s, and this run is for the account %s and %s; change the credentials or the region; %w",
			c.Cluster, place.Account, place.Region, here.Account, here.Region, store.ErrElsewhere)
	} else if err != nil {
		return err
	} else if err := tasks.CheckProvider(ctx, c.Store, c.Cluster, c.provider()); err != nil {
		return err
	}
	// Every list refuses what another store owns. This one says so once, and ahead of the lock.
	if _, err := (SecurityGroup{}).List(ctx, c); err != nil {
		return err
	}
	return c.Store.CheckFolder(ctx)
}

// kopsTag is on all that kops makes.
const kopsTag = "KubernetesCluster"

func (c *Client) checkKops(ctx context.Context) error {
	var scaling, firewalls []string
	err := together(func() error {
		groups, err := c.scalingGroups(ctx, withTag(kopsTag, c.Cluster))
		for _, group := range groups {
			if _, tags := c.readGroup(group, nil); tags[awsapi.ClusterTag] == "" {
				scaling = append(scaling, "the scaling group "+*group.AutoScalingGroupName)
			}
		}
		return err
	}, func() error {
		groups, err := c.securityGroups(ctx, awsapi.Filter("tag:"+kopsTag, c.Cluster))
		for _, group := range groups {
			if ec2Tags(group.Tags)[awsapi.ClusterTag] == "" && !strings.HasPrefix(*group.GroupName, "k8s-") {
				firewalls = append(firewalls, "the security group "+*group.GroupName)
			}
		}
		return err
	})
	signs := slices.Concat(scaling, firewalls)
	if len(signs) == 0 {
		return err
	}
	return fmt.Errorf(`kops runs a cluster named %s in %s (%s), and planner does not take one over; nothing was changed. To move, run the two side by side:
1. planner import -f KOPS-FILES --name NEW-NAME >cluster.yaml
2. planner apply --store s3://A-PLACE-THAT-KOPS-DOES-NOT-USE
3. move the workloads and their data, and then run kops delete cluster`, c.Cluster, c.Region, signs[0])
}

// CheckStoreIsLost refuses to go without a store that is the cluster's.
func (c *Client) CheckStoreIsLost(ctx context.Context, s *store.Store) error {
	groups, err := c.securityGroups(ctx, c.ownedFilter()...)
	if len(groups) == 0 {
		return err
	}
	return s.CheckLost(ctx, ec2Tags(groups[0].Tags)[awsapi.StoreTag])
}

// Claim comes ahead of an apply's first write. The caller holds the lock, and has called CheckClaim.
func (c *Client) Claim(ctx context.Context) (err error) {
	if c.StoreID, err = c.Store.EnsureID(ctx); err != nil {
		return err
	} else if _, found, err := placementRecord.Read(ctx, c.Store); found || err != nil {
		return err
	}
	return placementRecord.Write(ctx, c.Store, placement{c.Account, c.Region, c.OnEKS()})
}

// ReleaseClaim is for a cluster that has been destroyed.
func (c *Client) ReleaseClaim(ctx context.Context) error {
	if c.Store == nil {
		return nil
	} else if err := errors.Join(c.ForgetIntents(ctx), placementRecord.Delete(ctx, c.Store)); err != nil {
		return err
	}
	return c.Store.DeleteID(ctx)
}
