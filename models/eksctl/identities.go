package eksctl

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/foreign"
)

func (t *translator) access() {
	in, out := t.in.AccessConfig, &t.eks.Access
	t.origins(eksPath+".access", "accessConfig", map[string]string{"mode": "authenticationMode", "creatorAdmin": "bootstrapClusterCreatorAdminPermissions"})
	if out.Mode, out.CreatorAdmin = in.AuthenticationMode, in.BootstrapClusterCreatorAdminPermissions; out.Mode == "CONFIG_MAP" {
		t.Unsupported("accessConfig.authenticationMode", "planner lets nodes and people in by access entries, so it needs API_AND_CONFIG_MAP or API")
		out.Mode = ""
	}
	for i, entry := range in.AccessEntries {
		origin := fmt.Sprintf("accessConfig.accessEntries[%d]", i)
		t.origins(fmt.Sprintf("%s.access.entries[%d]", eksPath, i), origin, map[string]string{
			"principal": "principalARN", "username": "kubernetesUsername", "groups": "kubernetesGroups", "policies": "accessPolicies",
		})
		made := models.AccessEntry{Principal: entry.PrincipalARN, Type: entry.Type, Username: entry.KubernetesUsername, Groups: entry.KubernetesGroups}
		for j, policy := range entry.AccessPolicies {
			if scope := policy.AccessScope; (scope.Type != "cluster" || len(scope.Namespaces) > 0) && (scope.Type != "namespace" || len(scope.Namespaces) == 0) {
				t.Errorf(fmt.Sprintf("%s.accessPolicies[%d].accessScope", origin, j), "expected the type cluster, or the type namespace with some namespaces")
			}
			made.Policies = append(made.Policies, models.AccessPolicy{Name: path.Base(policy.PolicyARN), Namespaces: policy.AccessScope.Namespaces})
		}
		out.Entries = append(out.Entries, made)
	}
}

// otherNames are those that a node group has for some of the well-known policies.
var otherNames = map[string]string{"albIngress": "awsLoadBalancerController", "ebs": "ebsCSIController"}

func (t *translator) wellKnown(origin string, switches map[string]bool) (names []string) {
	known := slices.Sorted(maps.Keys(iampolicy.WellKnown("")))
	for _, name := range slices.Sorted(maps.Keys(switches)) {
		switch own := cmp.Or(otherNames[name], name); {
		case !switches[name]:
		case slices.Contains(known, own):
			names = append(names, own)
		default:
			t.Unsupported(origin+"."+name, "planner has no such policy; %s", decode.Suggest(name, known...))
		}
	}
	return names
}

func (a attachments) permissions() models.Permissions {
	return models.Permissions{Policies: a.AttachPolicyARNs, Statements: a.AttachPolicy.Statement}
}

// roleOrigins adds those that most of eksctl's roles share.
func roleOrigins(own map[string]string) map[string]string {
	origins := map[string]string{"policies": "attachPolicyARNs", "statements": "attachPolicy.Statement", "wellKnown": "wellKnownPolicies", "roleTags": "tags"}
	maps.Copy(origins, own)
	return origins
}

func (t *translator) serviceAccounts() {
	t.Always("iam.vpcResourceControllerPolicy", t.in.IAM.VPCResourceControllerPolicy, "the cluster's role always has it")
	next := func() string { return fmt.Sprintf("%s.serviceAccounts[%d]", eksPath, len(t.eks.ServiceAccounts)) }
	for i, in := range t.in.IAM.ServiceAccounts {
		origin := fmt.Sprintf("iam.serviceAccounts[%d]", i)
		t.origins(next(), origin, roleOrigins(map[string]string{
			"name": "metadata.name", "namespace": "metadata.namespace", "labels": "metadata.labels", "annotations": "metadata.annotations", "role": "attachRoleARN",
		}))
		account := models.EKSServiceAccount{Namespace: in.Metadata.Namespace, Name: in.Metadata.Name, Labels: in.Metadata.Labels, Annotations: in.Metadata.Annotations, Role: models.Role{
			ARN:     in.AttachRoleARN,
			OwnRole: models.OwnRole{RoleName: in.RoleName, Permissions: in.permissions(), WellKnown: t.wellKnown(origin+".wellKnownPolicies", in.WellKnownPolicies), PermissionsBoundary: in.PermissionsBoundary, RoleTags: in.Tags},
		}}
		if in.RoleOnly { // eksctl has no use for these then either
			account.Create, account.Labels, account.Annotations = new(false), nil, nil
		}
		t.eks.ServiceAccounts = append(t.eks.ServiceAccounts, account)
	}
	for i, in := range t.in.IAM.PodIdentityAssociations {
		account := models.EKSServiceAccount{
			Namespace: in.Namespace, Name: in.ServiceAccountName, Role: t.podRole(next(), fmt.Sprintf("iam.podIdentityAssociations[%d]", i), in),
			PodIdentity: true, TargetRole: in.TargetRoleARN, DisableSessionTags: in.DisableSessionTags,
		}
		if in.CreateServiceAccount {
			account.Create = new(true)
		}
		t.eks.ServiceAccounts = append(t.eks.ServiceAccounts, account)
	}
}

func (t *translator) podRole(at, origin string, in podIdentity) models.Role {
	t.origins(at, origin, roleOrigins(map[string]string{
		"name": "serviceAccountName", "role": "roleARN", "policies": "permissionPolicyARNs", "statements": "permissionPolicy.Statement",
		"permissionsBoundary": "permissionsBoundaryARN", "targetRole": "targetRoleARN",
	}))
	return models.Role{ARN: in.RoleARN, OwnRole: models.OwnRole{
		RoleName: in.RoleName, Permissions: attachments{in.PermissionPolicyARNs, in.PermissionPolicy}.permissions(),
		WellKnown: t.wellKnown(origin+".wellKnownPolicies", in.WellKnownPolicies), PermissionsBoundary: in.PermissionsBoundaryARN, RoleTags: in.Tags,
	}}
}

// recommended are the policies that eksctl gives an add-on that has none, with OIDC.
var recommended = map[string]string{
	models.VPCAddon: "AmazonEKS_CNI_Policy", "aws-ebs-csi-driver": "service-role/AmazonEBSCSIDriverPolicy", "aws-efs-csi-driver": "service-role/AmazonEFSCSIDriverPolicy",
}

func (t *translator) awsPolicy(name string) string {
	return "arn:" + awsapi.Names{Region: t.eks.Region}.Partition() + ":iam::aws:policy/" + name
}

func (t *translator) addons() {
	const listThem = "list the add-on's podIdentityAssociations, so that the plan can show them"
	config, addons := t.in.AddonsConfig, t.in.Addons
	foreign.Only(t.Source, "addonsConfig.autoApplyPodIdentityAssociations", config.AutoApplyPodIdentityAssociations, false, listThem)
	if config.DisableDefaultAddons {
		t.eks.DefaultAddons = new(false)
	} else if t.in.IAM.WithOIDC && !slices.ContainsFunc(addons, func(a addon) bool { return a.Name == models.VPCAddon }) {
		addons = append(slices.Clone(addons), addon{Name: models.VPCAddon})
	}
	t.From(eksPath+".addons", "addons")
	for i, in := range addons {
		at, origin := fmt.Sprintf("%s.addons[%d]", eksPath, i), fmt.Sprintf("addons[%d]", i)
		t.origins(at, origin, roleOrigins(map[string]string{
			"role": "serviceAccountRoleARN", "configuration": "configurationValues", "conflicts": "resolveConflicts", "podIdentities": "podIdentityAssociations",
		}))
		foreign.Only(t.Source, origin+".useDefaultPodIdentityAssociations", in.UseDefaultPodIdentityAssociations, false, listThem)
		out := models.EKSAddon{Name: in.Name, Version: in.Version, Conflicts: strings.Replace(strings.ToLower(in.ResolveConflicts), "none", "fail", 1), Tags: in.Tags, Role: models.Role{
			ARN:     in.ServiceAccountRoleARN,
			OwnRole: models.OwnRole{Permissions: in.permissions(), WellKnown: t.wellKnown(origin+".wellKnownPolicies", in.WellKnownPolicies), PermissionsBoundary: in.PermissionsBoundary},
		}}
		if values, err := yaml.YAMLToJSON([]byte(in.ConfigurationValues)); err != nil {
			t.Errorf(origin+".configurationValues", "this is neither JSON nor YAML: %v", err)
		} else if string(values) != "null" {
			out.Configuration = values
		}
		for j, identity := range in.PodIdentityAssociations {
			from := fmt.Sprintf("%s.podIdentityAssociations[%d]", origin, j)
			foreign.Only(t.Source, from, identity.TargetRoleARN != "" || identity.DisableSessionTags, false, "EKS takes neither a target role nor disableSessionTags for an add-on")
			if out.PodIdentities == nil {
				out.PodIdentities = map[string]models.Role{}
			}
			out.PodIdentities[identity.ServiceAccountName] = t.podRole(at+".podIdentities."+identity.ServiceAccountName, from, identity)
		}
		if t.in.IAM.WithOIDC && !out.Grants() && out.PodIdentities == nil && recommended[in.Name] != "" {
			out.Policies = []string{t.awsPolicy(recommended[in.Name])}
		}
		t.eks.Addons = append(t.eks.Addons, out)
	}
}
