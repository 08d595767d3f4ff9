package aws

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// An EKSAccessEntry lets one of IAM's users or roles into the cluster. Its ID is that one's ARN.
type EKSAccessEntry struct {
	Principal engine.Value[string] `plan:"principal,replace"`
	// RoleID is the UniqueID of a role of planner's, kept in a tag. EKS goes by that, so an entry dies with its role.
	RoleID engine.Value[string] `plan:"roleID,replace,detail,omitempty"`
	Type   string               `plan:"type,replace"`
	// Username is kept in a tag, since EKS fills in one of its own, and cannot be told to go back to that.
	Username string   `plan:"username,replace"`
	Groups   []string `plan:"groups,update,set"`
	// Policies are EKS's, by name.
	Policies map[string]AccessScope `plan:"policies,update"`
	Tags     Tags                   `plan:"tags,update,detail"`
	// Present are the principals that have an entry now.
	Present engine.Value[[]string] `plan:"-"`
}

// An AccessScope is the whole cluster, or some namespaces.
type AccessScope struct {
	Cluster    bool     `plan:"cluster,omitempty"`
	Namespaces []string `plan:"namespaces,set"`
}

const (
	standardEntry = "STANDARD"
	usernameTag   = "planner/has-username"
	roleIDTag     = "planner/role-id"
)

// The output is the entry's own ARN.
type entryObject = engine.Object[EKSAccessEntry, string]

// Kind implements engine.Kind.
func (EKSAccessEntry) Kind() string { return "eks.AccessEntry" }

// FindPrincipals returns those that have an entry, whoever made it.
func FindPrincipals(ctx context.Context, c *Client) ([]string, error) {
	if cluster, err := c.describeEKS(ctx); cluster == nil || !isServing(cluster) {
		return nil, err
	}
	in := &eks.ListAccessEntriesInput{ClusterName: &c.Cluster}
	return awsapi.Pages(ctx, c.eks().ListAccessEntries, in, &in.NextToken, func(page *eks.ListAccessEntriesOutput) ([]string, *string) { return page.AccessEntries, page.NextToken })
}

// List implements engine.Kind.
func (EKSAccessEntry) List(ctx context.Context, c *Client) ([]entryObject, error) {
	return listInCluster(ctx, c, func() ([]string, error) { return FindPrincipals(ctx, c) }, func(principal string) (entryObject, allTags, error) { return c.readEntry(ctx, principal) })
}

func (c *Client) readEntry(ctx context.Context, principal string) (entryObject, allTags, error) {
	answer, err := c.eks().DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: &c.Cluster, PrincipalArn: &principal})
	if err != nil {
		return entryObject{}, nil, err
	}
	found, tags := answer.AccessEntry, allTags(answer.AccessEntry.Tags)
	e := EKSAccessEntry{Principal: engine.Known(principal), RoleID: engine.Known(tags[roleIDTag]), Type: sdk.ToString(found.Type), Policies: map[string]AccessScope{}, Tags: tags.wanted()}
	if tags[usernameTag] != "" {
		e.Username = sdk.ToString(found.Username)
	}
	if e.Type == standardEntry && tags[awsapi.NameTag] != "" { // a node's rights are EKS's to choose
		in := &eks.ListAssociatedAccessPoliciesInput{ClusterName: &c.Cluster, PrincipalArn: &principal}
		var policies []types.AssociatedAccessPolicy
		policies, err = awsapi.Pages(ctx, c.eks().ListAssociatedAccessPolicies, in, &in.NextToken, func(page *eks.ListAssociatedAccessPoliciesOutput) ([]types.AssociatedAccessPolicy, *string) {
			return page.AssociatedAccessPolicies, page.NextToken
		})
		for _, policy := range policies {
			scope := orZero(policy.AccessScope)
			e.Policies[path.Base(*policy.PolicyArn)] = AccessScope{scope.Type == types.AccessScopeTypeCluster, scope.Namespaces}
		}
		e.Groups = found.KubernetesGroups
	}
	return entryObject{ID: engine.ID[EKSAccessEntry](principal), Name: tags[awsapi.NameTag], Spec: e, Out: *found.AccessEntryArn, Uses: []engine.Reference{roleIn(&principal)}}, tags, err
}

// Create takes over an entry that the principal has already, as the cluster's creator does.
func (e EKSAccessEntry) Create(ctx context.Context, c *Client, request engine.Request) (entryObject, error) {
	tags := c.tagsFor(request.Name, e.Tags)
	if e.Username != "" {
		tags[usernameTag] = "true"
	}
	if id := e.RoleID.Get(); id != "" {
		tags[roleIDTag] = id
	}
	_, err := c.eks().CreateAccessEntry(ctx, &eks.CreateAccessEntryInput{
		ClusterName: &c.Cluster, PrincipalArn: text(e.Principal), Type: &e.Type, Username: optional(e.Username), KubernetesGroups: e.Groups, Tags: tags,
	})
	if awsapi.Code(err) == "ResourceInUseException" {
		err = e.adopt(ctx, c, tags)
	}
	return createdByName(ctx, c, e, request.Name, e.Principal.Get(), err)
}

func (e EKSAccessEntry) adopt(ctx context.Context, c *Client, tags allTags) error {
	found, _, err := c.readEntry(ctx, e.Principal.Get())
	if err == nil && found.Spec.Type != e.Type {
		return fmt.Errorf("it has an entry of the type %s already, which planner did not make; delete that, or use another role", found.Spec.Type)
	} else if err == nil && e.Username != "" {
		_, err = c.eks().UpdateAccessEntry(ctx, &eks.UpdateAccessEntryInput{ClusterName: &c.Cluster, PrincipalArn: text(e.Principal), Username: &e.Username})
	}
	if err != nil {
		return err
	}
	return c.tagEKS(ctx, found.Out, tags)
}

// Update gives the new rights before it takes away the old.
func (e EKSAccessEntry) Update(ctx context.Context, c *Client, current entryObject) (_ entryObject, err error) {
	had, principal := current.Spec, text(e.Principal)
	arn := func(name string) *string {
		return new("arn:" + c.Partition() + ":eks::aws:cluster-access-policy/" + name)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Policies)) {
		if scope, old := e.Policies[name], had.Policies[name]; err == nil && (scope.Cluster != old.Cluster || !sameSet(scope.Namespaces, old.Namespaces)) {
			wanted := &types.AccessScope{Type: types.AccessScopeTypeNamespace, Namespaces: scope.Namespaces}
			if scope.Cluster {
				wanted.Type = types.AccessScopeTypeCluster
			}
			_, err = c.eks().AssociateAccessPolicy(ctx, &eks.AssociateAccessPolicyInput{ClusterName: &c.Cluster, PrincipalArn: principal, PolicyArn: arn(name), AccessScope: wanted})
		}
	}
	if err == nil && !sameSet(e.Groups, had.Groups) {
		_, err = c.eks().UpdateAccessEntry(ctx, &eks.UpdateAccessEntryInput{
			ClusterName: &c.Cluster, PrincipalArn: principal, Username: optional(e.Username), KubernetesGroups: append([]string{}, e.Groups...),
		})
	}
	for name := range had.Policies {
		if _, wanted := e.Policies[name]; err == nil && !wanted {
			_, err = c.eks().DisassociateAccessPolicy(ctx, &eks.DisassociateAccessPolicyInput{ClusterName: &c.Cluster, PrincipalArn: principal, PolicyArn: arn(name)})
			err = awsapi.UnlessMissing(err)
		}
	}
	if err != nil {
		return current, err
	}
	current.Spec = e
	return current, c.retagEKS(ctx, current.Out, current.Name, had.Tags, e.Tags)
}

// Delete leaves an entry that another task has taken over since it was listed.
func (EKSAccessEntry) Delete(ctx context.Context, c *Client, object entryObject) error {
	now, _, err := c.readEntry(ctx, string(object.ID))
	if err == nil && now.Name == object.Name {
		_, err = c.eks().DeleteAccessEntry(ctx, &eks.DeleteAccessEntryInput{ClusterName: &c.Cluster, PrincipalArn: new(string(object.ID))})
	}
	return awsapi.UnlessMissing(err)
}

// Review implements engine.Reviewer.
func (e EKSAccessEntry) Review(p engine.Proposal[EKSAccessEntry, string]) (verdict engine.Verdict) {
	switch {
	case !e.Principal.IsKnown():
	case p.Action == engine.Replace:
		verdict.DeleteFirst = e.Principal.Get() == string(p.Current.ID)
	case p.Action == engine.Create && e.Present.IsKnown() && slices.Contains(e.Present.Get(), e.Principal.Get()):
		verdict.Notes = []string{"it has an entry already, which planner takes over; its groups and policies become these"}
	}
	return verdict
}
