//go:build linux

package awsrig

import (
	"net/url"
	"strings"

	"github.com/beevik/etree"
)

// groupSettings are the fields of an update of a scaling group that moto ignores.
var groupSettings = []string{
	"TerminationPolicies.member.1",
	"PlacementGroup",
	"DefaultInstanceWarmup",
	"DeletionProtection",
	"InstanceMaintenancePolicy.MinHealthyPercentage",
	"InstanceMaintenancePolicy.MaxHealthyPercentage",
	"AvailabilityZoneDistribution.CapacityDistributionStrategy",
}

// keepSettings remembers what a write sets that moto would not report, and completes a request that moto would take too literally.
func (a *Account) keepSettings(c call) {
	switch c.action {
	case "CreateAutoScalingGroup", "UpdateAutoScalingGroup":
		for _, field := range groupSettings {
			if c.form.Has(field) || c.action == "CreateAutoScalingGroup" {
				a.groupFields[[2]string{c.form.Get("AutoScalingGroupName"), field}] = c.form.Get(field)
			}
		}
	case "CreateLaunchTemplateVersion":
		if c.form.Get("SourceVersion") == "1" {
			inherit(c.form, a.firstVersions[c.form.Get("LaunchTemplateId")])
		}
	case "ModifyInstanceAttribute":
		if device := c.form.Get("BlockDeviceMapping.1.DeviceName"); device != "" {
			a.deletedWithInstance[[2]string{c.form.Get("InstanceId"), device}] = c.form.Get("BlockDeviceMapping.1.Ebs.DeleteOnTermination")
		}
	}
}

// inherit gives a new version of a launch template the settings of its source that it does not override.
func inherit(version, source url.Values) {
	for field, values := range source {
		if !version.Has(field) && (strings.HasPrefix(field, "LaunchTemplateData.") || field == "VersionDescription") {
			version[field] = values
		}
	}
}

// showSettings adds what was remembered to a list.
func (a *Account) showSettings(c call, root *etree.Element) {
	switch c.action {
	case "DescribeAutoScalingGroups":
		for _, group := range root.FindElements("//AutoScalingGroups/member") {
			for _, field := range groupSettings {
				if value := a.groupFields[[2]string{text(group, "AutoScalingGroupName"), field}]; value != "" && value != "-1" {
					setAt(group, strings.TrimSuffix(field, ".1"), value)
				}
			}
		}
	case "DescribeVolumes":
		for _, attachment := range root.FindElements("//attachmentSet/item") {
			if value := a.deletedWithInstance[[2]string{text(attachment, "instanceId"), text(attachment, "device")}]; value != "" {
				set(attachment, "deleteOnTermination", value)
			}
		}
	}
}

// setAt sets the text at a path whose parts are joined by dots, and makes the elements that are missing.
func setAt(element *etree.Element, path, value string) {
	for name := range strings.SplitSeq(path, ".") {
		child := element.SelectElement(name)
		if child == nil {
			child = element.CreateElement(name)
		}
		element = child
	}
	element.SetText(value)
}
