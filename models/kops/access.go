package kops

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/planner/planner/models"
	"github.com/planner/planner/models/foreign"
)

// accessOrigins map paths of the spec to the fields of kops's Cluster that they come from.
var accessOrigins = map[string]string{
	"spec.network.apiAccess":                     "spec.kubernetesApiAccess",
	"spec.network.sshAccess":                     "spec.sshAccess",
	"spec.network.nodePortAccess":                "spec.nodePortAccess",
	awsPath + ".ssh":                             "spec.sshKeyName",
	awsPath + ".api":                             "spec.api",
	awsPath + ".api.dns":                         "spec.masterPublicName",
	awsPath + ".api.securityGroups":              "spec.api.loadBalancer.additionalSecurityGroups",
	awsPath + ".ssh.loadBalancer":                "spec.topology.bastion.loadBalancer",
	awsPath + ".ssh.loadBalancer.securityGroups": "spec.topology.bastion.loadBalancer.additionalSecurityGroups",
	"spec.kubernetes.apiServer.certificateNames": "spec.additionalSans",
}

// access sets who may reach the API server and the machines, and by which addresses.
func (t *translator) access() {
	spec := t.cluster.Spec
	network := &t.out.Spec.Network
	network.APIAccess = spec.KubernetesAPIAccess
	network.SSHAccess = spec.SSHAccess
	network.NodePortAccess = spec.NodePortAccess
	t.aws.SSH.KeyName = ptr.Deref(spec.SSHKeyName, "")
	for path, origin := range accessOrigins {
		t.From(path, origin)
	}
	if lb := spec.API.LoadBalancer; lb != nil {
		const path = "spec.api.loadBalancer"
		t.aws.API.Public = t.isPublic(path, lb.balancer)
		t.aws.API.SecurityGroups = lb.AdditionalSecurityGroups
		foreign.Only(t.Source, path+".class", lb.Class, "Network", "planner makes network load balancers")
		t.Always(path+".crossZoneLoadBalancing", lb.CrossZone, "it is always on")
		t.Always(path+".useForInternalApi", lb.UseForInternalAPI, "machines always use a load balancer, of their own")
	}
	if bastion := spec.Topology.Bastion; bastion != nil && bastion.LoadBalancer != nil {
		t.aws.SSH.LoadBalancer = &models.BastionBalancer{
			Public:         t.isPublic("spec.topology.bastion.loadBalancer", *bastion.LoadBalancer),
			SecurityGroups: bastion.LoadBalancer.AdditionalSecurityGroups,
		}
	}
	t.out.Spec.Kubernetes.APIServer.CertificateNames = spec.AdditionalSANs
	t.dns(t.apiName())
}

// isPublic returns false for an internal load balancer, and otherwise nil, since public is planner's default.
func (t *translator) isPublic(path string, lb balancer) *bool {
	switch lb.Type {
	case "Internal":
		return new(false)
	case "", "Public":
	default:
		t.UnknownValue(path+".type", lb.Type, "Internal", "Public")
	}
	return nil
}

// apiName returns the API server's DNS name. For a cluster that is renamed, it warns of what would clash with the old one.
func (t *translator) apiName() string {
	spec := t.cluster.Spec
	oldCluster := t.cluster.Metadata.Name
	name := cmp.Or(spec.MasterPublicName, "api."+oldCluster)
	if t.out.Metadata.Name == oldCluster {
		return name
	}
	if name != "api."+oldCluster {
		t.Warn("spec.masterPublicName", "this name is the old cluster's, so the new one gets api.%s", t.Name)
	}
	if spec.NetworkID != "" && slices.ContainsFunc(spec.Subnets, func(s subnet) bool { return s.ID == "" }) {
		t.Warn("spec.subnets", "the old cluster has these ranges in the same VPC; give the new one others")
	}
	return "api." + t.Name
}

// dns asks for a record of the API server's name. Where there can be no record, the name only goes in the certificate.
func (t *translator) dns(name string) {
	const path = "spec.topology.dns.type"
	spec := t.cluster.Spec
	kind := cmp.Or(spec.Topology.DNS.Type, "Public")
	if kinds := []string{"None", "Private", "Public"}; !slices.Contains(kinds, kind) {
		t.UnknownValue(path, kind, kinds...)
		return
	}
	if kind == "Private" && spec.NetworkID == "" {
		t.Unsupported(path, "planner does not associate the VPC that it makes with a private zone, so the name would not resolve")
		kind = "None"
	}
	if kind == "None" || strings.HasSuffix(name, ".k8s.local") || !strings.Contains(t.out.Metadata.Name, ".") {
		server := &t.out.Spec.Kubernetes.APIServer
		server.CertificateNames = append(server.CertificateNames, name)
		return
	}
	t.aws.API.DNS = &models.DNS{Name: name, Zone: spec.DNSZone, Private: kind == "Private"}
}
