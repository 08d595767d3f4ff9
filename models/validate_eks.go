package models

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/text/decode"
)

const eksPath = "spec.provider.eks"

var (
	eksNamePattern    = regexp.MustCompile(`^[0-9A-Za-z][\w-]*$`)
	eksVersionPattern = regexp.MustCompile(`^1\.([1-9]\d?)(\.\d+)?$`)
	roleNamePattern   = regexp.MustCompile(`^[\w+=,.@-]{1,64}$`)
	principalPattern  = regexp.MustCompile(`^arn:[a-z-]+:iam::\d{12}:(root|(role|user)/[\w+=.@/-]+)$`)
	retentions        = []int32{0, 1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653}
	exampleRanges     = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("198.51.100.0/24"), netip.MustParsePrefix("203.0.113.0/24")}
	privateRanges     = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16")}
)

func (v validator) eks(spec Spec) {
	e := spec.Provider.EKS
	v.eksName("metadata.name", v.cluster.Metadata.Name, maxAWSName)
	v.site(spec)
	v.eksNetwork(spec)
	v.eksVersion(spec.Kubernetes.Version)
	v.refuse("spec.kubernetes", "AWS runs the control plane", append(decode.Fields[nodeconfig.Components](), "distribution")...)
	v.refuse("spec", "EKS's images bring their own programs and settings", "assets", "registryMirrors")
	v.eksAPI(spec)
	v.role(eksPath+".clusterRole", e.ClusterRole.Role)
	v.arn(eksPath+".permissionsBoundary", e.PermissionsBoundary, "iam", "policy")
	v.arn(eksPath+".secretsKey", e.SecretsKey, "kms", "key")
	oneOf(v, eksPath+".upgradePolicy", e.UpgradePolicy, "extended", "standard")
	oneOf(v, eksPath+".scalingTier", e.ScalingTier, "standard", "tier-xl", "tier-2xl", "tier-4xl", "tier-8xl")
	for i, kind := range e.Logging.Types {
		oneOf(v, fmt.Sprintf("%s.logging.types[%d]", eksPath, i), kind, LogTypes()...)
	}
	if !slices.Contains(retentions, e.Logging.RetentionDays) {
		v.Errorf(eksPath+".logging.retentionDays", "CloudWatch keeps logs for one of %v days", retentions[1:])
	}
	v.eksAccess(spec)
	v.eksAddons(spec)
	v.eksServiceAccounts(e)
	v.eksGroups(spec)
}

func (v validator) eksName(path, name string, limit int) {
	if !eksNamePattern.MatchString(name) || len(name) > limit {
		v.Errorf(path, "%q cannot be a name; use up to %d letters, digits, dashes and underscores, and start with a letter or a digit", name, limit)
	}
}

func minorOf(version string) (minor int) {
	if match := eksVersionPattern.FindStringSubmatch(version); match != nil {
		minor, _ = strconv.Atoi(match[1])
	}
	return minor
}

func (v validator) eksVersion(version string) {
	const path = "spec.kubernetes.version"
	if minor := minorOf(version); minor == 0 {
		v.Errorf(path, "a version is required, such as 1.34")
	} else if minor < oldestMinor {
		v.Errorf(path, "EKS has retired %s; use 1.%d or later", version, oldestMinor)
	}
}

func (v validator) eksNetwork(spec Spec) {
	network := spec.Network
	if v.network(network, nodeconfig.VPCCNI); network.CNI == nodeconfig.VPCCNI {
		v.refuse("spec.network", "pods get their addresses from the VPC", "podCIDR")
	}
	within := func(r netip.Prefix) bool {
		return r.Contains(network.ServiceCIDR.Addr()) && r.Bits() <= network.ServiceCIDR.Bits()
	}
	if network.ServiceCIDR.IsValid() && (network.ServiceCIDR.Bits() > 24 || !slices.ContainsFunc(privateRanges, within)) {
		v.Errorf("spec.network.serviceCIDR", "EKS takes a /12 to a /24 within one of %s", privateRanges)
	}
}

const maxAPISecurityGroups = 5

func (v validator) eksAPI(spec Spec) {
	const path = eksPath + ".api"
	e, ranges := spec.Provider.EKS, spec.Network.APIAccess
	v.ids(path+".securityGroups", e.API.SecurityGroups, "sg")
	room := maxAPISecurityGroups
	if !*e.API.Public && len(ranges) > 0 { // those get a group of planner's
		room--
	}
	if len(e.API.SecurityGroups) > room {
		v.Errorf(path+".securityGroups", "EKS takes %d security groups for a control plane, which leaves room for %d here", maxAPISecurityGroups, room)
	}
	switch {
	case !*e.API.Public && !*e.API.Private:
		v.Errorf(path+".private", "the API server would have no address; turn this on, or list some ranges in network.apiAccess")
	case !*e.API.Public:
		v.cluster.warnf(path, "the API server has no public address, so planner must run inside the VPC, or with --cloud-only; network.apiAccess gives it one")
	case len(ranges) == 0:
		v.Errorf(path+".public", "nobody could reach this; list some ranges in network.apiAccess")
	case !*e.API.Private && !slices.Contains(ranges, "0.0.0.0/0"):
		v.cluster.warnf("spec.network.apiAccess", "the API server has no private address, so nodes can join only if these ranges hold their public ones")
	}
	for i, source := range ranges {
		at := fmt.Sprintf("spec.network.apiAccess[%d]", i)
		switch prefix, err := netip.ParsePrefix(source); {
		case !*e.API.Public:
		case strings.HasPrefix(source, "pl-") || strings.Contains(source, ":"):
			v.Errorf(at, "EKS's public endpoint takes only IPv4 ranges")
		case err == nil && prefix.Addr().IsPrivate():
			v.Errorf(at, "EKS's public endpoint takes no private range; give the address that your network goes out by, or turn api.public off")
		case err == nil && slices.ContainsFunc(exampleRanges, func(r netip.Prefix) bool { return r.Contains(prefix.Addr()) }):
			v.cluster.warnf(at, "%s is kept for examples, and EKS refuses it; put in your own range before you apply", source)
		}
	}
	var names, zones []string
	for _, subnet := range e.Subnets {
		names = append(names, subnet.Name)
	}
	for i, name := range e.API.Subnets {
		if zones = append(zones, cmp.Or(e.Subnet(name).Zone, name)); !slices.Contains(names, name) {
			v.Errorf(fmt.Sprintf("%s.subnets[%d]", path, i), "there is no subnet %q; %s", name, decode.Suggest(name, names...))
		}
	}
	if len(slices.Compact(slices.Sorted(slices.Values(zones)))) == 1 {
		v.Errorf(path+".subnets", "EKS needs subnets in two zones for its control plane")
	}
}

func (v validator) eksAccess(spec Spec) {
	const path = eksPath + ".access"
	access := spec.Provider.EKS.Access
	oneOf(v, path+".mode", access.Mode, "API", apiAndConfigMap)
	if !*access.CreatorAdmin && len(access.Entries) == 0 {
		v.cluster.warnf(path+".creatorAdmin", "there are no entries, so nobody can use the cluster")
	}
	for i, entry := range access.Entries {
		at := fmt.Sprintf("%s.entries[%d]", path, i)
		switch {
		case !principalPattern.MatchString(entry.Principal):
			v.Errorf(at+".principal", "%q is not the ARN of a role or a user, such as arn:aws:iam::111122223333:role/NAME", entry.Principal)
		case slices.ContainsFunc(access.Entries[:i], func(other AccessEntry) bool { return other.Principal == entry.Principal }):
			v.Errorf(at+".principal", "a second entry for %s; merge the two", entry.Principal)
		case slices.ContainsFunc(spec.NodeGroups, func(g NodeGroup) bool { return g.IAM.ARN == entry.Principal }):
			v.Errorf(at+".principal", "this is a node group's role, which gets its entry with the group; remove this")
		}
		if oneOf(v, at+".type", entry.Type, standardEntry, "EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX", "HYBRID_LINUX") && entry.Type != standardEntry {
			v.refuse(at, "EKS chooses what a node may do", "username", "groups", "policies")
		}
		for _, name := range append([]string{entry.Username}, entry.Groups...) {
			if prefix, _, _ := strings.Cut(name, ":"); prefix != name && slices.Contains([]string{"system", "eks", "aws", "amazon", "iam"}, prefix) {
				v.Errorf(at, "EKS takes no user or group that starts with %s:; for an administrator, use the policy AmazonEKSClusterAdminPolicy", prefix)
			}
		}
		for j, policy := range entry.Policies {
			if !eksNamePattern.MatchString(policy.Name) || slices.ContainsFunc(entry.Policies[:j], func(other AccessPolicy) bool { return other.Name == policy.Name }) {
				v.Errorf(fmt.Sprintf("%s.policies[%d]", at, j), "the name of one of EKS's policies is required, such as AmazonEKSViewPolicy, and only once")
			}
		}
	}
}

func (v validator) role(path string, role Role) {
	if v.arn(path+".role", role.ARN, "iam", "role"); role.ARN != "" {
		v.refuse(path, "planner never changes a role that exists", decode.Fields[OwnRole]()...)
	}
	if role.RoleName != "" && !roleNamePattern.MatchString(role.RoleName) {
		v.Errorf(path+".roleName", "%q cannot name a role; use up to 64 letters, digits and _+=,.@-", role.RoleName)
	} else if name := strings.ToLower(role.RoleName); name != "" && v.roleNames[name] {
		v.Errorf(path+".roleName", "a second role named %s; rename one, or make the role yourself and give both its ARN", role.RoleName)
	} else {
		v.roleNames[name] = true
	}
	v.permissions(path, role.Permissions)
	v.arn(path+".permissionsBoundary", role.PermissionsBoundary, "iam", "policy")
	v.tags(path+".roleTags", role.RoleTags, len(v.cluster.Spec.Provider.EKS.Tags))
	v.iamTags(path+".roleTags", role.RoleTags, v.cluster.Spec.Provider.EKS.Tags)
	for i, name := range role.WellKnown {
		oneOf(v, fmt.Sprintf("%s.wellKnown[%d]", path, i), name, slices.Sorted(maps.Keys(iampolicy.WellKnown("")))...)
	}
}

func (v validator) eksAddons(spec Spec) {
	e := spec.Provider.EKS
	for i, addon := range e.Addons {
		path := fmt.Sprintf("%s.addons[%d]", eksPath, i)
		if v.eksName(path+".name", addon.Name, maxAWSName); slices.ContainsFunc(e.Addons[:i], func(other EKSAddon) bool { return other.Name == addon.Name }) {
			v.Errorf(path+".name", "a second add-on %s; merge the two", addon.Name)
		}
		if len(addon.Configuration) > 0 && addon.Configuration[0] != '{' {
			v.Errorf(path+".configuration", "expected a mapping of names to values")
		}
		oneOf(v, path+".conflicts", addon.Conflicts, "fail", "overwrite", "preserve")
		v.tags(path+".tags", addon.Tags, len(e.Tags))
		if v.role(path, addon.Role); !addon.Grants() {
			v.refuse(path, "the add-on has no permissions, and so no role", "roleName", "permissionsBoundary", "roleTags")
		} else if len(addon.PodIdentities) > 0 {
			v.Errorf(path+".podIdentities", "the add-on has a role through OIDC too; keep one")
		}
		for name, role := range addon.PodIdentities {
			v.role(path+".podIdentities."+name, role)
		}
	}
}

func (v validator) eksServiceAccounts(e *EKS) {
	for i, account := range e.ServiceAccounts {
		path := fmt.Sprintf("%s.serviceAccounts[%d]", eksPath, i)
		if v.namespace(path+".namespace", account.Namespace); !accountPattern.MatchString(account.Name) || strings.Contains(account.Name, "*") {
			v.Errorf(path+".name", "%q cannot name a service account; use up to 63 lower-case letters, digits, dots and dashes", account.Name)
		} else if slices.ContainsFunc(e.ServiceAccounts[:i], func(other EKSServiceAccount) bool {
			return other.Namespace == account.Namespace && other.Name == account.Name
		}) {
			v.Errorf(path, "a second role for %s/%s; merge the two", account.Namespace, account.Name)
		}
		if v.role(path, account.Role); !account.Grants() && account.TargetRole == "" {
			v.Errorf(path, "its role would allow nothing; give policies, statements, wellKnown, or the ARN of a role")
		}
		if v.arn(path+".targetRole", account.TargetRole, "iam", "role"); !account.PodIdentity {
			v.refuse(path, "only podIdentity takes this", "targetRole", "disableSessionTags")
		}
		if !*account.Create {
			v.refuse(path, "planner does not create this ServiceAccount", "labels", "annotations")
		}
	}
}
