package aws

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/sshkey"
)

// maxUserTags leaves room, within a resource's 50, for planner's and AWS's own.
const maxUserTags = 30

var (
	// tagPattern has the characters that every service takes.
	tagPattern          = regexp.MustCompile(`^[\pL\pN\pZ_.:/=+@-]*$`)
	sidPattern          = regexp.MustCompile(`^[A-Za-z0-9]*$`)
	reservedTagPrefixes = []string{"aws:", "planner/", "kubernetes.io/cluster/", "karpenter.sh/"}
)

// A Validator has the checks that the aws and eks providers share.
type Validator struct {
	models.Validator
	settings *models.AWSSettings
}

// NewValidator returns the Validator of a cluster on either provider.
func NewValidator(shared models.Validator) Validator {
	return Validator{Validator: shared, settings: shared.Cluster.Spec.Provider.AWSSettings()}
}

// CheckSettings checks the region, the VPC and its subnets, the access lists and the tags.
func (v Validator) CheckSettings() {
	if !environment.RegionPattern.MatchString(v.settings.Region) {
		v.Errorf(v.ProviderPath+".region", "%q is not a region, such as eu-west-1", v.settings.Region)
	}
	v.vpc()
	v.sharedRoutes()
	v.ingress()
	access := v.Cluster.Spec.Network
	v.CheckSources("spec.network.apiAccess", access.APIAccess)
	v.CheckSources("spec.network.sshAccess", access.SSHAccess)
	v.CheckSources("spec.network.nodePortAccess", access.NodePortAccess)
	v.CheckTags(v.ProviderPath+".tags", v.settings.Tags, nil)
	v.CheckRoleTags(v.ProviderPath+".tags", v.settings.Tags, nil)
}

// optionalID checks an ID unless it is empty.
func (v Validator) optionalID(path, id string, prefixes ...string) {
	if id != "" {
		v.CheckID(path, id, prefixes...)
	}
}

// CheckID checks that an ID is one of the prefixes, a dash, and then a plain name.
func (v Validator) CheckID(path, id string, prefixes ...string) {
	prefix, rest, _ := strings.Cut(id, "-")
	if !slices.Contains(prefixes, prefix) || !models.IsPlainName(rest) {
		v.Errorf(path, "%q is not an ID that starts with %s-", id, strings.Join(prefixes, "-, "))
	}
}

// CheckSecurityGroups checks a list of security groups' IDs.
func (v Validator) CheckSecurityGroups(path string, ids []string) {
	for i, id := range ids {
		v.CheckID(fmt.Sprintf("%s[%d]", path, i), id, "sg")
	}
}

// CheckARN checks that text is the ARN of a service's resource, unless it is empty.
func (v Validator) CheckARN(path, text, service, resource string) {
	if text != "" {
		v.requiredARN(path, text, service, resource)
	}
}

func (v Validator) requiredARN(path, text, service, resource string) {
	parts := strings.SplitN(text, ":", 6)
	if len(parts) < 6 || parts[0] != "arn" || parts[2] != service || !strings.HasPrefix(parts[5], resource+"/") {
		v.Errorf(path, "%q is not an ARN of the form arn:aws:%s:...:%s/NAME", text, service, resource)
	}
}

// CheckSources checks a list of ranges, prefix lists' IDs, and IDs that have one of the other prefixes.
func (v Validator) CheckSources(path string, sources []string, otherPrefixes ...string) {
	for i, source := range sources {
		at := fmt.Sprintf("%s[%d]", path, i)
		idPrefix, _, _ := strings.Cut(source, "-")
		addresses, err := netip.ParsePrefix(source)
		switch {
		case slices.Contains(sources[:i], source):
			v.Errorf(at, "%s is listed twice; keep one", source)
		case idPrefix == "pl" || slices.Contains(otherPrefixes, idPrefix):
			v.CheckID(at, source, idPrefix)
		case err != nil:
			v.Errorf(at, "%q is neither a range, such as 203.0.113.7/32, nor the ID of a prefix list", source)
		case addresses.Masked().String() != source:
			v.Errorf(at, "AWS would store %s as %s; write that", source, addresses.Masked())
		}
	}
}

// CheckTags checks the tags of a resource that also gets the inherited ones.
func (v Validator) CheckTags(path string, tags, inherited map[string]string) {
	total := len(tags) + len(inherited)
	if len(tags) > 0 && total > maxUserTags {
		v.Errorf(path, "%d tags leave no room for planner's own; use at most %d", total, maxUserTags)
	}
	for key, value := range tags {
		switch {
		case isReservedTag(key):
			v.Errorf(path+"."+key, "this tag says whose a resource is, and is not the spec's to set")
		case key == "" || len(key) > 128 || len(value) > 256 || !tagPattern.MatchString(key+value):
			v.Errorf(path+"."+key, "a tag takes letters, digits, spaces and _.:/=+-@, up to 128 in its key and 256 in its value")
		}
	}
}

func isReservedTag(key string) bool {
	if key == "karpenter.sh/discovery" {
		return false
	}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(strings.ToLower(key), prefix) }
	return key == "KubernetesCluster" || slices.ContainsFunc(reservedTagPrefixes, hasPrefix)
}

// CheckRoleTags checks that no two keys of a role's tags differ only in case. A role also has the inherited tags, and planner's Name.
func (v Validator) CheckRoleTags(path string, tags, inherited map[string]string) {
	taken := append(slices.Sorted(maps.Keys(inherited)), "Name")
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		differsInCase := func(other string) bool { return other != key && strings.EqualFold(other, key) }
		if i := slices.IndexFunc(taken, differsInCase); i >= 0 {
			v.Errorf(path+"."+key, "IAM takes this for the same key as %s, which a role has too; write it that way, or rename it", taken[i])
		}
		taken = append(taken, key)
	}
}

func (v Validator) disk(path string, disk models.Disk) {
	if !models.OneOf(v, path+".type", disk.Type, "gp2", "gp3", "io1", "io2", "sc1", "st1", "standard") {
		return
	}
	provisioned := disk.Type == "io1" || disk.Type == "io2"
	switch {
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

// CheckPublicKey checks that EC2 can import an SSH key, unless it is empty.
func (v Validator) CheckPublicKey(path, text string) {
	if text == "" {
		return
	}
	if _, _, err := sshkey.Parse(text); err != nil {
		v.Errorf(path, "%v", err)
	}
}

// CheckPermissions checks the managed policies and the statements of a role.
func (v Validator) CheckPermissions(path string, permissions models.Permissions) {
	for i, arn := range permissions.Policies {
		v.requiredARN(fmt.Sprintf("%s.policies[%d]", path, i), arn, "iam", "policy")
	}
	for i, statement := range permissions.Statements {
		v.statement(fmt.Sprintf("%s.statements[%d]", path, i), statement, permissions.Statements[:i])
	}
}

func (v Validator) statement(path string, s iampolicy.Statement, earlier []iampolicy.Statement) {
	models.OneOf(v, path+".Effect", s.Effect, "Allow", "Deny")
	switch {
	case (len(s.Action) == 0) == (len(s.NotAction) == 0) || (len(s.Resource) == 0) == (len(s.NotResource) == 0):
		v.Errorf(path, "a statement has either Action or NotAction, and either Resource or NotResource")
	case len(s.Principal) > 0:
		v.Errorf(path+".Principal", "a role's own policy names no principal; remove this")
	case !sidPattern.MatchString(s.Sid) || strings.HasPrefix(s.Sid, "Planner") || strings.HasPrefix(s.Sid, "Statement"):
		v.Errorf(path+".Sid", "a Sid is letters and digits, and those that start with Planner or Statement are taken")
	case s.Sid != "" && slices.ContainsFunc(earlier, func(other iampolicy.Statement) bool { return other.Sid == s.Sid }):
		v.Errorf(path+".Sid", "a second statement named %s; rename one", s.Sid)
	}
	for _, action := range slices.Concat(s.Action, s.NotAction) {
		if action != "*" && !strings.Contains(action, ":") {
			v.Errorf(path, "%q is not an action, such as s3:GetObject", action)
		}
	}
	for _, resource := range slices.Concat(s.Resource, s.NotResource) {
		if resource != "*" && !strings.HasPrefix(resource, "arn:") {
			v.Errorf(path, "%q is neither an ARN nor *", resource)
		}
	}
}
