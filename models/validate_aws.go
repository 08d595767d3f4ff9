package models

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models/sshkey"
)

const (
	awsPath = "spec.provider.aws"
	// maxAWSName fits in the key of the cloud controller's tag.
	maxAWSName = 100
	// maxTags leaves room, within a resource's 50, for planner's and AWS's own.
	maxTags = 30
)

var (
	regionPattern = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-\d+$`)
	// tagPattern is what every service takes.
	tagPattern     = regexp.MustCompile(`^[\pL\pN\pZ_.:/=+@-]*$`)
	accountPattern = regexp.MustCompile(`^[-a-z0-9.*]{1,63}$`)
	sidPattern     = regexp.MustCompile(`^[A-Za-z0-9]*$`)
)

func (v validator) aws(spec Spec) {
	a := spec.Provider.AWS
	if name := v.cluster.Metadata.Name; len(validation.IsDNS1123Subdomain(name)) > 0 || len(name) > maxAWSName {
		v.Errorf("metadata.name", "%q cannot be a name; use up to %d lower-case letters, digits, and inner dashes and dots", name, maxAWSName)
	}
	if spec.Network.CNI == nodeconfig.Bridge {
		v.Errorf("spec.network.cni", "the bridge network is the local provider's; use cilium, calico, flannel or none")
	}
	if v.site(spec); !a.HasOwnVPC() && !v.Has("spec.network.cidr") && (a.VPC != "" || !slices.ContainsFunc(a.Subnets, func(s Subnet) bool { return s.ID == "" })) {
		v.Errorf("spec.network.cidr", "the range of %s is required", cmp.Or(a.VPC, "the VPC"))
	}
	v.disk(awsPath+".etcdVolume", a.EtcdVolume)
	v.api(spec)
	v.ssh(spec)
	v.iam(spec)
	for i, group := range spec.NodeGroups {
		v.awsGroup(fmt.Sprintf("%s[%d]", groupsPath, i), group)
	}
}

func (v validator) site(spec Spec) {
	a, path := spec.Provider.AWSSettings(), spec.Provider.Path()
	if !regionPattern.MatchString(a.Region) {
		v.Errorf(path+".region", "%q is not a region, such as eu-west-1", a.Region)
	}
	v.awsNetwork(spec)
	v.access("spec.network.apiAccess", spec.Network.APIAccess)
	v.access("spec.network.sshAccess", spec.Network.SSHAccess)
	v.access("spec.network.nodePortAccess", spec.Network.NodePortAccess)
	v.tags(path+".tags", a.Tags, 0)
	v.iamTags(path+".tags", a.Tags, nil)
}

// id checks the form of one of AWS's. It leaves an empty one alone.
func (v validator) id(path, id string, prefixes ...string) {
	prefix, rest, _ := strings.Cut(id, "-")
	if id != "" && (!slices.Contains(prefixes, prefix) || !namePattern.MatchString(rest)) {
		v.Errorf(path, "%q is not an ID that starts with %s-", id, strings.Join(prefixes, "-, "))
	}
}

func (v validator) ids(path string, ids []string, prefix string) {
	for i, id := range ids {
		v.id(fmt.Sprintf("%s[%d]", path, i), cmp.Or(id, " "), prefix)
	}
}

// arn checks that text is an ARN of a service's resource. It leaves an empty one alone.
func (v validator) arn(path, text, service, resource string) {
	if parts := strings.SplitN(text, ":", 6); text != "" && (len(parts) < 6 || parts[0] != "arn" || parts[2] != service || !strings.HasPrefix(parts[5], resource+"/")) {
		v.Errorf(path, "%q is not an ARN of the form arn:aws:%s:...:%s/NAME", text, service, resource)
	}
}

// access checks ranges, and IDs that start with pl- or one of the other prefixes.
func (v validator) access(path string, sources []string, prefixes ...string) {
	for i, source := range sources {
		at := fmt.Sprintf("%s[%d]", path, i)
		switch prefix, err := netip.ParsePrefix(source); {
		case slices.Index(sources, source) < i:
			v.Errorf(at, "%s is listed twice; keep one", source)
		case slices.Contains(append(prefixes, "pl"), strings.Split(source, "-")[0]):
			v.id(at, source, strings.Split(source, "-")[0])
		case err != nil:
			v.Errorf(at, "%q is neither a range, such as 203.0.113.7/32, nor the ID of a prefix list", source)
		case prefix.Masked().String() != source:
			v.Errorf(at, "AWS would store %s as %s; write that", source, prefix.Masked())
		}
	}
}

func (v validator) tags(path string, tags map[string]string, inherited int) {
	if len(tags) > 0 && len(tags)+inherited > maxTags {
		v.Errorf(path, "%d tags leave no room for planner's own; use at most %d", len(tags)+inherited, maxTags)
	}
	for key, value := range tags {
		reserved := slices.ContainsFunc([]string{"aws:", "planner/", "kubernetes.io/cluster/", "karpenter.sh/"}, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(key), prefix) })
		if (reserved && key != "karpenter.sh/discovery") || key == "KubernetesCluster" {
			v.Errorf(path+"."+key, "this tag says whose a resource is, and is not the spec's to set")
		} else if key == "" || len(key) > 128 || len(value) > 256 || !tagPattern.MatchString(key+value) {
			v.Errorf(path+"."+key, "a tag takes letters, digits, spaces and _.:/=+-@, up to 128 in its key and 256 in its value")
		}
	}
}

// iamTags checks those that reach a role, beside planner's Name and the inherited ones.
func (v validator) iamTags(path string, tags, inherited map[string]string) {
	taken := append(slices.Sorted(maps.Keys(inherited)), "Name")
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if i := slices.IndexFunc(taken, func(other string) bool { return other != key && strings.EqualFold(other, key) }); i >= 0 {
			v.Errorf(path+"."+key, "IAM takes this for the same key as %s, which a role has too; write it that way, or rename it", taken[i])
		}
		taken = append(taken, key)
	}
}

func (v validator) disk(path string, disk Disk) {
	provisioned := disk.Type == "io1" || disk.Type == "io2"
	switch {
	case !oneOf(v, path+".type", disk.Type, "gp2", "gp3", "io1", "io2", "sc1", "st1", "standard"):
	case disk.Size < 1 || disk.Size > 65536:
		v.Errorf(path+".size", "a size from 1 to 65536 GiB is required")
	case disk.IOPS < 0 || (disk.IOPS > 0 && !provisioned && disk.Type != "gp3"):
		v.Errorf(path+".iops", "only gp3, io1 and io2 take IOPS, and only a positive number")
	case disk.IOPS == 0 && provisioned:
		v.Errorf(path+".iops", "%s needs its IOPS", disk.Type)
	case disk.Throughput != 0 && (disk.Type != "gp3" || disk.Throughput < 125):
		v.Errorf(path+".throughput", "only gp3 takes a throughput, of 125 MiB/s or more")
	}
}

func (v validator) api(spec Spec) {
	const path = awsPath + ".api"
	api := spec.Provider.AWS.API
	v.ids(path+".securityGroups", api.SecurityGroups, "sg")
	if api.DNS != nil && (len(validation.IsDNS1123Subdomain(api.DNS.Name)) > 0 || !strings.Contains(api.DNS.Name, ".")) {
		v.Errorf(path+".dns.name", "%q is not a lower-case host name, such as api.example.com", api.DNS.Name)
	}
	if !*api.Public {
		v.cluster.warnf(path, "the API server has no public address, so planner must run inside the VPC, or with --cloud-only; network.apiAccess gives it one")
	} else if len(spec.Network.APIAccess)+len(api.SecurityGroups) == 0 {
		v.Errorf(path+".public", "nobody could reach this; list some ranges in network.apiAccess")
	}
}

func (v validator) publicKey(path, text string) {
	if _, _, err := sshkey.Parse(text); text != "" && err != nil {
		v.Errorf(path, "%v", err)
	}
}

func (v validator) ssh(spec Spec) {
	const path = awsPath + ".ssh"
	settings := spec.Provider.AWS.SSH
	if v.publicKey(path+".publicKey", settings.PublicKey); settings.PublicKey != "" && settings.KeyName != "" {
		v.Errorf(path+".keyName", "keep either this or publicKey")
	}
	hasBastion := slices.ContainsFunc(spec.NodeGroups, func(g NodeGroup) bool { return g.Role == nodeconfig.Bastion })
	if balancer := settings.LoadBalancer; balancer != nil {
		if v.ids(path+".loadBalancer.securityGroups", balancer.SecurityGroups, "sg"); !hasBastion {
			v.Errorf(path+".loadBalancer", "this is for a group with `role: bastion`; add one, or remove this")
		}
	}
	if hasBastion && settings.KeyName+settings.PublicKey == "" {
		v.cluster.warnf(path, "there is a bastion and no SSH key, so only EC2 Instance Connect, or a key in userData, can log in")
	}
}

func (v validator) iam(spec Spec) {
	const path = awsPath + ".iam"
	a := spec.Provider.AWS
	v.arn(awsPath+".permissionsBoundary", a.PermissionsBoundary, "iam", "policy")
	for role, field := range map[nodeconfig.Role]string{nodeconfig.ControlPlane: ".controlPlane", nodeconfig.Worker: ".worker", nodeconfig.Bastion: ".bastion"} {
		extra := a.IAM.For(role)
		v.permissions(path+field, extra)
		if len(extra.Policies)+len(extra.Statements) > 0 && !slices.ContainsFunc(spec.NodeGroups, func(g NodeGroup) bool {
			return cmp.Or(g.Role, nodeconfig.Worker) == role && g.InstanceProfile == ""
		}) {
			v.cluster.warnf(path+field, "no group has planner's %s role, so nothing gets these permissions", role)
		}
	}
	if a.Issuer != nil {
		v.issuer(awsPath+".issuer", *a.Issuer)
	} else if len(a.ServiceAccounts) > 0 {
		v.Errorf(awsPath+".serviceAccounts", "IAM must be able to check a pod's token; set %s.issuer.bucket", awsPath)
	}
	v.serviceAccounts(awsPath+".serviceAccounts", a.ServiceAccounts)
}

// For returns what a role of machine gets.
func (i IAM) For(role nodeconfig.Role) Permissions {
	return map[nodeconfig.Role]Permissions{nodeconfig.ControlPlane: i.ControlPlane, nodeconfig.Worker: i.Worker, nodeconfig.Bastion: i.Bastion}[role]
}

func (v validator) permissions(path string, permissions Permissions) {
	for i, policy := range permissions.Policies {
		v.arn(fmt.Sprintf("%s.policies[%d]", path, i), cmp.Or(policy, " "), "iam", "policy")
	}
	for i, s := range permissions.Statements {
		at := fmt.Sprintf("%s.statements[%d]", path, i)
		oneOf(v, at+".Effect", s.Effect, "Allow", "Deny")
		switch {
		case (len(s.Action) == 0) == (len(s.NotAction) == 0) || (len(s.Resource) == 0) == (len(s.NotResource) == 0):
			v.Errorf(at, "a statement has either Action or NotAction, and either Resource or NotResource")
		case len(s.Principal) > 0:
			v.Errorf(at+".Principal", "a role's own policy names no principal; remove this")
		case !sidPattern.MatchString(s.Sid) || strings.HasPrefix(s.Sid, "Planner") || strings.HasPrefix(s.Sid, "Statement"):
			v.Errorf(at+".Sid", "a Sid is letters and digits, and those that start with Planner or Statement are taken")
		case s.Sid != "" && slices.ContainsFunc(permissions.Statements[:i], func(other iampolicy.Statement) bool { return other.Sid == s.Sid }):
			v.Errorf(at+".Sid", "a second statement named %s; rename one", s.Sid)
		}
		for _, action := range slices.Concat(s.Action, s.NotAction) {
			if action != "*" && !strings.Contains(action, ":") {
				v.Errorf(at, "%q is not an action, such as s3:GetObject", action)
			}
		}
		for _, resource := range slices.Concat(s.Resource, s.NotResource) {
			if resource != "*" && !strings.HasPrefix(resource, "arn:") {
				v.Errorf(at, "%q is neither an ARN nor *", resource)
			}
		}
	}
}

var issuerPrefix = regexp.MustCompile(`^[\w./-]{0,100}$`)

func (v validator) issuer(path string, issuer Issuer) {
	if address, err := store.ParseURL(issuer.Bucket); err != nil || strings.Contains(issuer.Bucket, "?") || !issuerPrefix.MatchString(address.Prefix) {
		v.Errorf(path+".bucket", "s3://BUCKET or s3://BUCKET/PREFIX is required: a bucket in the cluster's region that everyone may read")
	} else if own, err := store.ParseURL(v.cluster.Spec.Store); err == nil && own.Bucket == address.Bucket {
		v.Errorf(path+".bucket", "everyone must be able to read this bucket, and it holds the cluster's keys; use another")
	}
	for _, flag := range []string{"service-account-issuer", "service-account-jwks-uri", "api-audiences"} {
		if _, set := v.cluster.Spec.Kubernetes.APIServer.Args[flag]; set {
			v.Errorf(apiServerPath+".args."+flag, "planner sets this: it follows from %s", path)
		}
	}
}

func (v validator) serviceAccounts(path string, roles []ServiceAccountRole) {
	for i, role := range roles {
		at := fmt.Sprintf("%s[%d]", path, i)
		if !accountPattern.MatchString(role.Namespace) || !accountPattern.MatchString(role.Name) {
			v.Errorf(at, "expected a service account's name and its namespace; either may hold a *")
		} else if slices.ContainsFunc(roles[:i], func(other ServiceAccountRole) bool {
			return other.Namespace == role.Namespace && other.Name == role.Name
		}) {
			v.Errorf(at, "a second role for %s/%s; merge the two", role.Namespace, role.Name)
		}
		if v.permissions(at, role.Permissions); len(role.Policies)+len(role.Statements) == 0 {
			v.Errorf(at, "its role would allow nothing; give policies or statements")
		}
	}
}
