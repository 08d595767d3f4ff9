package aws

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/providers/eks/eksboot"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/eks"
)

func (b *site) awsPolicies(names ...string) (arns []string) {
	for _, name := range names {
		arns = append(arns, "arn:"+b.names.Partition()+":iam::aws:policy/"+name)
	}
	return arns
}

// role returns the ARN of one that exists, or of one that it adds. That follows from its name, so making it again changes nothing that has it.
func (b *eksBuilder) role(task, at string, role models.Role, trust policy, own ...policy) engine.Value[string] {
	if role.ARN != "" {
		return engine.Known(role.ARN)
	}
	return b.arnOf(task, role, b.addRole(task, at, role, trust, own...))
}

func (b *eksBuilder) arnOf(task string, role models.Role, made engine.Task) engine.Value[string] {
	return engine.After(nodes.Pick(b.client, func(c *aws.Client) string { return c.RoleARN(task, role.RoleName) }), made)
}

func (b *eksBuilder) addRole(task, at string, role models.Role, trust policy, own ...policy) engine.Ref[aws.Role, aws.RoleIdentity] {
	managed := slices.Clone(role.Policies)
	for _, name := range role.WellKnown {
		grant := iampolicy.WellKnown(b.names.Partition())[name]
		if own = append(own, engine.Known(grant.Policy)); grant.Managed != "" {
			managed = append(managed, b.awsPolicies(grant.Managed)...)
		}
	}
	return engine.Add(b.cloud, task, aws.Role{
		Name: role.RoleName, Trust: trust, Policy: b.merge(at, role.Statements, own), Managed: slices.Compact(slices.Sorted(slices.Values(managed))),
		Boundary: cmp.Or(role.PermissionsBoundary, b.spec.PermissionsBoundary), Tags: b.tags(role.RoleTags),
	})
}

var trustPods = engine.Known(iampolicy.Policy{"Pods": allow("sts", "AssumeRole TagSession").For("Service", "pods.eks.amazonaws.com")})

func (b *eksBuilder) trustIn(namespace, name string) policy {
	return nodes.Pick(b.provider, func(provider engine.ID[eks.OIDCProvider]) iampolicy.Policy {
		return trustAccount(string(provider), namespace, name)
	})
}

func (b *eksBuilder) addAccess() {
	if b.spec.OIDC {
		b.provider = engine.Add(b.cloud, "service-accounts", eks.OIDCProvider{URL: nodes.Pick(b.plane, func(p eks.ControlPlane) string { return p.Issuer })}).ID()
	}
	b.principals = engine.StandIn(engine.Lookup(b.cloud, "access entries", eks.FindPrincipals), nil)
	for _, entry := range b.spec.Access.Entries {
		policies := map[string]eks.AccessScope{}
		for _, policy := range entry.Policies {
			policies[policy.Name] = eks.AccessScope{Cluster: len(policy.Namespaces) == 0, Namespaces: policy.Namespaces}
		}
		b.addEntry(entry.Principal, eks.AccessEntry{Principal: engine.Known(entry.Principal), Type: entry.Type, Username: entry.Username, Groups: entry.Groups, Policies: policies})
	}
}

func (b *eksBuilder) addEntry(name string, entry eks.AccessEntry) engine.Ref[eks.AccessEntry, string] {
	entry.Tags, entry.Present = b.tags(), b.principals
	return after(engine.Add(b.cloud, name, entry), []engine.Task{b.cluster})
}

// A nodeIdentity has no profile in a managed group, for which EKS makes one.
type nodeIdentity struct {
	roleARN    engine.Value[string]
	profile    engine.Value[engine.ID[aws.InstanceProfile]]
	entry      engine.Ref[eks.AccessEntry, string]
	hasProfile bool
}

func (b *eksBuilder) addIdentity(at string, group models.NodeGroup) (id nodeIdentity) {
	task, shared := "nodes-"+group.Name, group.SharedIdentity()
	role := engine.Known(engine.ID[aws.Role](path.Base(group.IAM.ARN)))
	var uniqueID engine.Value[string]
	switch id.roleARN = engine.Known(group.IAM.ARN); {
	case group.InstanceProfile != "":
		found := b.findIdentity(at, group.InstanceProfile)
		id.roleARN, id.profile = found.roleARN, found.profile
	case group.IAM.ARN == "":
		wanted := group.IAM.Role
		wanted.Policies = append(b.nodePolicies(group), wanted.Policies...)
		// After the add-ons, so that the VPC CNI has its own role before it loses the node's.
		made := after(b.addRole(task, at+".iam", wanted, b.trustMachines()), b.beforeNodes)
		role, id.roleARN = made.ID(), b.arnOf(task, wanted, made)
		uniqueID = nodes.Pick(made.Out(), func(r aws.RoleIdentity) string { return r.UniqueID })
	}
	if shared != "" { // not after its first group, which may go before the others
		task = "role-" + files.Hash([]byte(shared))[:8]
	}
	if earlier, added := b.identities[task]; added {
		id = earlier
	} else {
		// EKS would make a managed group's entry by itself, and then leave it behind, where it locks out the next role of that name.
		kind := "EC2_LINUX"
		if group.Family.System() == eksboot.Windows {
			kind = "EC2_WINDOWS"
		}
		id.entry = b.addEntry(task, eks.AccessEntry{Principal: id.roleARN, RoleID: uniqueID, Type: kind})
	}
	if id.hasProfile = id.hasProfile || group.InstanceProfile != ""; !id.hasProfile && group.Manager != models.Managed {
		id.profile, id.hasProfile = engine.Add(b.cloud, task, aws.InstanceProfile{Role: role}).ID(), true
	}
	if b.identities[task] = id; group.Manager == models.Managed {
		id.profile = engine.Value[engine.ID[aws.InstanceProfile]]{}
	}
	return id
}

func (b *eksBuilder) nodePolicies(group models.NodeGroup) (arns []string) {
	if *group.IAM.DefaultPolicies || group.SSM {
		arns = b.awsPolicies("AmazonSSMManagedInstanceCore")
	}
	if !*group.IAM.DefaultPolicies {
		return arns
	}
	cniHasRole := slices.ContainsFunc(b.spec.Addons, func(a models.EKSAddon) bool {
		return a.Name == models.VPCAddon && (a.Grants() || len(a.PodIdentities) > 0)
	})
	if b.Cluster.Spec.Network.CNI == nodeconfig.VPCCNI && !cniHasRole {
		arns = append(arns, b.awsPolicies("AmazonEKS_CNI_Policy")...)
	}
	return append(arns, b.awsPolicies("AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly")...)
}

// addServiceAccount returns the ARN of its role, which a pod can use by then.
func (b *eksBuilder) addServiceAccount(at string, account models.EKSServiceAccount, own ...policy) engine.Value[string] {
	task := fmt.Sprintf("%s/%s", account.Namespace, account.Name)
	if !account.PodIdentity {
		return b.role(task, at, account.Role, b.trustIn(account.Namespace, account.Name))
	} else if account.TargetRole != "" {
		own = append(own, engine.Known(iampolicy.Policy{"TargetRole": allow("sts", "AssumeRole TagSession", account.TargetRole)}))
	}
	role := b.role(task, at, account.Role, trustPods, own...)
	return engine.After(role, after(engine.Add(b.cloud, task, eks.PodIdentity{
		Namespace: account.Namespace, ServiceAccount: account.Name, Role: role, TargetRole: account.TargetRole, DisableSessionTags: account.DisableSessionTags, Tags: b.tags(),
	}), []engine.Task{b.cluster}))
}
