//go:build linux

package awsrig

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/beevik/etree"

	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/testing/testrig"
)

// rules holds what the proxy must remember to behave as AWS does.
type rules struct {
	plannerPolicy, readerPolicy iampolicy.Policy
	replays                     map[string]replay
	// born is when each object was made, by ID.
	born map[string]time.Time
	// userData is by template and version, since moto fails to launch from a second version that has any.
	userData map[string]string
	// versions are those that instances were launched from.
	versions map[string]string
	// groupFields are those of scaling groups that moto forgets, by group and field.
	groupFields map[[2]string]string
	// mixes are the fields of each scaling group's MixedInstancesPolicy.
	mixes map[string]url.Values
}

// moto rounds both shares of a mixed group down, and so launches too few; it is told that none is a spot instance.
const onDemandShare = "MixedInstancesPolicy.InstancesDistribution.OnDemandPercentageAboveBaseCapacity"

var forgottenFields = []string{"CapacityRebalance", "MaxInstanceLifetime", onDemandShare}

type replay struct {
	request string
	reply
}

func newRules(t testing.TB) rules {
	const reads, writes, denial = "docs/aws-policy-read.json", "docs/aws-policy-write.json", "examples/ci/deny-keys.json"
	return rules{managed(t, reads, writes), managed(t, reads, denial), map[string]replay{}, map[string]time.Time{}, map[string]string{}, map[string]string{}, map[[2]string]string{}, map[string]url.Values{}}
}

// managed joins policies that IAM would take as managed ones, even with the longest names for two buckets.
func managed(t testing.TB, paths ...string) iampolicy.Policy {
	all := iampolicy.Policy{}
	for _, path := range paths {
		data, err := os.ReadFile(testrig.Root(path))
		testrig.Must(t, err)
		document := strings.Join(strings.Fields(string(data)), "")
		if size := len(document) + strings.Count(document, "BUCKET")*2*len(`"arn:aws:s3:::/*",`+strings.Repeat("b", 63)); size > 6144 {
			t.Fatalf("%s can reach %d characters", path, size)
		}
		maps.Copy(all, iampolicy.Parse(strings.ReplaceAll(string(data), "BUCKET", "store-*")))
	}
	return all
}

func (a *Account) enforce(c call) reply {
	if answer, answered := a.standIn(c); answered {
		return answer
	} else if c.form == nil {
		return a.forward(c)
	} else if c.isRead() {
		return a.read(c)
	}
	token, request := c.form.Get("ClientToken"), c.form.Encode()
	if earlier, seen := a.replays[c.action+token]; seen && earlier.request != request {
		return c.reject("IdempotentParameterMismatch", "The token was used with other parameters.")
	} else if seen {
		return a.replay(c, earlier.reply)
	} else if code, why := a.objection(c); code != "" {
		return c.reject(code, why)
	}
	answer := a.write(c)
	if !answer.ok() {
		return answer
	} else if token != "" {
		a.replays[c.action+token] = replay{request, answer}
	}
	if path := createdID[c.action]; path != "" {
		a.born[text(answer.root(), path)] = time.Now()
	}
	return answer
}

// replay answers with the earlier object, as it is now.
func (a *Account) replay(c call, earlier reply) reply {
	return earlier.edited(func(root *etree.Element) {
		switch id := text(root, cmp.Or(createdID[c.action], "none")); c.action {
		case "CreateNatGateway":
			set(root.SelectElement("natGateway"), "state", text(a.ask("ec2:DescribeNatGateways", "NatGatewayId.1", id), "//state"))
		case "CreateVolume":
			if text(a.ask("ec2:DescribeVolumes", "VolumeId.1", id), "//volumeId") == "" {
				set(root, "status", "deleted")
			}
		}
	})
}

// keepMix repeats a group's policy in an update that leaves it out: AWS keeps it, and moto would not.
func (a *Account) keepMix(c call) {
	group, mix := c.form.Get("AutoScalingGroupName"), maps.Clone(c.form)
	maps.DeleteFunc(mix, func(field string, _ []string) bool { return !strings.HasPrefix(field, "MixedInstancesPolicy.") })
	if len(mix) > 0 || c.form.Has("LaunchTemplate.LaunchTemplateId") {
		a.mixes[group] = mix
	} else if c.action == "UpdateAutoScalingGroup" {
		maps.Copy(c.form, a.mixes[group])
	}
}

func (a *Account) write(c call) reply {
	switch data := c.form.Get("LaunchTemplateData.UserData"); {
	case c.action == "CreateLaunchTemplateVersion" && data != "":
		c.form.Del("LaunchTemplateData.UserData")
		answer := a.forward(c)
		a.userData[c.form.Get("LaunchTemplateId")+"/"+text(answer.root(), "//versionNumber")] = data
		return answer
	case c.service == "autoscaling" || c.action == "TerminateInstances":
		defer a.noteLaunches()
		a.keepMix(c)
		for _, field := range forgottenFields {
			if c.form.Has(field) || c.action == "CreateAutoScalingGroup" {
				a.groupFields[[2]string{c.form.Get("AutoScalingGroupName"), field}] = c.form.Get(field)
			}
		}
		if c.form.Has(onDemandShare) {
			c.form.Set(onDemandShare, "100")
		}
	case c.action == "DeleteNatGateway": // moto would keep its address for ever
		address := text(a.ask("ec2:DescribeNatGateways", "NatGatewayId.1", c.form.Get("NatGatewayId")), "//item[state='available']//allocationId")
		a.ask("ec2:DisassociateAddress", "AssociationId", text(a.ask("ec2:DescribeAddresses"), "//item[allocationId='"+address+"']/associationId"))
	}
	return a.forward(c)
}

// noteLaunches runs after each write, when every new instance is of its group's present version.
func (a *Account) noteLaunches() {
	for _, group := range a.ask("autoscaling:DescribeAutoScalingGroups", "MaxRecords", "100").FindElements("//AutoScalingGroups/member") {
		for _, instance := range group.FindElements("Instances/member") {
			if id := text(instance, "InstanceId"); a.versions[id] == "" {
				a.versions[id] = cmp.Or(text(group, "LaunchTemplate/Version"), text(group, "MixedInstancesPolicy//Version"))
			}
		}
	}
}

// objection returns the code with which AWS would refuse a write that moto takes.
func (a *Account) objection(c call) (code, why string) {
	get := c.form.Get
	for _, value := range c.form {
		if a.isHidden(value[0]) && c.key != AdminKey {
			return "InvalidID.NotFound", value[0] + " does not exist"
		}
	}
	switch c.action {
	case "CreateLaunchTemplate", "CreateLaunchTemplateVersion":
		if data, _ := base64.StdEncoding.DecodeString(get("LaunchTemplateData.UserData")); len(data) > 16384 {
			return "InvalidUserData.Malformed", "User data is limited to 16384 bytes."
		} else if strings.Contains(get("LaunchTemplateData.TagSpecification.1.Tag.2.Key"), "/") && get("LaunchTemplateData.MetadataOptions.InstanceMetadataTags") != "disabled" {
			return "InvalidParameterValue", "A key with a slash is not a valid tag key where the account puts tags in instance metadata."
		}
	case "DetachLoadBalancerTargetGroups", "DetachLoadBalancers":
		group := a.group(get("AutoScalingGroupName"))
		for field, values := range c.form {
			if group != nil && strings.Contains(field, ".member.") && !mentions(group.ChildElements(), values[0]) {
				return "ValidationError", "Trying to remove Target Groups that are not part of the group"
			}
		}
	case "CreateOpenIDConnectProvider":
		if strings.Contains(get("Url"), "s3.") && get("ThumbprintList.member.1") == "" {
			return "OpenIdIdpCommunicationError", "Could not connect to openid configuration of provider"
		}
	case "DeleteRole", "DeleteRolePolicy", "DeleteInstanceProfile", "RemoveRoleFromInstanceProfile":
		// What is missing has no path, so a policy that names one does not cover it.
		found := a.ask("iam:GetRole", "RoleName", get("RoleName"))
		if profile := get("InstanceProfileName"); profile != "" {
			found = a.ask("iam:GetInstanceProfile", "InstanceProfileName", profile)
		}
		if text(found, "//Arn") == "" && c.key == PlannerKey {
			return "AccessDenied", "not authorized to perform: " + c.String()
		} else if c.action == "RemoveRoleFromInstanceProfile" && text(found, "//RoleName") != get("RoleName") { // on which moto crashes
			return "NoSuchEntity", "The role cannot be found in the instance profile."
		}
	case "CreateAutoScalingGroup":
		if a.group(get("AutoScalingGroupName")) != nil {
			return "AlreadyExists", "AutoScalingGroup by this name already exists"
		}
	case "DeleteAutoScalingGroup":
		if group := a.group(get("AutoScalingGroupName")); group == nil {
			return "ValidationError", "AutoScalingGroup name not found"
		} else if text(group, "Instances//InstanceId") != "" && get("ForceDelete") != "true" {
			return "ResourceInUse", "You cannot delete an AutoScalingGroup while there are instances still in the group."
		}
	case "CreateLoadBalancer":
		if a.balancer("LoadBalancerName", get("Name")) != nil {
			return "DuplicateLoadBalancerName", "A load balancer with the same name exists"
		} else if c.key == PlannerKey && !allows(a.plannerPolicy, "ec2:GetSecurityGroupsForVpc", "") {
			return "AccessDenied", "not authorized to perform: ec2:GetSecurityGroupsForVpc"
		}
	case "SetSecurityGroups":
		if balancer := a.balancer("LoadBalancerArn", get("LoadBalancerArn")); balancer != nil && text(balancer, "SecurityGroups/member") == "" {
			return "InvalidConfigurationRequest", "You cannot set security groups on a network load balancer which was created without any."
		}
	case "CreateRole", "UpdateAssumeRolePolicy", "PutRolePolicy":
		if why := policyFault(cmp.Or(get("AssumeRolePolicyDocument"), get("PolicyDocument")), c.action != "PutRolePolicy"); why != "" {
			return "MalformedPolicyDocument", why
		}
	}
	return a.inUse(c)
}

func (a *Account) group(name string) *etree.Element {
	return a.ask("autoscaling:DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1", name).FindElement("//AutoScalingGroups/member")
}

func (a *Account) balancer(field, value string) *etree.Element {
	return a.ask("elasticloadbalancing:DescribeLoadBalancers").FindElement(fmt.Sprintf("//LoadBalancers/member[%s='%s']", field, value))
}

var sidPattern = regexp.MustCompile(`^[A-Za-z0-9]*$`)

func policyFault(document string, isTrust bool) string {
	if len(document) > 10240 || !strings.Contains(document, "2012-10-17") {
		return "The policy is too long, or lacks its version."
	}
	for sid, s := range iampolicy.Parse(document) {
		switch {
		case !sidPattern.MatchString(sid) || (s.Effect != "Allow" && s.Effect != "Deny") || len(s.Action)+len(s.NotAction) == 0:
			return "Syntax errors in policy."
		case isTrust == (len(s.Principal) == 0) || isTrust == (len(s.Resource)+len(s.NotResource) > 0):
			return "A trust policy has principals, and any other has resources."
		}
	}
	return ""
}
