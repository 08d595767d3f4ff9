package aws

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
)

// MergePolicies returns a role's policy: the statements that the spec has under a path, and planner's own. It fails if that is too large.
func (b *Base) MergePolicies(role, at string, statements []iampolicy.Statement, own []Policy) Policy {
	return engine.Map(engine.All(own), func(parts []iampolicy.Policy) (iampolicy.Policy, error) {
		merged := merge(statements, parts, func(sid string, _ int) string { return sid })
		if len(merged.String()) > aws.MaxInlinePolicy {
			// The names of planner's own statements are only for the reader, so they give way to numbers first.
			merged = merge(statements, parts, func(_ string, number int) string { return strconv.Itoa(number) })
		}
		size := len(merged.String())
		if size <= aws.MaxInlinePolicy {
			return merged, nil
		}
		err := fmt.Errorf("the policy of the role %s can reach %d characters, and IAM takes %d", role, size, aws.MaxInlinePolicy)
		if len(statements) > 0 {
			return nil, b.Cluster.ErrorAt(at+".statements", fmt.Errorf("%w; move some statements to a managed policy", err))
		}
		const remedy = "give the controllers roles of their own, or use shorter names for the cluster and its store"
		return nil, b.Cluster.ErrorAt(at, fmt.Errorf("%w; %s", err, remedy))
	})
}

// merge adds planner's own statements to the spec's. name gives each one's Sid, from its usual one and its number among them.
func merge(statements []iampolicy.Statement, parts []iampolicy.Policy, name func(sid string, number int) string) iampolicy.Policy {
	own := iampolicy.Policy{}
	for _, part := range parts {
		maps.Copy(own, part)
	}
	merged := iampolicy.Of(statements)
	for i, sid := range slices.Sorted(maps.Keys(own)) {
		merged["Planner"+name(sid, i+1)] = own[sid]
	}
	return merged
}

// Measure returns a Role's Measured. It works the policy out from stand-ins while it is not known, and the plan shows none of them.
func Measure(policy Policy) engine.Value[struct{}] {
	return engine.Preview(nodes.Pick(policy, func(iampolicy.Policy) struct{} { return struct{}{} }))
}

// policyPath returns the setting to blame if the policy of a role's machines is too large. permissions is where the spec adds to it.
func (b *builder) policyPath(permissions string, role nodeconfig.Role) string {
	if len(b.spec.IAM.For(role).Statements) == 0 && b.HasGroup(IsKarpenter) {
		return b.KarpenterPath()
	}
	return permissions
}

// anyAccount is as long as every account's ID.
const anyAccount = "000000000000"

// Measurable gives the ARN of a task's role a stand-in of the same length, for the policies that name it.
func (b *Base) Measurable(arn engine.Value[string], task, roleName string) engine.Value[string] {
	client := aws.Client{Names: b.Names, Account: anyAccount}
	return engine.StandIn(arn, client.RoleARN(task, roleName))
}

// longestRoleARN stands in for the role of an instance profile that exists. It differs for each, since a policy drops repeats.
func (b *Base) longestRoleARN(profile string) string {
	const longestPath = 512
	return "arn:" + b.Names.Partition() + ":iam::" + anyAccount + ":role" + strings.Repeat("/", longestPath) + files.Hash([]byte(profile))
}

// longestStore stands in for a store that the plan has not been told of: the cluster's folder, in a bucket with the longest name.
func (b *Base) longestStore() store.Address {
	const longestBucket = 63
	return store.Address{Bucket: strings.Repeat("b", longestBucket), Prefix: b.Names.Cluster, Region: b.Names.Region}
}
