package aws

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/providers/eks/eksboot"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/eks"
)

// An eksBuilder makes a cluster whose control plane AWS runs.
type eksBuilder struct {
	*site
	spec    *models.EKS
	cluster engine.Task
	// plane is unknown until EKS has made the cluster.
	plane      engine.Value[eks.ControlPlane]
	provider   engine.Value[engine.ID[eks.OIDCProvider]]
	principals engine.Value[[]string]
	// shared is on every node, and sharedRules are its.
	shared      groupID
	sharedRules []engine.Task
	// beforeNodes are the add-ons that a node needs to become Ready.
	beforeNodes []engine.Task
	// identities are those that groups share, by the role or the instance profile that they name.
	identities map[string]nodeIdentity
	hardware   map[string]engine.Value[eksHardware] // by group
	images     engine.Value[map[string]aws.Image]
}

func buildEKS(s *site) (models.Model, error) {
	b := &eksBuilder{site: s, spec: s.Cluster.Spec.Provider.EKS, identities: map[string]nodeIdentity{}}
	b.addRollouts()
	b.addNetwork()
	b.addControlPlane()
	b.addAccess()
	b.addSharedFirewall()
	b.addHardware()
	b.addAddons(true, nil)
	groups, err := b.addGroups()
	if err != nil {
		return models.Model{}, err
	}
	b.addAddons(false, groups.tasks)
	err = b.addContents(groups)
	return b.Model, err
}

func (b *eksBuilder) addControlPlane() {
	spec, e := b.Cluster.Spec, b.spec
	record := engine.Add(b.Builder.Store, b.names.Cluster, tasks.Cluster{
		Provider: "eks", Network: nodeconfig.Network{Pods: spec.Network.PodCIDR, CNI: spec.Network.CNI}, DeletionProtection: spec.DeletionProtection,
	})
	trust := iampolicy.Policy{"EKS": allow("sts", "AssumeRole TagSession").For("Service", "eks.amazonaws.com")}
	role := e.ClusterRole.Role
	role.Policies = append(b.awsPolicies("AmazonEKSClusterPolicy", "AmazonEKSVPCResourceController"), role.Policies...)
	wanted := eks.Cluster{
		Version: spec.Kubernetes.Minor(), Role: b.role("cluster", b.path+".clusterRole", role, engine.Known(trust)),
		Zones:   b.controlPlaneZones(),
		Subnets: b.subnetsOf(e.API.Subnets), SecurityGroups: existing[aws.SecurityGroup](e.API.SecurityGroups...),
		Endpoint: eks.EndpointAccess{Public: *e.API.Public, Private: *e.API.Private}, Logging: slices.Compact(slices.Sorted(slices.Values(e.Logging.Types))), SecretsKey: e.SecretsKey,
		Authentication: e.Access.Mode, CreatorAdmin: *e.Access.CreatorAdmin, UpgradePolicy: e.UpgradePolicy, ScalingTier: e.ScalingTier, ZonalShift: e.ZonalShift, Tags: b.tags(),
	}
	if services := spec.Network.ServiceCIDR; services.IsValid() {
		wanted.ServiceCIDR = services.String()
	}
	// The private endpoint is reached through a security group, and the public one by its own list.
	if *e.API.Public {
		wanted.Endpoint.Ranges = spec.Network.APIAccess
	} else if len(spec.Network.APIAccess) > 0 {
		firewall, _ := b.addSecurityGroup("api", rulesFor(tcp(aws.PublicAPIPort), spec.Network.APIAccess))
		wanted.SecurityGroups = append(wanted.SecurityGroups, firewall)
	}
	needs := []engine.Task{record}
	if len(e.Logging.Types) > 0 || e.Logging.RetentionDays > 0 {
		present := engine.Lookup(b.cloud, "the log group", aws.HasLogGroup)
		needs = append(needs, engine.Add(b.cloud, "control-plane", aws.LogGroup{RetentionDays: e.Logging.RetentionDays, Tags: b.tags(), Present: present}))
	}
	b.cluster = after(engine.Add(b.cloud, b.names.Cluster, wanted), needs)
	b.check("the version", func(ctx context.Context, c *aws.Client) error {
		return b.Cluster.Blame("spec.kubernetes.version", eks.CheckVersion(ctx, c, wanted.Version))
	})
	b.plane = engine.Lookup(engine.NewScope(b.Graph, "aws", engine.After(b.client, b.cluster)), "the control plane", func(ctx context.Context, c *aws.Client) (eks.ControlPlane, error) {
		plane, err := eks.FindControlPlane(ctx, c)
		if errors.Is(err, eks.ErrNoControlPlane) {
			err = engine.ErrNotYet
		}
		return plane, err
	})
}

// joinDetails has a stand-in that is no smaller than the real ones.
func (b *eksBuilder) joinDetails() engine.Value[eksboot.Cluster] {
	const caSize = 1140
	return engine.StandIn(nodes.Pick(b.plane, func(p eks.ControlPlane) eksboot.Cluster { return p.Cluster }), eksboot.Cluster{
		Name: b.names.Cluster, Endpoint: fmt.Sprintf("https://%s.gr7.%s.eks.amazonaws.com", strings.Repeat("X", 32), b.names.Region),
		CA: base64.StdEncoding.EncodeToString(make([]byte, caSize)), Services: cmp.Or(b.Cluster.Spec.Network.ServiceCIDR, netip.MustParsePrefix("10.100.0.0/16")),
	})
}

// zonesWithoutEKS are by ID, since each account has its own names for them.
var zonesWithoutEKS = []string{"use1-az3", "usw1-az2", "cac1-az3"}

func (b *eksBuilder) controlPlaneZones() engine.Value[[]string] {
	var zones []engine.Value[string]
	for _, name := range b.spec.API.Subnets {
		zones = append(zones, b.subnets[name].zone)
	}
	ids := b.zoneIDs
	if b.Client == nil { // offline they are taken as given
		ids = engine.Known[map[string]string](nil)
	}
	return engine.Map2(engine.All(zones), ids, func(zones []string, ids map[string]string) (_ []string, err error) {
		if zones = slices.Compact(slices.Sorted(slices.Values(zones))); len(zones) < 2 {
			err = errors.New("EKS needs subnets in two zones for its control plane")
		} else if i := slices.IndexFunc(zones, func(zone string) bool { return slices.Contains(zonesWithoutEKS, ids[zone]) }); i >= 0 {
			err = fmt.Errorf("EKS runs no control plane in %s (%s); choose another zone, or leave its subnets out of api.subnets", zones[i], ids[zones[i]])
		}
		return zones, b.Cluster.Blame(b.path+".api.subnets", err)
	})
}
