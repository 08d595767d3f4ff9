package eks

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/eks/eksboot"
	"github.com/planner/planner/models"
	awsmodel "github.com/planner/planner/models/aws"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/models/sshkey"
	"github.com/planner/planner/tasks/aws"
)

// userData has the plan fail on user data that EC2 would not take, even while that is only a preview.
func (b *builder) userData(path string, group models.NodeGroup) engine.Value[string] {
	node := group.Boot()
	var cluster engine.Value[eksboot.Cluster]
	if node.Joins {
		cluster = b.joinDetails()
	}
	document := engine.Map(cluster, func(cluster eksboot.Cluster) (string, error) {
		document, err := node.Render(cluster)
		if err != nil {
			return "", b.Cluster.ErrorAt(path, err)
		}
		return document, b.CheckUserData(path, group, node.Room(), document)
	})
	b.Documents[engine.Address("UserData/"+group.Name)] = []engine.Value[string]{document}
	return engine.Preview(document)
}

// dataDevice returns the device that a group's rootVolume is for.
func (b *builder) dataDevice(group models.NodeGroup) engine.Value[string] {
	if group.Image == "" && group.Family.System() != eksboot.Ubuntu {
		return engine.Known(group.Family.DataDevice(""))
	}
	return nodes.Pick(b.imagesOf(group), func(images []aws.Image) string { return group.Family.DataDevice(images[0].RootDevice) })
}

func (b *builder) machine(g plannedGroup) (m aws.Machine, err error) {
	m = b.NewMachine(g.NodeGroup, g.document)
	m.RootDevice = b.dataDevice(g.NodeGroup)
	m.SecurityGroups = g.securityGroups
	switch {
	case strings.HasPrefix(g.Image, "ami-"):
		m.Image = engine.Known(g.Image)
	case g.HasOwnImage():
		m.Image = nodes.Pick(b.imagesOf(g.NodeGroup), func(images []aws.Image) string { return images[0].ID })
	}
	m.Reservation = aws.Reservation(g.CapacityReservation)
	// A managed group has the types itself, except that EKS takes a Capacity Block's from the template.
	if isManaged(g.NodeGroup) && !m.Reservation.Block {
		m.InstanceType = ""
	}
	if !isManaged(g.NodeGroup) { // EKS makes a managed group's instance profile, and refuses a template that has one.
		m.Profile = g.identity.profile
	}
	m.PlacementGroup = b.placementGroup(g)
	if g.EFA {
		m.EFACards = nodes.Pick(b.hardware[g.Name], func(h hardware) int32 { return h.types[0].EFACards })
	}
	m.KeyPair, err = b.keyPair(g)
	return m, err
}

// placementGroup returns the one that the group names, or makes one for EFA. Otherwise it returns an empty ID.
func (b *builder) placementGroup(g plannedGroup) engine.Value[engine.ID[aws.PlacementGroup]] {
	// Reserved machines are where their reservation is, and could not be launched into a new placement group.
	isReserved := g.CapacityReservation.ID+g.CapacityReservation.ResourceGroup != ""
	if g.PlacementGroup == "" && g.EFA && !isReserved {
		return engine.Add(b.Cloud, g.Name, aws.PlacementGroup{Strategy: "cluster"}).From(engine.At(g.path + ".efa")).ID()
	}
	if g.PlacementGroup != "" {
		b.Check("the placement group of "+g.Name, func(ctx context.Context, c *aws.Client) error {
			found, err := aws.HasPlacementGroup(ctx, c, g.PlacementGroup)
			if err == nil && !found {
				err = fmt.Errorf("there is no placement group %s in %s", g.PlacementGroup, c.Region)
			}
			return b.Cluster.ErrorAt(g.path+".placementGroup", err)
		})
	}
	return awsmodel.ExistingID[aws.PlacementGroup](g.PlacementGroup)
}

// keyPair leaves a key's file unread offline, since it is usually in someone's home folder.
func (b *builder) keyPair(g plannedGroup) (engine.Value[engine.ID[aws.KeyPair]], error) {
	path := g.path + ".ssh"
	if g.SSH.PublicKeyFile == "" {
		return b.AddKeyPair(g.Name, path, g.SSH.KeyName, g.SSH.PublicKey), nil
	}
	if b.Client == nil {
		unread := aws.KeyPair{PublicKey: engine.Unknown[string](), Fingerprint: engine.Unknown[string]()}
		return engine.Add(b.Cloud, g.Name, unread).From(engine.At(path + ".publicKeyFile")).ID(), nil
	}
	key, err := b.readPublicKey(g.SSH.PublicKeyFile)
	return b.AddKeyPair(g.Name, path, "", key), b.Cluster.ErrorAt(path+".publicKeyFile", err)
}

func (b *builder) readPublicKey(file string) (string, error) {
	if home, err := b.Cluster.Environment.Home(); err == nil && strings.HasPrefix(file, "~/") {
		file = filepath.Join(home, file[2:])
	}
	key, err := afero.ReadFile(b.FS, b.Cluster.Path(file))
	if err != nil {
		return "", err
	}
	_, _, err = sshkey.Parse(string(key))
	return string(key), err
}

// maxPods returns the plan's note of how many pods each of a group's machines takes, or "" if that cannot be told.
func (b *builder) maxPods(group models.NodeGroup) engine.Value[string] {
	return nodes.Pick(b.hardware[group.Name], func(h hardware) string {
		if len(h.template.UserData) > 0 { // The user's own template may set any number.
			return ""
		}
		return group.Boot().DescribeMaxPods(h.types, b.podAddressing())
	})
}
