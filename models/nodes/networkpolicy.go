package nodes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks"
)

// builds are a group's nodeup, by architecture.
type builds = map[string]nodeconfig.Asset

// noteNodeup records the builds that a group's new machines get. Once it has every group's, it adds a warning about machines
// on the bridge network whose build is too old to enforce NetworkPolicy. Their build stays pinned, because moving it replaces them.
func (b *Builder) noteNodeup(group string, nodeup engine.Value[builds]) {
	b.nodeups[group] = nodeup
	if b.Cluster.Spec.Network.CNI != nodeconfig.Bridge || len(b.nodeups) < len(b.Cluster.Spec.NodeGroups) {
		return
	}
	old := engine.Lookup(b.Store, "the builds without NetworkPolicy", tasks.BuildsWithoutPolicy)
	b.Warn(engine.Map2(engine.Whole(b.nodeups), old, b.policyWarnings))
}

// policyWarnings takes each group's wanted builds, and the hashes of the old ones that its machines may have.
func (b *Builder) policyWarnings(wanted map[string]engine.Value[builds], old map[string][]string) ([]string, error) {
	var names []string
	var controlPlaneLags bool
	remedy := "their replacement, which this run holds back"
	for _, group := range b.Cluster.Spec.NodeGroups {
		isPinned := false
		for _, build := range wanted[group.Name].Get() {
			isPinned = isPinned || slices.Contains(old[group.Name], build.SHA256)
		}
		isHeld := len(old[group.Name]) > 0 && b.Cluster.RunOptions.Holds(group.Name)
		if !isPinned && !isHeld {
			continue
		}
		names = append(names, group.Name)
		controlPlaneLags = controlPlaneLags || group.Role == nodeconfig.ControlPlane
		if isPinned {
			remedy = "`planner apply --upgrade`, which replaces them"
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	where := "on some nodes"
	if controlPlaneLags { // The control planes give the other machines the right to read policies.
		where = "in this cluster"
	}
	const warning = "NetworkPolicy is not enforced %s: the machines of %s have an older nodeup, and the fix waits for %s"
	return []string{fmt.Sprintf(warning, where, strings.Join(names, ", "), remedy)}, nil
}

// warnOfFlannel names the input's first NetworkPolicy, if Flannel would accept it and do nothing. k3s has its own policy controller.
func (b *Builder) warnOfFlannel() {
	if spec := b.Cluster.Spec; spec.Network.CNI != nodeconfig.Flannel || spec.Kubernetes.IsK3s() {
		return
	}
	i := slices.IndexFunc(b.Cluster.Manifests, func(m models.Manifest) bool {
		return m.Object.GroupVersionKind().GroupKind().String() == "NetworkPolicy.networking.k8s.io"
	})
	if i >= 0 {
		const warning = "%s: Flannel by itself enforces no NetworkPolicy; that takes an add-on"
		b.Warn(engine.Known([]string{fmt.Sprintf(warning, b.Cluster.Manifests[i].Position)}))
	}
}
