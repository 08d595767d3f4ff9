package aws

import (
	"context"
	"path"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
)

type (
	// A Policy is an IAM policy that may depend on other tasks.
	Policy = engine.Value[iampolicy.Policy]
	// A RoleRef is an IAM role that has been declared.
	RoleRef = engine.Ref[aws.Role, aws.RoleIdentity]
)

// An Identity is an instance profile and its role.
type Identity struct {
	Profile engine.Value[engine.ID[aws.InstanceProfile]]
	Role    engine.Value[engine.ID[aws.Role]]
	RoleARN engine.Value[string]
}

// FindIdentity looks up the existing instance profile that the group at groupPath names.
func (b *Base) FindIdentity(groupPath, profile string) Identity {
	name := path.Base(profile)
	found := engine.Lookup(b.Cloud, "the instance profile "+profile, func(ctx context.Context, c *aws.Client) (aws.FoundProfile, error) {
		found, err := aws.FindProfile(ctx, c, name)
		return found, b.Cluster.ErrorAt(groupPath+".instanceProfile", err)
	})
	arn := nodes.Pick(found, func(p aws.FoundProfile) string { return p.RoleARN })
	return Identity{
		Profile: ExistingID[aws.InstanceProfile](name),
		Role:    nodes.Pick(found, func(p aws.FoundProfile) engine.ID[aws.Role] { return p.Role }),
		RoleARN: engine.StandIn(arn, b.longestRoleARN(name)),
	}
}

// RoleARN returns the ARN of a role that has been declared. roleName is empty if the name follows from the task's.
// The ARN comes from the name, so a first plan can show it, and making the role again changes nothing that holds it.
func (b *Base) RoleARN(task, roleName string, role RoleRef) engine.Value[string] {
	return engine.After(nodes.Pick(b.ClientValue, func(c *aws.Client) string { return c.RoleARN(task, roleName) }), role)
}

// TrustMachines returns the trust policy of a role for EC2 instances.
func (b *Base) TrustMachines() Policy {
	return engine.Known(iampolicy.Policy{"Machines": allow("sts", "AssumeRole").For("Service", "ec2."+awsapi.Domain(b.Names.Region))})
}

// TrustServiceAccount returns the trust policy of a role for a service account. The ID of an OIDC provider is its ARN.
func TrustServiceAccount[R any](provider engine.Value[engine.ID[R]], namespace, name string) Policy {
	return nodes.Pick(provider, func(arn engine.ID[R]) iampolicy.Policy { return ServiceAccountsTrust(string(arn), namespace, name) })
}

// ServiceAccountsTrust returns the trust policy of a role for some service accounts, given the ARN of their OIDC provider.
func ServiceAccountsTrust(provider, namespace string, names ...string) iampolicy.Policy {
	var subjects []string
	for _, name := range names {
		subjects = append(subjects, "system:serviceaccount:"+namespace+":"+name)
	}
	_, issuer, _ := strings.Cut(provider, "/")
	return iampolicy.Policy{"ServiceAccount": allow("sts", "AssumeRoleWithWebIdentity").
		For("Federated", provider).
		If("StringLike", issuer+":sub", subjects...).
		If(equals, issuer+":aud", aws.Audience)}
}
