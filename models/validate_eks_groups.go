package models

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/eks/eksboot"
	"github.com/planner/planner/internal/text/decode"
)

const (
	maxEKSGroupName = 63
	maxManagedTypes = 20
)

var templateVersionPattern = regexp.MustCompile(`^([1-9]\d*)?$`)

// templateFields go into planner's own launch template.
var templateFields = []string{
	"image", "rootVolume", "volumes", "securityGroupOverride", "securityGroups", "publicIP", "metadataHopLimit", "detailedMonitoring", "cpuCredits", "tenancy", "ebsOptimized",
	"kubelet", "userData", "overrideBootstrap", "bottlerocket", "ssh", "ssm", "efa", "placementGroup",
}

func (v validator) eksGroups(spec Spec) {
	for i, group := range spec.NodeGroups {
		path := fmt.Sprintf("%s[%d]", groupsPath, i)
		v.eksName(path+".name", group.Name, maxEKSGroupName)
		if v.uniqueName(i); group.Role != nodeconfig.Worker {
			v.Errorf(path+".role", "AWS runs the control plane, so every group on EKS is of workers; remove this group")
			continue
		}
		v.cloudGroup(path, group, Managed, ScalingGroup, Karpenter)
		v.labels(path, group)
		v.kubelet(path+".kubelet", group)
		v.refuse(path, "planner does this by itself, or not at all, on EKS", "autoscale", "compressUserData")
		v.eksSize(path, group)
		v.eksMachines(path, group)
		if oneOf(v, path+".family", group.Family, eksboot.Families...) {
			v.family(path, group)
		}
		shared := group.SharedIdentity()
		if j := slices.IndexFunc(spec.NodeGroups[:i], func(other NodeGroup) bool {
			return shared != "" && other.SharedIdentity() == shared && (other.Family.System() == eksboot.Windows) != (group.Family.System() == eksboot.Windows)
		}); j >= 0 {
			v.Errorf(path, "%s has the same role, and EKS lets a role in for Windows or for Linux; give one of them its own", spec.NodeGroups[j].Name)
		}
		if group.Manager == Managed {
			v.managed(path, group)
			v.managedRollout(path+".rollout", group)
		} else {
			v.rollout(path+".rollout", group)
			v.refuse(path, "EKS does not manage this group", decode.Fields[ManagedOnly]()...)
		}
		if group.Manager == Karpenter {
			v.refuse(path, "Karpenter launches this group's machines", "desired", "ssh.keyName", "ssh.publicKey", "ssh.publicKeyFile", "efa", "placementGroup")
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(nodeconfig.ReservedLabels(group.Labels))) {
			v.Errorf(path+".labels."+key, "a kubelet may not give itself this label, and would not start; use a name outside kubernetes.io and k8s.io")
		}
	}
	if len(spec.NodeGroups) == 0 {
		v.cluster.warnf(groupsPath, "there are no node groups, so no pod will run")
	} else if !slices.ContainsFunc(spec.NodeGroups, func(g NodeGroup) bool { return g.Manager != Karpenter }) {
		v.Errorf(groupsPath, "Karpenter needs a group that it does not manage, to run on; add one")
	}
}

func (v validator) eksSize(path string, group NodeGroup) {
	if count := *group.Count; count < 0 || count > maxCount {
		v.Errorf(path, "its size, %d, is not between 0 and %d", count, maxCount)
	} else if desired := group.Desired; desired != nil && group.Max != nil && (*desired < count || *desired > *group.Max) {
		v.Errorf(path+".desired", "%d is not between the minimum, %d, and the maximum, %d", *desired, count, *group.Max)
	}
}

func (v validator) eksMachines(path string, group NodeGroup) {
	if v.role(path+".iam", group.IAM.Role); group.InstanceProfile != "" {
		v.refuse(path, "the instance profile has its own role", "iam")
	} else if group.IAM.ARN != "" {
		v.refuse(path+".iam", "planner never changes a role that exists", "defaultPolicies")
	}
	v.publicKey(path+".ssh.publicKey", group.SSH.PublicKey)
	v.access(path+".ssh.from", group.SSH.From, "sg")
	if keys := slices.DeleteFunc([]string{group.SSH.KeyName, group.SSH.PublicKey, group.SSH.PublicKeyFile}, func(key string) bool { return key == "" }); len(keys) > 1 {
		v.Errorf(path+".ssh", "machines take one key; keep one of keyName, publicKey and publicKeyFile")
	}
	if !group.EFA {
		return
	}
	var zones []string
	for _, name := range group.Subnets {
		zones = append(zones, v.cluster.Spec.Provider.EKS.Subnet(name).Zone)
	}
	if len(slices.Compact(zones)) > 1 || (len(group.Subnets) > 1 && zones[0] == "") {
		v.Errorf(path+".efa", "EFA does not cross zones; give the group one zone, or one subnet")
	}
}

func (v validator) family(path string, group NodeGroup) {
	spec, system := v.cluster.Spec, group.Family.System()
	v.userData(path+".userData", group.UserData, group.Family.PartTypes())
	switch {
	case group.LaunchTemplate != nil:
		return
	case group.Family == eksboot.AL2 && group.Image == "" && minorOf(spec.Kubernetes.Version) > eksboot.LastAL2Minor:
		v.Errorf(path+".family", "AL2's last image is for Kubernetes 1.%d; use %s", eksboot.LastAL2Minor, eksboot.AL2023)
	case group.Manager == Karpenter && system != eksboot.AL2023 && system != eksboot.Bottlerocket:
		v.Errorf(path+".family", "planner gives Karpenter %s or %s", eksboot.AL2023, eksboot.Bottlerocket)
	case system == eksboot.Windows && !slices.ContainsFunc(spec.Provider.EKS.Addons, func(a EKSAddon) bool { return a.Name == VPCAddon }):
		v.Errorf(path+".family", "Windows nodes get their pods' addresses through the add-on %s; add it", VPCAddon)
	}
	for _, problem := range group.Boot().Problems() {
		v.Errorf(path+"."+problem.Field, "%s", problem.Why)
	}
}

func (v validator) managedRollout(path string, group NodeGroup) {
	v.refuse(path, "EKS adds the spares and drains the nodes", "maxSurge", "drainTimeout")
	r := group.Rollout
	switch given := cmp.Or(r.MaxUnavailable, r.MaxUnavailablePercent); {
	case r.MaxUnavailable != 0 && r.MaxUnavailablePercent != 0:
		v.Errorf(path, "keep either the number or the percentage")
	case (v.Has(path+".maxUnavailable") || v.Has(path+".maxUnavailablePercent")) && (given < 1 || given > 100):
		v.Errorf(path, "EKS takes from 1 to 100")
	case r.MaxUnavailable > max(1, *group.Max):
		v.Errorf(path+".maxUnavailable", "%d is more than the group's maximum, %d", r.MaxUnavailable, *group.Max)
	}
}

func (v validator) managed(path string, group NodeGroup) {
	v.refuse(path, "EKS runs this group's scaling group", "suspendedProcesses", "targetGroups", "loadBalancers", "capacityRebalance", "scaleInProtection", "maxInstanceLifetime")
	v.refuse(path+".spot", "EKS chooses spot instances by its own rules", decode.Fields[Spot]()...)
	v.refuse(path, "EKS makes a managed group's instance profile from iam.role", "instanceProfile")
	spec := v.cluster.Spec
	hasCNI := spec.Network.CNI != nodeconfig.VPCCNI || slices.ContainsFunc(spec.Provider.EKS.Addons, func(a EKSAddon) bool { return a.Name == VPCAddon })
	if size := cmp.Or(group.Desired, group.Min); !hasCNI && *size > 0 {
		v.Errorf(path, "nothing installs a pod network, so these nodes would never be Ready and EKS would fail the group; add the add-on %s", VPCAddon)
	}
	if len(group.Types()) > maxManagedTypes {
		v.Errorf(path+".machineTypes", "EKS takes at most %d types", maxManagedTypes)
	}
	if *group.Max == 0 {
		v.Errorf(path, "EKS needs a maximum of at least 1; for an empty group, give min: 0, desired: 0 and max: 1")
	}
	for key, value := range group.Labels {
		if value == "" {
			v.Errorf(path+".labels."+key, "EKS takes no empty value for a managed group's label; give it one, such as \"true\"")
		} else if len(key) > 63 || strings.HasPrefix(key, "eks.amazonaws.com/") {
			v.Errorf(path+".labels."+key, "EKS takes a label's name up to 63 characters, and outside eks.amazonaws.com")
		}
	}
	if group.HasOwnImage() && group.LaunchTemplate == nil {
		v.refuse(path, "the group does not use one of EKS's own images", "releaseVersion")
	} else if minor := v.cluster.Spec.Kubernetes.Minor(); group.ReleaseVersion != "" && group.Family.System() != eksboot.Bottlerocket && !strings.HasPrefix(group.ReleaseVersion, minor) {
		v.Errorf(path+".releaseVersion", "%s is not a release of Kubernetes %s", group.ReleaseVersion, minor)
	}
	if template := group.LaunchTemplate; template != nil {
		v.refuse(path, "the group has a launch template of its own", templateFields...)
		if v.id(path+".launchTemplate.id", cmp.Or(template.ID, " "), "lt"); !templateVersionPattern.MatchString(template.Version) {
			v.Errorf(path+".launchTemplate.version", "%q is not a version's number; leave it out for the default version", template.Version)
		}
	}
}
