package eksboot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/providers/aws/instancetype"
)

// Addressing is how the VPC CNI gives pods their addresses.
type Addressing struct{ Prefixes, CustomNetwork bool }

// podLimit returns how many pods a node of a type runs.
// EKS sets that for a managed group on a stock image. Elsewhere the node works it out, from its interfaces alone.
func (n Node) podLimit(t instancetype.Type, a Addressing) int32 {
	interfaces := t.Interfaces
	addresses := t.Addresses - 1      // Each interface keeps one for itself.
	if n.Family.System() == Windows { // Its pods use only the first interface.
		return addresses
	}
	if !n.Managed || n.Joins {
		return interfaces*addresses + 2
	}
	if a.CustomNetwork {
		interfaces--
	}
	if a.Prefixes && t.Nitro {
		addresses *= 16
	}
	ceiling := int32(110)
	if t.CPUs > 30 {
		ceiling = 250
	}
	return min(interfaces*addresses+2, ceiling)
}

// statedMaxPods returns the last limit that the user data gives, or "".
func (n Node) statedMaxPods() string {
	stated := n.maxPods()
	var settings struct {
		Kubernetes struct {
			MaxPods json.Number `json:"max-pods"`
		}
	}
	if json.Unmarshal(n.Settings, &settings) == nil {
		stated = cmp.Or(stated, string(settings.Kubernetes.MaxPods))
	}
	for _, part := range append(slices.Clone(n.Parts), userdata.Part{Content: n.Override}) {
		if config, err := parseNodeConfig(part.Content); err == nil && config.Spec.Kubelet != nil {
			stated = cmp.Or(string(config.Spec.Kubelet.Config[maxPodsField]), stated)
		}
	}
	return stated
}

// DescribeMaxPods says how many pods a node of the group runs, and why. types must not be empty.
func (n Node) DescribeMaxPods(types []instancetype.Type, a Addressing) string {
	least := slices.MinFunc(types, func(x, y instancetype.Type) int { return cmp.Compare(n.podLimit(x, a), n.podLimit(y, a)) })
	limit := n.podLimit(least, a)
	stated, err := strconv.Atoi(n.statedMaxPods())
	isStated := err == nil
	switch {
	case isStated && stated > int(limit) && !a.Prefixes:
		return fmt.Sprintf("max pods is %d, as the group sets it; by its addresses, %s would have %d", stated, least.Name, limit)
	case isStated:
		return fmt.Sprintf("max pods is %d, as the group sets it", stated)
	case len(types) > 1 && (!n.Managed || n.Joins):
		return fmt.Sprintf("max pods follows each node's type, and is lowest on %s: %d", least.Name, limit)
	}
	return fmt.Sprintf("max pods is %d, limited by %s", limit, least.Name)
}
