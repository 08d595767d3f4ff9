package eksboot

import (
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/providers/aws/ec2userdata"
)

// A Cluster is what a node needs to know to join its cluster.
type Cluster struct {
	Name, Endpoint string
	// CA is the cluster's CA certificate: PEM, in base64.
	CA       string
	Services netip.Prefix
}

func (c Cluster) dns() string {
	address := c.Services.Masked().Addr().As4()
	address[3] = 10
	return netip.AddrFrom4(address).String()
}

// A Node is what a group asks of its user data.
type Node struct {
	Family Family
	// Joins is false where EKS or Karpenter adds the join step, and with it the labels and taints.
	Joins bool
	// Managed says that EKS gives the Node its labels and taints in any case.
	Managed bool
	Labels  map[string]string
	Taints  []string
	Kubelet map[string]json.RawMessage
	Parts   []userdata.Part
	// Override takes the place of the join script. On AL2023 it is a last NodeConfig.
	Override string
	// Settings are read only by Bottlerocket.
	Settings      json.RawMessage
	SSH, SSM, EFA bool
}

// Render returns the user data of a Node that has no Problems, or "" if there is nothing to say. The cluster is read only if it Joins.
func (n Node) Render(cluster Cluster) (string, error) {
	var parts []userdata.Part
	switch n.Family.System() {
	case Bottlerocket:
		return n.bottlerocket(cluster)
	case Windows:
		return n.windows(cluster), nil
	case AL2023:
		var err error
		if parts, err = n.nodeadmParts(cluster); err != nil {
			return "", err
		}
	default:
		parts = n.scriptParts(cluster)
	}
	if len(parts) == 0 {
		return "", nil
	}
	return userdata.Render(parts)
}

const (
	// joinStep is generous for what EKS adds: the cluster's CA, and the group's labels.
	joinStep = 3072
	// compressedCA is what a real CA adds to a preview, whose stand-in compresses to nothing.
	compressedCA = 1400
)

// Room returns the space that the node's user data must fit in.
func (n Node) Room() ec2userdata.Room {
	system := n.Family.System()
	switch {
	case !n.Joins:
		return ec2userdata.Room{Plain: "which is merged with the join step and so cannot be compressed", Reserved: joinStep}
	case system == Bottlerocket || system == Windows:
		return ec2userdata.Room{Plain: "which is not compressed for " + string(system)}
	}
	return ec2userdata.Room{Reserved: compressedCA}
}

const maxPodsField = "maxPods"

func (n Node) maxPods() string { return string(n.Kubelet[maxPodsField]) }

// otherKubelet returns the fields that no flag stands for.
func (n Node) otherKubelet() map[string]json.RawMessage {
	others := maps.Clone(n.Kubelet)
	delete(others, maxPodsField)
	return others
}

func (n Node) labelList() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		pairs = append(pairs, key+"="+n.Labels[key])
	}
	return strings.Join(pairs, ",")
}

func (n Node) taintList() string { return strings.Join(slices.Sorted(slices.Values(n.Taints)), ",") }

func (n Node) registrationFlags() (flags []string) {
	if len(n.Labels) > 0 {
		flags = append(flags, "--node-labels="+n.labelList())
	}
	if len(n.Taints) > 0 {
		flags = append(flags, "--register-with-taints="+n.taintList())
	}
	return flags
}

func (n Node) kubeletArgs() string {
	flags := n.registrationFlags()
	if n.maxPods() != "" {
		flags = append(flags, "--max-pods="+n.maxPods())
	}
	return strings.Join(flags, " ")
}
