package aws

import (
	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks"
)

// nodeArchs returns those that a group's nodes are given assets for. Karpenter may come to launch either.
func (b *builder) nodeArchs(group models.NodeGroup) engine.Value[[]string] {
	if isKarpenter(group) {
		return engine.Known(nodes.Archs)
	}
	return b.archs[group.Name]
}

func (b *builder) addAssets() {
	archs := map[string]engine.Value[[]string]{}
	for _, group := range b.groups {
		if group.Role != nodeconfig.Bastion {
			archs[group.Name] = b.nodeArchs(group)
		}
	}
	b.assets = b.AddUploads(b.Host, archs, tasks.UploadURL)
}
