package kops

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/planner/planner/models/foreign"

	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

// kopsRange is what kops gives pods and Services by default.
var kopsRange = netip.MustParsePrefix("100.64.0.0/10")

var regionOfZone = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-\d+`)

func (t *translator) network() {
	spec, network := t.cluster.Spec, &t.out.Spec.Network
	t.aws.VPC, t.aws.ExtraCIDRs, network.CIDR = spec.NetworkID, spec.AdditionalNetworkCIDRs, spec.NetworkCIDR
	shared := cmp.Or(spec.NonMasqueradeCIDR, kopsRange)
	if shared.Overlaps(spec.NetworkCIDR) || shared.Bits() > 22 {
		t.Unsupported("spec.nonMasqueradeCIDR", "pods and Services need a range of their own, such as %s", kopsRange)
		shared = kopsRange
	}
	// As in kops: Services get the first eighth, up to a /12, and pods the second half.
	address := shared.Masked().Addr().As4()
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])|1<<(31-shared.Bits()))
	network.ServiceCIDR = cmp.Or(spec.ServiceClusterIPRange, netip.PrefixFrom(shared.Masked().Addr(), max(12, shared.Bits()+3)))
	network.PodCIDR = cmp.Or(spec.PodCIDR, netip.PrefixFrom(netip.AddrFrom4(address), shared.Bits()+1))
	foreign.Only(t.Source, "spec.clusterDNSDomain", spec.ClusterDNSDomain, "cluster.local", "the domain is always cluster.local")
	for path, origin := range map[string]string{
		awsPath + ".vpc": "networkID", awsPath + ".extraCIDRs": "additionalNetworkCIDRs", awsPath + ".subnets": "subnets", awsPath + ".region": "subnets", awsPath + ".zones": "subnets",
		"spec.network.cidr": "networkCIDR", "spec.network.podCIDR": "podCIDR", "spec.network.serviceCIDR": "serviceClusterIPRange", "spec.network.cni": "networking",
	} {
		t.From(path, "spec."+origin)
	}
	for i, s := range spec.Subnets {
		t.subnet(fmt.Sprintf("spec.subnets[%d]", i), s)
	}
}

func (t *translator) subnet(path string, s subnet) {
	out := models.Subnet{Name: s.Name, ID: s.ID, Type: models.Public, Zone: s.Zone, CIDR: s.CIDR, Egress: s.Egress, Routes: s.AdditionalRoutes}
	switch s.Type {
	case "Private":
		out.Type = models.Private
	case "Public", "Utility":
	default:
		t.Errorf(path+".type", "planner cannot make a subnet of type %q; %s", s.Type, decode.Suggest(s.Type, "Private", "Public", "Utility"))
	}
	if s.Egress == "External" {
		out.Egress = models.NoEgress
	}
	if s.ID != "" { // kops does not route one that exists either, and takes egress as a description of it
		if out.Egress, out.Routes = "", nil; len(s.AdditionalRoutes) > 0 {
			t.Unsupported(path+".additionalRoutes", "planner never changes a subnet that exists")
		}
	}
	t.From(fmt.Sprintf("%s.subnets[%d].routes", awsPath, len(t.aws.Subnets)), path+".additionalRoutes")
	t.aws.Region, t.aws.Subnets = cmp.Or(t.aws.Region, regionOfZone.FindString(s.Zone)), append(t.aws.Subnets, out)
}

func (t *translator) access() {
	spec, network := t.cluster.Spec, &t.out.Spec.Network
	network.APIAccess, network.SSHAccess, network.NodePortAccess = spec.KubernetesAPIAccess, spec.SSHAccess, spec.NodePortAccess
	t.aws.SSH.KeyName = *cmp.Or(spec.SSHKeyName, new(""))
	for path, origin := range map[string]string{
		"spec.network.apiAccess": "kubernetesApiAccess", "spec.network.sshAccess": "sshAccess", "spec.network.nodePortAccess": "nodePortAccess",
		awsPath + ".ssh": "sshKeyName", awsPath + ".api": "api", awsPath + ".api.dns": "masterPublicName", awsPath + ".api.securityGroups": "api.loadBalancer.additionalSecurityGroups",
		awsPath + ".ssh.loadBalancer": "topology.bastion.loadBalancer", awsPath + ".ssh.loadBalancer.securityGroups": "topology.bastion.loadBalancer.additionalSecurityGroups",
		"spec.kubernetes.apiServer.certificateNames": "additionalSans",
	} {
		t.From(path, "spec."+origin)
	}
	if lb := spec.API.LoadBalancer; lb != nil {
		const path = "spec.api.loadBalancer"
		t.aws.API.Public, t.aws.API.SecurityGroups = t.isPublic(path, lb.balancer), lb.AdditionalSecurityGroups
		foreign.Only(t.Source, path+".class", lb.Class, "Network", "planner makes network load balancers")
		t.Always(path+".crossZoneLoadBalancing", lb.CrossZone, "it is always on")
		t.Always(path+".useForInternalApi", lb.UseForInternalAPI, "machines always use a load balancer, of their own")
	}
	if bastion := spec.Topology.Bastion; bastion != nil && bastion.LoadBalancer != nil {
		t.aws.SSH.LoadBalancer = &models.BastionBalancer{Public: t.isPublic("spec.topology.bastion.loadBalancer", *bastion.LoadBalancer), SecurityGroups: bastion.LoadBalancer.AdditionalSecurityGroups}
	}
	t.out.Spec.Kubernetes.APIServer.CertificateNames = spec.AdditionalSANs
	t.dns()
}

// isPublic returns nil where planner's default is right.
func (t *translator) isPublic(path string, lb balancer) *bool {
	if lb.Type == "Internal" {
		return new(false)
	} else if lb.Type != "" && lb.Type != "Public" {
		t.Errorf(path+".type", "unknown value %q; %s", lb.Type, decode.Suggest(lb.Type, "Internal", "Public"))
	}
	return nil
}

func (t *translator) dns() {
	spec, old := t.cluster.Spec, t.cluster.Metadata.Name
	name := cmp.Or(spec.MasterPublicName, "api."+old)
	if t.out.Metadata.Name != old {
		if name != "api."+old {
			t.Warn("spec.masterPublicName", "this name is the old cluster's, so the new one gets api.%s", t.Name)
		}
		if name = "api." + t.Name; spec.NetworkID != "" && slices.ContainsFunc(spec.Subnets, func(s subnet) bool { return s.ID == "" }) {
			t.Warn("spec.subnets", "the old cluster has these ranges in the same VPC; give the new one others")
		}
	}
	const path = "spec.topology.dns.type"
	switch kind := cmp.Or(spec.Topology.DNS.Type, "Public"); {
	case !slices.Contains([]string{"Public", "Private", "None"}, kind):
		t.Errorf(path, "unknown value %q; %s", kind, decode.Suggest(kind, "None", "Private", "Public"))
	case kind == "Private" && spec.NetworkID == "":
		t.Unsupported(path, "planner does not associate the VPC that it makes with a private zone, so the name would not resolve")
		fallthrough
	case kind == "None" || strings.HasSuffix(name, ".k8s.local") || !strings.Contains(t.out.Metadata.Name, "."):
		server := &t.out.Spec.Kubernetes.APIServer
		server.CertificateNames = append(server.CertificateNames, name)
	default:
		t.aws.API.DNS = &models.DNS{Name: name, Zone: spec.DNSZone, Private: kind == "Private"}
	}
}
