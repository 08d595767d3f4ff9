package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/providers/eks/eksboot"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/eks"
)

// nodeAddons run on every node, and need none to be installed.
var nodeAddons = []string{models.PodIdentityAddon, models.ProxyAddon, models.VPCAddon}

// addonAccounts are the service accounts that an add-on's role trusts. That of any other add-on trusts all of the cluster's, as with eksctl.
var addonAccounts = map[string][2]string{
	models.VPCAddon:                   {"kube-system", "aws-node"},
	"aws-ebs-csi-driver":              {"kube-system", "ebs-csi-controller-sa"},
	"aws-efs-csi-driver":              {"kube-system", "efs-csi-*"},
	"aws-mountpoint-s3-csi-driver":    {"kube-system", "s3-csi-*"},
	"amazon-cloudwatch-observability": {"amazon-cloudwatch", "cloudwatch-agent"},
}

// addAddons adds either those that come before the nodes, or the others.
func (b *eksBuilder) addAddons(beforeNodes bool, groups []engine.Task) {
	for i, addon := range b.spec.Addons {
		if slices.Contains(nodeAddons, addon.Name) != beforeNodes {
			continue
		}
		added := after(b.addAddon(fmt.Sprintf("%s.addons[%d]", b.path, i), addon), append(slices.Clone(groups), b.cluster))
		if beforeNodes {
			b.beforeNodes = append(b.beforeNodes, added)
		}
	}
}

func (b *eksBuilder) addAddon(at string, addon models.EKSAddon) engine.Ref[eks.Addon, eks.AddonStatus] {
	choice := eks.AddonChoice{Name: addon.Name, Kubernetes: b.Cluster.Spec.Kubernetes.Minor(), Version: addon.Version, Afresh: b.Upgrade}
	wanted := eks.Addon{
		Configuration: addon.Configuration, Conflicts: addon.Conflicts, Tags: b.tags(addon.Tags), PodIdentities: map[string]engine.Value[string]{},
		Version: nodes.LookupOnce(b.cloud, "the version of "+addon.Name, func(ctx context.Context, c *aws.Client) (string, error) {
			version, err := choice.Resolve(ctx, c)
			return version, b.Cluster.Blame(at, err)
		}),
	}
	if strings.Contains(addon.Version, "-eksbuild.") {
		wanted.Version = engine.Known("v" + strings.TrimPrefix(addon.Version, "v"))
	}
	if addon.Name == models.VPCAddon && b.has(func(g models.NodeGroup) bool { return g.Family.System() == eksboot.Windows }) {
		wanted.Configuration, _ = helm.Merge(json.RawMessage(`{"enableWindowsIpam": "true"}`), addon.Configuration, nil) // both are mappings
	}
	if addon.Grants() {
		account := cmp.Or(addonAccounts[addon.Name], [2]string{"*", "*"})
		wanted.Role = b.role("addon-"+addon.Name, at, addon.Role, b.trustIn(account[0], account[1]))
	}
	for _, account := range slices.Sorted(maps.Keys(addon.PodIdentities)) {
		wanted.PodIdentities[account] = b.role("addon-"+addon.Name+"-"+account, at+".podIdentities."+account, addon.PodIdentities[account], trustPods)
	}
	return engine.Add(b.cloud, addon.Name, wanted)
}

func (b *eksBuilder) addressing() eksboot.Addressing {
	var configuration struct{ Env map[string]string }
	for _, addon := range b.spec.Addons {
		if addon.Name == models.VPCAddon {
			_ = json.Unmarshal(addon.Configuration, &configuration) // EKS judges its shape
		}
	}
	return eksboot.Addressing{Prefixes: configuration.Env["ENABLE_PREFIX_DELEGATION"] == "true", CustomNetwork: configuration.Env["AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG"] == "true"}
}
