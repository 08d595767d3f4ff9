package aws

import (
	"context"

	sdk "github.com/aws/aws-sdk-go-v2/aws"

	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// OccupiedZones say where the objects are for which the spec allows any of several zones, so that a model can leave them there.
type OccupiedZones struct {
	// Members has the zone of each member of etcd.
	Members map[string]string
	// NATs are the zones that have a NAT gateway.
	NATs []string
}

// FindOccupiedZones looks for NAT gateways only if the zones share one.
func (c *Client) FindOccupiedZones(ctx context.Context, singleNAT bool) (OccupiedZones, error) {
	occupied := OccupiedZones{Members: map[string]string{}}
	findMembers := func() error {
		if c.OnEKS() {
			return nil
		}
		volumes, err := awsapi.Volumes(ctx, c.Config, c.Cluster, awsapi.Filter("tag-key", awsapi.NameTag))
		for _, volume := range volumes {
			occupied.Members[c.taskOf(volume.Tags)] = sdk.ToString(volume.AvailabilityZone)
		}
		return err
	}
	findNATs := func() error {
		if !singleNAT {
			return nil
		}
		gateways, err := c.natGateways(ctx, c.ownedFilter(), awsapi.Filter("state", "pending", "available"))
		for _, gateway := range gateways {
			occupied.NATs = append(occupied.NATs, c.taskOf(gateway.Tags)) // Its task is named after its zone.
		}
		return err
	}
	err := together(findMembers, findNATs)
	return occupied, err
}
