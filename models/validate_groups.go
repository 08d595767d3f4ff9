package models

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/userdata"
)

const (
	// GroupsPath is the place of the node groups in the spec.
	GroupsPath = "spec.nodeGroups"
	// MaxCount is the most machines that a group may have.
	MaxCount = 10_000
	// maxSurge keeps a spare's number within its group's block of addresses.
	maxSurge = 25
	// maxParts keeps the numbers that order the parts of user data within three digits.
	maxParts = 999

	evenQuorum = "%d control planes is an even number, which gives etcd no safer a quorum; use %d or %d"
)

var (
	partNamePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	kubeletsLabels  = []string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable}
)

// GroupPath returns the place of the group with an index in the spec.
func GroupPath(i int) string { return fmt.Sprintf("%s[%d]", GroupsPath, i) }

// ValidCount returns the group's count, or zero if that is out of bounds, so that one mistake does not lead to others.
func (g NodeGroup) ValidCount() int {
	if *g.Count < 0 || *g.Count > MaxCount {
		return 0
	}
	return *g.Count
}

func (v Validator) groups(provider SelfManaged) {
	roles := []nodeconfig.Role{nodeconfig.ControlPlane, nodeconfig.Worker}
	if provider.Bastions {
		roles = append(roles, nodeconfig.Bastion)
	}
	groups := v.Cluster.Spec.NodeGroups
	rolesKnown := true
	for i, group := range groups {
		path := GroupPath(i)
		v.groupName(path+".name", group.Name, provider)
		v.CheckUniqueGroupName(i)
		if !OneOf(v, path+".role", group.Role, roles...) || v.Broken(path+".role") {
			rolesKnown = false
		}
		v.count(path, group, provider)
		v.CheckLabelsAndTaints(path, group)
		v.CheckRollout(path+".rollout", group)
		v.CheckKubelet(path+".kubelet", group, provider.Kubelet)
		v.CheckUserData(path+".userData", group.UserData, userdata.Types)
	}

	if v.rules.Name() == "" {
		return // Which groups a cluster needs depends on its provider.
	}
	isControlPlane := func(g NodeGroup) bool { return g.Role == nodeconfig.ControlPlane }
	if rolesKnown && !slices.ContainsFunc(groups, isControlPlane) {
		v.Errorf(GroupsPath, "a group with `role: control-plane` is required")
	}
	hasWorkers := func(g NodeGroup) bool { return g.Role == nodeconfig.Worker && (g.ValidCount() > 0 || g.canGrow()) }
	isStandalone := provider.Standalone && v.Cluster.Spec.IsStandalone()
	if !isStandalone && !slices.ContainsFunc(groups, hasWorkers) {
		v.Warnf(GroupsPath, "there are no workers, so only pods that tolerate the control plane's taint will run")
	}
	v.controlPlaneGroups(provider)
}

func (v Validator) groupName(path, name string, provider SelfManaged) {
	if !provider.DottedGroups || !strings.Contains(name, ".") {
		v.CheckName(path, name)
		return
	}
	if len(name) > MaxNameLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		v.Errorf(path, "%q cannot be a name; use up to %d lower-case letters, digits, and inner dashes and dots", name, MaxNameLength)
	}
}

func (v Validator) count(path string, group NodeGroup, provider SelfManaged) {
	count := *group.Count
	switch {
	case count != group.ValidCount():
		field := ".count"
		if v.Has(path + ".min") {
			field = ".min"
		}
		v.Errorf(path+field, "%d is not between 0 and %d", count, MaxCount)
	case group.Role == nodeconfig.ControlPlane && count%2 == 0 && !provider.SeveralControlPlaneGroups:
		v.Errorf(path+".count", evenQuorum, count, max(1, count-1), max(3, count+1))
	}
}

// controlPlaneGroups checks that there is at most one or, where there may be several, that their total is odd.
func (v Validator) controlPlaneGroups(provider SelfManaged) {
	var paths []string
	members := 0
	for i, group := range v.Cluster.Spec.NodeGroups {
		if group.Role == nodeconfig.ControlPlane {
			paths = append(paths, GroupPath(i))
			members += group.ValidCount()
		}
	}
	if provider.SeveralControlPlaneGroups {
		if members > 0 && members%2 == 0 {
			v.Errorf(paths[len(paths)-1]+".count", evenQuorum, members, members-1, members+1)
		}
		return
	}
	for i := 1; i < len(paths); i++ {
		v.Errorf(paths[i]+".role", "this provider takes one control-plane group; raise the count of the one on %s",
			v.LineFrom(paths[i]+".role", paths[0]))
	}
}

// CheckRollout checks the rollout settings, at path, of a group whose machines planner replaces or leaves to an autoscaler.
func (v Validator) CheckRollout(path string, group NodeGroup) {
	v.Refuse(path, shareUnsupported, "maxUnavailablePercent")
	policy := v.Cluster.Policy(group)
	switch {
	case group.ReplacesItself():
		v.Refuse(path, "the group's manager replaces its machines", "maxSurge", "maxUnavailable", "drainTimeout")
	case group.Role == nodeconfig.ControlPlane:
		v.Refuse(path, "control planes are replaced one at a time", "maxSurge", "maxUnavailable")
	case min(policy.MaxSurge, policy.MaxUnavailable) < 0 || max(policy.MaxSurge, policy.MaxUnavailable) > maxSurge:
		v.Errorf(path, "maxSurge and maxUnavailable are each from 0 to %d", maxSurge)
	case policy.MaxSurge+policy.MaxUnavailable == 0:
		v.Errorf(path+".maxSurge", "with no spare, a machine must be allowed to be away; set maxUnavailable")
	}
	if v.Has(path + ".drainTimeout") {
		v.duration(path+".drainTimeout", group.Rollout.DrainTimeout)
	}
}

// CheckUniqueGroupName checks that no group before the one with an index has its name.
func (v Validator) CheckUniqueGroupName(i int) {
	groups := v.Cluster.Spec.NodeGroups
	name := groups[i].Name
	first := slices.IndexFunc(groups, func(g NodeGroup) bool { return g.Name == name })
	if first < i && name != "" {
		line := v.LineFrom(GroupPath(i)+".name", GroupPath(first)+".name")
		v.Errorf(GroupPath(i)+".name", "duplicate group %q, first defined on %s; rename one", name, line)
	}
}

// CheckLabelsAndTaints checks those of the group at path.
func (v Validator) CheckLabelsAndTaints(path string, group NodeGroup) {
	for _, key := range slices.Sorted(maps.Keys(group.Labels)) {
		v.nodeLabel(path+".labels."+key, key, group.Labels[key])
	}
	var earlier []corev1.Taint
	for i, text := range group.Taints {
		at := fmt.Sprintf("%s.taints[%d]", path, i)
		taint, err := nodeconfig.ParseTaint(text)
		switch {
		case err != nil:
			v.Errorf(at, "%v", err)
		case slices.ContainsFunc(earlier, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }):
			v.Errorf(at, "a second %s taint with the key %q; keep one", taint.Effect, taint.Key)
		}
		earlier = append(earlier, taint)
	}
}

func (v Validator) nodeLabel(path, key, value string) {
	v.label(path, key, value)
	if slices.Contains(kubeletsLabels, key) {
		v.Errorf(path, "the kubelet sets this label itself; remove it")
	}
}

func (v Validator) label(path, key, value string) {
	keyProblems := validation.IsQualifiedName(key)
	valueProblems := validation.IsValidLabelValue(value)
	switch {
	case len(keyProblems) > 0:
		v.Errorf(path, "%q cannot be a label's name: %s", key, keyProblems[0])
	case len(valueProblems) > 0:
		v.Errorf(path, "%q cannot be a label's value: %s", value, valueProblems[0])
	}
}

// CheckUserData checks the parts at path, each of which must have one of the types.
func (v Validator) CheckUserData(path string, parts []userdata.Part, types []userdata.Type) {
	if len(parts) > maxParts {
		v.Errorf(path, "%d parts are more than the limit of %d", len(parts), maxParts)
		return
	}
	for i, part := range parts {
		at := fmt.Sprintf("%s[%d]", path, i)
		switch {
		case !partNamePattern.MatchString(part.Name):
			v.Errorf(at+".name", "%q cannot name a part; use up to 63 letters, digits, dots, dashes and underscores", part.Name)
		case slices.ContainsFunc(parts[:i], func(other userdata.Part) bool { return other.Name == part.Name }):
			v.Errorf(at+".name", "duplicate part %q; rename one", part.Name)
		}
		if !OneOf(v, at+".type", part.Type, types...) || v.Broken(at+".type") {
			continue
		}
		if err := part.Check(); err != nil {
			v.Errorf(at+".content", "%v", err)
		}
	}
}
