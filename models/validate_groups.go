package models

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/userdata"
)

const (
	groupsPath = "spec.nodeGroups"
	maxCount   = 10_000
	// maxSurge keeps a spare's number within its group's block of addresses.
	maxSurge = 25
	// maxParts keeps the numbers that order them within three digits.
	maxParts = 999

	evenQuorum = "%d control planes is an even number, which gives etcd no safer a quorum; use %d or %d"
)

var partNamePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func (v validator) groups(spec Spec) {
	var controlPlanes []string
	var workers, members, total int
	roles := []nodeconfig.Role{nodeconfig.ControlPlane, nodeconfig.Worker}
	if spec.Provider.Local == nil && spec.Provider.Hetzner == nil {
		roles = append(roles, nodeconfig.Bastion)
	}
	rolesKnown := true
	for i, group := range spec.NodeGroups {
		path := fmt.Sprintf("%s[%d]", groupsPath, i)
		v.name(path+".name", group.Name)
		v.uniqueName(i)
		rolesKnown = oneOf(v, path+".role", group.Role, roles...) && !v.Broken(path+".role") && rolesKnown

		count := *group.Count
		switch {
		case count < 0 || count > maxCount:
			field := ".count"
			if v.Has(path + ".min") {
				field = ".min"
			}
			v.Errorf(path+field, "%d is not between 0 and %d", count, maxCount)
			count = 0
		case group.Role == nodeconfig.ControlPlane && count%2 == 0 && spec.Provider.AWS == nil:
			v.Errorf(path+".count", evenQuorum, count, max(1, count-1), max(3, count+1))
		}
		if total += count; group.Role == nodeconfig.ControlPlane {
			controlPlanes, members = append(controlPlanes, path), members+count
		} else if group.Role == nodeconfig.Worker {
			workers += max(count, *cmp.Or(group.Max, new(0)))
			if group.Manager == Karpenter && group.Max == nil {
				workers++
			}
		}
		v.labels(path, group)
		v.rollout(path+".rollout", group)
		v.kubelet(path+".kubelet", group)
		v.userData(path+".userData", group.UserData, userdata.Types)
	}

	if spec.Provider == (Provider{}) {
		return
	}
	if len(controlPlanes) == 0 && rolesKnown {
		v.Errorf(groupsPath, "a group with `role: control-plane` is required")
	}
	if workers == 0 {
		v.cluster.warnf(groupsPath, "there are no workers, so only pods that tolerate the control plane's taint will run")
	}
	if spec.Provider.AWS == nil {
		for _, path := range controlPlanes[min(1, len(controlPlanes)):] {
			v.Errorf(path+".role", "this provider takes one control-plane group; raise the count of the one on line %d", v.Position(controlPlanes[0]).Line)
		}
	} else if members > 0 && members%2 == 0 {
		v.Errorf(controlPlanes[len(controlPlanes)-1]+".count", evenQuorum, members, members-1, members+1)
	}
	if spec.Provider.Local != nil {
		v.localRoom(spec, total)
	}
}

func (v validator) rollout(path string, group NodeGroup) {
	v.refuse(path, "only EKS's managed groups take a share", "maxUnavailablePercent")
	switch policy := v.cluster.Policy(group); {
	case group.ReplacesItself():
		v.refuse(path, "the group's manager replaces its machines", "maxSurge", "maxUnavailable", "drainTimeout")
	case group.Role == nodeconfig.ControlPlane:
		v.refuse(path, "control planes are replaced one at a time", "maxSurge", "maxUnavailable")
	case min(policy.MaxSurge, policy.MaxUnavailable) < 0 || max(policy.MaxSurge, policy.MaxUnavailable) > maxSurge:
		v.Errorf(path, "maxSurge and maxUnavailable are each from 0 to %d", maxSurge)
	case policy.MaxSurge+policy.MaxUnavailable == 0:
		v.Errorf(path+".maxSurge", "with no spare, a machine must be allowed to be away; set maxUnavailable")
	}
	if v.Has(path + ".drainTimeout") {
		v.duration(path+".drainTimeout", group.Rollout.DrainTimeout)
	}
}

func (v validator) uniqueName(i int) {
	groups := v.cluster.Spec.NodeGroups
	name := func(i int) string { return fmt.Sprintf("%s[%d].name", groupsPath, i) }
	if first := slices.IndexFunc(groups, func(g NodeGroup) bool { return g.Name == groups[i].Name }); first < i && groups[i].Name != "" {
		v.Errorf(name(i), "duplicate group %q, first defined on line %d; rename one", groups[i].Name, v.Position(name(first)).Line)
	}
}

func (v validator) localRoom(spec Spec, total int) {
	if ranges := spec.Network.Ranges(); ranges.Nodes.Addr().Is4() && ranges.Pods.Addr().Is4() && ranges.Slots() > 0 && total > ranges.Slots() {
		v.Errorf(groupsPath, "%d machines do not fit: network.cidr %s and network.podCIDR %s, at a /%d each, have room for %d",
			total, ranges.Nodes, ranges.Pods, nodeconfig.PodSubnetBits, ranges.Slots())
	}
}

func (v validator) labels(path string, group NodeGroup) {
	for _, key := range slices.Sorted(maps.Keys(group.Labels)) {
		labelPath := path + ".labels." + key
		if problems := validation.IsQualifiedName(key); len(problems) > 0 {
			v.Errorf(labelPath, "%q cannot be a label's name: %s", key, problems[0])
		} else if problems := validation.IsValidLabelValue(group.Labels[key]); len(problems) > 0 {
			v.Errorf(labelPath, "%q cannot be a label's value: %s", group.Labels[key], problems[0])
		} else if slices.Contains([]string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable}, key) {
			v.Errorf(labelPath, "the kubelet sets this label itself; remove it")
		}
	}
	var taints []corev1.Taint
	for i, text := range group.Taints {
		taint, err := nodeconfig.ParseTaint(text)
		if taintPath := fmt.Sprintf("%s.taints[%d]", path, i); err != nil {
			v.Errorf(taintPath, "%v", err)
		} else if slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }) {
			v.Errorf(taintPath, "a second %s taint with the key %q; keep one", taint.Effect, taint.Key)
		}
		taints = append(taints, taint)
	}
}

func (v validator) userData(path string, parts []userdata.Part, types []userdata.Type) {
	if len(parts) > maxParts {
		v.Errorf(path, "%d parts are more than the limit of %d", len(parts), maxParts)
		return
	}
	for i, part := range parts {
		partPath := fmt.Sprintf("%s[%d]", path, i)
		if !partNamePattern.MatchString(part.Name) {
			v.Errorf(partPath+".name", "%q cannot name a part; use up to 63 letters, digits, dots, dashes and underscores", part.Name)
		} else if slices.IndexFunc(parts, func(other userdata.Part) bool { return other.Name == part.Name }) < i {
			v.Errorf(partPath+".name", "duplicate part %q; rename one", part.Name)
		}
		if oneOf(v, partPath+".type", part.Type, types...) && !v.Broken(partPath+".type") {
			if err := part.Check(); err != nil {
				v.Errorf(partPath+".content", "%v", err)
			}
		}
	}
}
