package eks

import (
	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// These name what a cluster may have that no spec asks for.
const (
	autoModeWork       = "autoMode"
	remoteNetworksWork = "remoteNetworks"
)

// unwantedFeatures returns the features that planner leaves off, and that someone has turned on.
func unwantedFeatures(found *types.Cluster) (work []engine.Work) {
	// EKS turns Auto Mode's machines, volumes and balancers on and off together.
	if sdk.ToBool(awsapi.OrZero(found.ComputeConfig).Enabled) {
		work = append(work, engine.NeedsUpdate(autoModeWork, "enabled"))
	}
	var ranges []string
	remote := awsapi.OrZero(found.RemoteNetworkConfig)
	for _, network := range remote.RemoteNodeNetworks {
		ranges = append(ranges, network.Cidrs...)
	}
	for _, network := range remote.RemotePodNetworks {
		ranges = append(ranges, network.Cidrs...)
	}
	if len(ranges) > 0 {
		work = append(work, engine.NeedsUpdate(remoteNetworksWork, ranges))
	}
	return work
}

// featureChanges returns the changes that turn a cluster's unwanted features off.
func featureChanges(current clusterObject) (changes []configChange) {
	if current.HasUnfinished(autoModeWork) {
		off := new(false)
		changes = append(changes, configChange{
			ComputeConfig:           &types.ComputeConfigRequest{Enabled: off},
			StorageConfig:           &types.StorageConfigRequest{BlockStorage: &types.BlockStorage{Enabled: off}},
			KubernetesNetworkConfig: &types.KubernetesNetworkConfigRequest{ElasticLoadBalancing: &types.ElasticLoadBalancing{Enabled: off}},
		})
	}
	if current.HasUnfinished(remoteNetworksWork) {
		changes = append(changes, configChange{RemoteNetworkConfig: &types.RemoteNetworkConfigRequest{
			RemoteNodeNetworks: []types.RemoteNodeNetwork{}, // nil would leave them as they are
			RemotePodNetworks:  []types.RemotePodNetwork{},
		}})
	}
	return changes
}
