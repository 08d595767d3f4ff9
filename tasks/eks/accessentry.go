package eks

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
	"github.com/planner/planner/tasks/aws"
)

// An AccessEntry lets one of IAM's users or roles into the cluster. Its ID is that one's ARN.
type AccessEntry struct {
	Principal engine.Value[string] `plan:"principal,replace"`
	// RoleID is the UniqueID of a role of planner's, kept in a tag. EKS goes by that, so an entry dies with its role.
	RoleID engine.Value[string] `plan:"roleID,replace,detail,omitempty"`
	Type   string               `plan:"type,replace"`
	// Username is kept in a tag, since EKS fills in one of its own, and cannot be told to go back to that.
	Username string   `plan:"username,replace"`
	Groups   []string `plan:"groups,update,set"`
	// Policies are EKS's, by name.
	Policies map[string]AccessScope `plan:"policies,update"`
	Tags     aws.Tags               `plan:"tags,update,detail"`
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
type entryObject = engine.Object[AccessEntry, string]

// Kind implements engine.Kind.
func (AccessEntry) Kind() string { return aws.EKSAccessEntry{}.Kind() }

// FindPrincipals returns those that have an entry, whoever made it.
func FindPrincipals(ctx context.Context, c *aws.Client) ([]string, error) {
	if cluster, err := describeEKS(ctx, c); cluster == nil || !isServing(cluster) {
		return nil, err
	}
	in := &eks.ListAccessEntriesInput{ClusterName: &c.Cluster}
	return awsapi.Pages(ctx, service(c).ListAccessEntries, in, &in.NextToken, func(page *eks.ListAccessEntriesOutput) ([]string, *string) { return page.AccessEntries, page.NextToken })
}

// List implements engine.Kind.
func (AccessEntry) List(ctx context.Context, c *aws.Client) ([]entryObject, error) {
	return listInCluster(ctx, c, func() ([]string, error) { return FindPrincipals(ctx, c) }, func(principal string) (entryObject, aws.AllTags, error) { return readEntry(ctx, c, principal) })
}

func readEntry(ctx context.Context, c *aws.Client, principal string) (entryObject, aws.AllTags, error) {
	answer, err := service(c).DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: &c.Cluster, PrincipalArn: &principal})
	if err != nil {
		return entryObject{}, nil, err
	}
	found, tags := answer.AccessEntry, aws.AllTags(answer.AccessEntry.Tags)
	e := AccessEntry{Principal: engine.Known(principal), RoleID: engine.Known(tags[roleIDTag]), Type: sdk.ToString(found.Type), Policies: map[string]AccessScope{}, Tags: tags.Wanted()}
	if tags[usernameTag] != "" {
		e.Username = sdk.ToString(found.Username)
	}
	if e.Type == standardEntry && tags[awsapi.NameTag] != "" { // a node's rights are EKS's to choose
		in := &eks.ListAssociatedAccessPoliciesInput{ClusterName: &c.Cluster, PrincipalArn: &principal}
		var policies []types.AssociatedAccessPolicy
		policies, err = awsapi.Pages(ctx, service(c).ListAssociatedAccessPolicies, in, &in.NextToken, func(page *eks.ListAssociatedAccessPoliciesOutput) ([]types.AssociatedAccessPolicy, *string) {
			return page.AssociatedAccessPolicies, page.NextToken
		})
		for _, policy := range policies {
			scope := awsapi.OrZero(policy.AccessScope)
			e.Policies[path.Base(*policy.PolicyArn)] = AccessScope{scope.Type == types.AccessScopeTypeCluster, scope.Namespaces}
		}
		e.Groups = found.KubernetesGroups
	}
	return entryObject{ID: engine.ID[AccessEntry](principal), Name: tags[awsapi.NameTag], Spec: e, Out: *found.AccessEntryArn, Uses: []engine.Reference{aws.RoleReference(&principal)}}, tags, err
}

// Create takes over an entry that the principal has already, as the cluster's creator does.
func (e AccessEntry) Create(ctx context.Context, c *aws.Client, request engine.Request) (entryObject, error) {
	tags := c.TagsFor(request.Name, e.Tags)
	if e.Username != "" {
		tags[usernameTag] = "true"
	}
	if id := e.RoleID.Get(); id != "" {
		tags[roleIDTag] = id
	}
	_, err := service(c).CreateAccessEntry(ctx, &eks.CreateAccessEntryInput{
		ClusterName: &c.Cluster, PrincipalArn: awsapi.Text(e.Principal), Type: &e.Type, Username: awsapi.Optional(e.Username), KubernetesGroups: e.Groups, Tags: tags,
	})
	if awsapi.Code(err) == "ResourceInUseException" {
		err = e.adopt(ctx, c, tags)
	}
	return aws.CreatedByName(ctx, c, e, request.Name, e.Principal.Get(), err)
}

func (e AccessEntry) adopt(ctx context.Context, c *aws.Client, tags aws.AllTags) error {
	found, _, err := readEntry(ctx, c, e.Principal.Get())
	if err == nil && found.Spec.Type != e.Type {
		return fmt.Errorf("it has an entry of the type %s already, which planner did not make; delete that, or use another role", found.Spec.Type)
	} else if err == nil && e.Username != "" {
		_, err = service(c).UpdateAccessEntry(ctx, &eks.UpdateAccessEntryInput{ClusterName: &c.Cluster, PrincipalArn: awsapi.Text(e.Principal), Username: &e.Username})
	}
	if err != nil {
		return err
	}
	return tagEKS(ctx, c, found.Out, tags)
}

// Update gives the new rights before it takes away the old.
func (e AccessEntry) Update(ctx context.Context, c *aws.Client, current entryObject) (_ entryObject, err error) {
	had, principal := current.Spec, awsapi.Text(e.Principal)
	arn := func(name string) *string {
		return new("arn:" + c.Partition() + ":eks::aws:cluster-access-policy/" + name)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Policies)) {
		if scope, old := e.Policies[name], had.Policies[name]; err == nil && (scope.Cluster != old.Cluster || !awsapi.SameSet(scope.Namespaces, old.Namespaces)) {
			wanted := &types.AccessScope{Type: types.AccessScopeTypeNamespace, Namespaces: scope.Namespaces}
			if scope.Cluster {
				wanted.Type = types.AccessScopeTypeCluster
			}
			_, err = service(c).AssociateAccessPolicy(ctx, &eks.AssociateAccessPolicyInput{ClusterName: &c.Cluster, PrincipalArn: principal, PolicyArn: arn(name), AccessScope: wanted})
		}
	}
	if err == nil && !awsapi.SameSet(e.Groups, had.Groups) {
		_, err = service(c).UpdateAccessEntry(ctx, &eks.UpdateAccessEntryInput{
			ClusterName: &c.Cluster, PrincipalArn: principal, Username: awsapi.Optional(e.Username), KubernetesGroups: append([]string{}, e.Groups...),
		})
	}
	for name := range had.Policies {
		if _, wanted := e.Policies[name]; err == nil && !wanted {
			_, err = service(c).DisassociateAccessPolicy(ctx, &eks.DisassociateAccessPolicyInput{ClusterName: &c.Cluster, PrincipalArn: principal, PolicyArn: arn(name)})
			err = awsapi.UnlessMissing(err)
		}
	}
	if err != nil {
		return current, err
	}
	current.Spec = e
	return current, retagEKS(ctx, c, current.Out, current.Name, had.Tags, e.Tags)
}

// Delete leaves an entry that another task has taken over since it was listed.
func (AccessEntry) Delete(ctx context.Context, c *aws.Client, object entryObject) error {
	now, _, err := readEntry(ctx, c, string(object.ID))
	if err == nil && now.Name == object.Name {
		_, err = service(c).DeleteAccessEntry(ctx, &eks.DeleteAccessEntryInput{ClusterName: &c.Cluster, PrincipalArn: new(string(object.ID))})
	}
	return awsapi.UnlessMissing(err)
}

// Review implements engine.Reviewer.
func (e AccessEntry) Review(p engine.Proposal[AccessEntry, string]) (verdict engine.Verdict) {
	switch {
	case !e.Principal.IsKnown():
	case p.Action == engine.Replace:
		verdict.DeleteFirst = e.Principal.Get() == string(p.Current.ID)
	case p.Action == engine.Create && e.Present.IsKnown() && slices.Contains(e.Present.Get(), e.Principal.Get()):
		verdict.Notes = []string{"it has an entry already, which planner takes over; its groups and policies become these"}
	}
	return verdict
}
