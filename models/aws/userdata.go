package aws

import (
	"cmp"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/providers/aws/ec2userdata"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks"
)

// userData is what a group's machines boot with. A bastion's is not stored, and has no ID.
type userData struct {
	id      engine.Value[engine.ID[tasks.UserData]]
	content engine.Value[string]
}

// nodeArchs returns the architectures that a group's nodes are given assets for.
// The first release gave Karpenter's both, whatever their types, and to take one away would replace them.
func (b *builder) nodeArchs(group models.NodeGroup) engine.Value[[]string] {
	if IsKarpenter(group) && b.Cluster.OldDefaults {
		return engine.Known(nodes.Archs)
	}
	return b.archs[group.Name]
}

func (b *builder) addAssets() {
	archs := map[string]engine.Value[[]string]{}
	for _, group := range b.Groups {
		if group.Role != nodeconfig.Bastion {
			archs[group.Name] = b.nodeArchs(group)
		}
	}
	b.assets = b.AddUploads(b.Host, archs, tasks.UploadURL)
}

// addUserData has the plan fail on user data that EC2 would not take, even while that is only a preview.
func (b *builder) addUserData(path string, group models.NodeGroup) (userData, error) {
	if group.Role == nodeconfig.Bastion {
		return b.bastionUserData(path, group)
	}
	settings, err := b.Settings(group)
	if err != nil {
		return userData{}, err
	}
	settings.Cloud = "aws"
	settings.CloudRegistry = b.spec.IAM.ContainerRegistry
	settings.WarmPool = b.hasWarmPool(group)
	if group.Role == nodeconfig.ControlPlane {
		b.completeAPIServer(&settings.Components.APIServer)
		settings.DrainBeforeTermination = b.drainsBeforeTermination()
	}
	var room ec2userdata.Room
	if IsKarpenter(group) {
		settings.Taints = append(settings.Taints, "karpenter.sh/unregistered:NoExecute")
		room.Plain = "which Karpenter cannot compress"
	}
	archs := b.nodeArchs(group)
	address := cmp.Or(b.Options.Store, &store.Address{Bucket: "the-store", Prefix: b.Names.Cluster, Region: b.Names.Region})
	config := tasks.NodeupConfig{Settings: settings, APIServers: b.apiServers, Assets: b.assets.ForRole(group.Role, archs)}
	data := tasks.UserData{
		Boot:   nodeconfig.Boot{Region: b.Names.Region, Store: address.String()},
		Nodeup: b.assets.Nodeup(group.Name, archs),
		Parts:  append(b.podInterfaceParts(), group.UserData...),
		Check:  b.userDataCheck(path, group, room),
	}
	documents := b.AddDocuments(config, data, engine.Origins{
		"cloudRegistry":          engine.At(b.Path + ".iam.containerRegistry"),
		"drainBeforeTermination": engine.Described("not the spec: one of planner's defaults, which a running cluster gets with --upgrade"),
		"warmPool":               engine.At(path + ".warmPool"),
	})
	return userData{id: documents.UserData.ID, content: documents.UserData.Contents}, nil
}

// bastionUserData has only the spec's own parts, since a bastion is not a node.
func (b *builder) bastionUserData(path string, group models.NodeGroup) (userData, error) {
	if len(group.UserData) == 0 {
		return userData{}, nil
	}
	document, err := userdata.Render(group.UserData)
	if err != nil {
		return userData{}, err
	}
	b.Documents[engine.Address("UserData/"+group.Name)] = []engine.Value[string]{engine.Known(document)}
	return userData{content: engine.Known(document)}, b.CheckUserData(path, group, ec2userdata.Room{}, document)
}
