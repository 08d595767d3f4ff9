package eksctl

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/cidr"
	"github.com/planner/planner/models/foreign"
)

var defaultRange = netip.MustParsePrefix("192.168.0.0/16")

// zoneLetters are for the regions in which a, b and c are not all there for every account, or do not all take EKS.
var zoneLetters = map[string]string{"us-east-1": "ab", "us-west-1": "ab", "ap-northeast-1": "acd", "ca-central-1": "abd"}

func (t *translator) network() {
	in, network, api := t.in.VPC, &t.out.Spec.Network, &t.eks.API
	t.origins("spec.network", "vpc", map[string]string{"apiAccess": "publicAccessCIDRs"})
	t.From("spec.network.serviceCIDR", "kubernetesNetworkConfig.serviceIPv4CIDR")
	t.origins(eksPath, "", map[string]string{
		"vpc": "vpc.id", "zones": "vpc.subnets", "subnets": "vpc.subnets", "api": "vpc.clusterEndpoints", "api.private": "vpc.clusterEndpoints.privateAccess",
		"api.subnets": "vpc.subnets", "api.securityGroups": "vpc.controlPlaneSecurityGroupIDs",
	})
	t.eks.VPC, network.CIDR, network.ServiceCIDR = in.ID, in.CIDR, t.in.KubernetesNetworkConfig.ServiceIPv4CIDR
	foreign.Only(t.Source, "vpc.autoAllocateIPv6", in.AutoAllocateIPv6, false, "planner makes only IPv4 networks")
	switch {
	case len(in.Subnets.Private)+len(in.Subnets.Public) > 0:
		t.existingSubnets()
	case in.ID != "":
		t.Errorf("vpc.subnets", "the subnets of %s are required", in.ID)
	default:
		t.carveSubnets()
	}
	if api.SecurityGroups = in.ControlPlaneSecurityGroupIDs; in.SecurityGroup != "" {
		api.SecurityGroups = append(api.SecurityGroups, in.SecurityGroup)
	}
	for i, id := range in.ControlPlaneSubnetIDs {
		origin := fmt.Sprintf("vpc.controlPlaneSubnetIDs[%d]", i)
		t.From(fmt.Sprintf("%s.api.subnets[%d]", eksPath, i), origin)
		api.Subnets = append(api.Subnets, t.subnetNamed(id, origin, ""))
	}
	if api.Private = cmp.Or(in.ClusterEndpoints.PrivateAccess, new(false)); !*cmp.Or(in.ClusterEndpoints.PublicAccess, new(true)) {
		foreign.Only(t.Source, "vpc.publicAccessCIDRs", len(in.PublicAccessCIDRs), 0, "the API server has no public address")
	} else if network.APIAccess = in.PublicAccessCIDRs; len(network.APIAccess) == 0 {
		network.APIAccess = []string{"0.0.0.0/0"}
	}
}

// carveSubnets gives the public subnets the first blocks, as eksctl does. Its zones are random, and a plan's cannot be.
func (t *translator) carveSubnets() {
	network, zones := &t.out.Spec.Network, t.in.AvailabilityZones
	if network.CIDR = cmp.Or(network.CIDR, defaultRange); len(zones) == 0 {
		if t.eks.Region == "us-west-1" {
			t.Warn("availabilityZones", "the two zones that take EKS in us-west-1 have other letters in each account; list yours, unless they are a and b")
		}
		for _, letter := range cmp.Or(zoneLetters[t.eks.Region], "abc") {
			zones = append(zones, t.eks.Region+string(letter))
		}
	}
	longer := 3
	if len(zones) > 4 {
		longer = 4
	}
	if !network.CIDR.Addr().Is4() || network.CIDR.Bits() > 24 || len(zones) > 8 {
		t.Errorf("vpc.cidr", "an IPv4 range from /16 to /24 is required, for at most 8 zones")
		network.CIDR, zones = defaultRange, zones[:min(8, len(zones))]
	}
	gateway := cmp.Or(t.in.VPC.NAT.Gateway, "Single")
	if gateways := []string{"Disable", "HighlyAvailable", "Single"}; !slices.Contains(gateways, gateway) {
		t.Errorf("vpc.nat.gateway", "unknown value %q; %s", gateway, decode.Suggest(gateway, gateways...))
	}
	t.eks.SingleNAT = gateway == "Single"
	t.From(eksPath+".api.subnets", "availabilityZones")
	for _, kind := range []models.SubnetType{models.Public, models.Private} {
		for i, zone := range zones {
			subnet := models.Subnet{Name: string(kind) + "-" + zone, Type: kind, Zone: zone, CIDR: cidr.Block(network.CIDR, longer, len(t.eks.Subnets))}
			if kind == models.Private && gateway == "Disable" {
				subnet.Egress = models.NoEgress
			}
			t.addSubnet(subnet, fmt.Sprintf("availabilityZones[%d]", i))
		}
	}
}

func (t *translator) addSubnet(subnet models.Subnet, origin string) {
	t.origins(fmt.Sprintf("%s.subnets[%d]", eksPath, len(t.eks.Subnets)), origin, map[string]string{"zone": "az"})
	t.eks.Subnets = append(t.eks.Subnets, subnet)
}

func (t *translator) subnetsOf(kind models.SubnetType) map[string]subnet {
	if kind == models.Private {
		return t.in.VPC.Subnets.Private
	}
	return t.in.VPC.Subnets.Public
}

// subnetName makes one that a spec takes out of a key, which may be a zone or any text.
func subnetName(kind models.SubnetType, key string) string {
	words := strings.FieldsFunc(strings.ToLower(key), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return string(kind) + "-" + strings.TrimPrefix(strings.Join(words, "-"), string(kind)+"-")
}

func (t *translator) existingSubnets() {
	foreign.Only(t.Source, "availabilityZones", len(t.in.AvailabilityZones), 0, "vpc.subnets say which zones the cluster has")
	for _, kind := range []models.SubnetType{models.Private, models.Public} {
		for _, key := range slices.Sorted(maps.Keys(t.subnetsOf(kind))) {
			in := t.subnetsOf(kind)[key]
			if strings.HasPrefix(key, t.eks.Region) && len(key) == len(t.eks.Region)+1 {
				in.AZ = cmp.Or(in.AZ, key)
			}
			t.addSubnet(models.Subnet{Name: subnetName(kind, key), ID: in.ID, Existing: in.ID == "", Type: kind, Zone: in.AZ, CIDR: in.CIDR}, "vpc.subnets."+string(kind)+"."+key)
		}
	}
}

// subnetNamed takes a key of vpc.subnets, or an ID, which need not be among them. kind may be empty for either.
func (t *translator) subnetNamed(name, path string, kind models.SubnetType) string {
	if _, isKey := t.subnetsOf(kind)[name]; isKey {
		return subnetName(kind, name)
	} else if i := slices.IndexFunc(t.eks.Subnets, func(s models.Subnet) bool { return s.ID == name || (s.Zone == name && s.Type == kind) }); i >= 0 {
		return t.eks.Subnets[i].Name
	} else if strings.HasPrefix(name, "subnet-") && !t.eks.HasOwnVPC() {
		t.addSubnet(models.Subnet{Name: name, ID: name, Type: cmp.Or(kind, models.Private)}, path)
	}
	return name // which loading refuses, if there is none
}
