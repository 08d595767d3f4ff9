package models

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
)

// These are the names of the preset add-ons on AWS. The model supplies their values.
const (
	CloudControllerAddon = "aws-cloud-controller-manager"
	EBSAddon             = "aws-ebs-csi-driver"
	AutoscalerAddon      = "cluster-autoscaler"
	KarpenterAddon       = "karpenter"
)

// AWSSettings say where a cluster is on AWS. The aws and eks providers share them.
type AWSSettings struct {
	Region     string         `json:"region" doc:"The AWS region. planner records it together with the account, and refuses to run against another region or account." default:"required" change:"Refused"`
	Zones      []string       `json:"zones" doc:"The availability zones to create subnets in. Each zone's part of network.cidr follows from its letter, so adding a zone moves no subnet, and their order means nothing. Give either this or subnets."`
	Topology   SubnetType     `json:"topology" doc:"Whether the machines in those zones get private or public subnets. With private, each zone also gets a public subnet and a NAT gateway." default:"private" enum:"private,public"`
	VPC        string         `json:"vpc" doc:"The ID of an existing VPC to use. planner never changes or deletes anything that the spec names by its ID."`
	ExtraCIDRs []netip.Prefix `json:"extraCIDRs" doc:"More address ranges for the VPC." change:"Ranges can be added, and not removed"`
	// Subnets include, once loaded, those that Zones and Topology stand for.
	Subnets   []Subnet          `json:"subnets" doc:"Lists the subnets one by one. Use it instead of zones."`
	SingleNAT bool              `json:"singleNAT" doc:"Makes all the zones share one NAT gateway." default:"false"`
	Tags      map[string]string `json:"tags" doc:"Tags for the AWS resources that planner creates." change:"Applied in place"`

	Ingress []Ingress `json:"ingress,omitempty" doc:"More rules for the security groups that planner makes for machines. planner revokes a rule that the spec lacks." change:"Applied in place"`
	Routes  []Route   `json:"routes,omitempty" doc:"More routes for every subnet that planner makes. planner deletes a route that the spec lacks." change:"Applied in place"`

	HostedZones HostedZones `json:"hostedZones,omitzero" doc:"The zones of Route 53 in which the presets cert-manager and external-dns may change records." change:"Applied in place"`

	PermissionsBoundary string `json:"permissionsBoundary" doc:"The ARN of a policy that is the permissions boundary of every role that planner creates." default:"the policy planner-boundary-CLUSTER, if the account has it"`
}

// AWS runs the machines on EC2.
type AWS struct {
	AWSSettings
	API             API                  `json:"api" doc:"Sets how people reach the API server. The machines always use an internal load balancer."`
	SSH             SSH                  `json:"ssh" doc:"Sets the machines' SSH key pair, and a load balancer for the bastions."`
	IAM             IAM                  `json:"iam" doc:"Adds permissions to the machines' roles, which planner creates."`
	EtcdVolume      Disk                 `json:"etcdVolume" doc:"The EBS volume on which each control plane keeps etcd's data." default:"20 GiB"`
	Issuer          *Issuer              `json:"issuer" doc:"Publishes the cluster's service account issuer and has IAM trust it, so that pods can have IAM roles." change:"Refused, except for audiences"`
	ServiceAccounts []ServiceAccountRole `json:"serviceAccounts" doc:"Lists IAM roles for pods. They need issuer. planner creates only the roles: you apply the ServiceAccounts."`

	DrainBeforeTermination *bool `json:"drainBeforeTermination,omitempty" doc:"Has the control planes drain the machines that EC2 is about to end. Turn it off if you run a termination handler of your own." default:"true" change:"Replaces the control planes"`

	CiliumENI bool `json:"ciliumENI,omitempty" doc:"Has Cilium give pods addresses of the VPC, on the machines' network interfaces. The cluster then has no network.podCIDR." default:"false" change:"Refused"`

	EBSCSIDriver      *bool `json:"ebsCSIDriver" doc:"Installs the EBS CSI driver as a preset add-on." default:"true"`
	ClusterAutoscaler bool  `json:"clusterAutoscaler" doc:"Installs the cluster autoscaler as a preset add-on." default:"false"`
}

// A SubnetType says whether a subnet's machines can be reached from outside.
type SubnetType string

// These are the types of subnet.
const (
	Public  SubnetType = "public"
	Private SubnetType = "private"
)

// A Subnet is made by planner, unless it has an ID or is Existing.
type Subnet struct {
	Name     string       `json:"name" doc:"The name by which the rest of the spec refers to the subnet." default:"required"`
	ID       string       `json:"id" doc:"The ID of an existing subnet to use. You then need not give zone and cidr."`
	Existing bool         `json:"existing" doc:"Uses an existing subnet, which planner finds by its zone or its cidr." default:"false"`
	Type     SubnetType   `json:"type" doc:"Whether the subnet's machines can be reached from the internet." default:"private" enum:"private,public"`
	Zone     string       `json:"zone" doc:"The subnet's availability zone."`
	CIDR     netip.Prefix `json:"cidr" doc:"The subnet's address range."`
	Egress   string       `json:"egress" doc:"Where a private subnet's default route leads: the ID of a NAT gateway, a transit gateway or an instance, or of an Elastic IP for planner's NAT gateway. With none, planner adds no default route." default:"a NAT gateway in the subnet's zone"`
	Routes   []Route      `json:"routes" doc:"More routes for the subnet's route table."`
}

// NoEgress leaves a subnet's default route to someone else.
const NoEgress = "none"

// A Route sends a range through a gateway or an instance that already exists.
type Route struct {
	CIDR       netip.Prefix `json:"cidr" doc:"The route's destination range. Give either this or prefixList."`
	PrefixList string       `json:"prefixList,omitempty" doc:"The ID of a prefix list whose ranges are the route's destination."`
	Target     string       `json:"target" doc:"The ID of the gateway, peering connection, instance or Gateway Load Balancer endpoint that the traffic goes through." default:"required"`
}

// Destination returns the route's range or prefix list.
func (r Route) Destination() string {
	if r.PrefixList != "" {
		return r.PrefixList
	}
	return r.CIDR.String()
}

// An Ingress lets more traffic reach the machines of a role.
type Ingress struct {
	Role     nodeconfig.Role `json:"role" doc:"The role of the machines that the traffic may reach." default:"worker" enum:"control-plane,worker,bastion"`
	Protocol string          `json:"protocol" doc:"The traffic's protocol." default:"tcp" enum:"tcp,udp,icmp,all"`
	Port     int32           `json:"port" doc:"The port, or the first of a range. tcp and udp need it."`
	ToPort   int32           `json:"toPort" doc:"The last port of a range." default:"port"`
	From     []string        `json:"from" doc:"Where the traffic may come from: address ranges, and the IDs of prefix lists and security groups." default:"required"`
}

// API says how people reach the API server.
type API struct {
	Public         *bool    `json:"public" doc:"Adds a public load balancer for the API server, on port 443." default:"true if network.apiAccess or securityGroups is set"`
	SecurityGroups []string `json:"securityGroups" doc:"The IDs of more security groups for the load balancer that people use."`
	DNS            *DNS     `json:"dns" doc:"Gives the API server a name in Route 53. You may write just the name."`

	Certificate *Certificate `json:"certificate,omitempty" doc:"Also serves the API server on port 8443 of the load balancer that people use, with a certificate of yours. Client certificates do not pass that port, so it is for logins with a token." change:"Applied in place"`
}

// CertificatePort is where a load balancer serves the API with the spec's own certificate.
const CertificatePort = 8443

// A Certificate is one with which a load balancer ends TLS.
type Certificate struct {
	ARN    string `json:"arn" doc:"The ARN of a certificate in ACM or IAM." default:"required"`
	Policy string `json:"policy" doc:"The load balancer's security policy, which sets the versions of TLS and the ciphers." default:"ELBSecurityPolicy-TLS13-1-2-2021-06"`
}

// DNS is a name in Route 53.
type DNS struct {
	Name    string `json:"name" doc:"The record's name, such as api.example.com." default:"required"`
	Zone    string `json:"zone" doc:"The hosted zone that the record goes in." default:"the zone that matches the name"`
	Private bool   `json:"private" doc:"Says that the hosted zone is a private one." default:"false"`
}

// Shorthand lets the name stand alone.
func (DNS) Shorthand() string { return "name" }

// SSH has at most one of KeyName and PublicKey.
type SSH struct {
	KeyName      string           `json:"keyName" oneOf:"key" doc:"The name of an existing EC2 key pair."`
	PublicKey    string           `json:"publicKey" oneOf:"key" doc:"A public key for planner to import. Use it instead of keyName."`
	LoadBalancer *BastionBalancer `json:"loadBalancer" doc:"Puts a network load balancer in front of the bastions."`
}

// A BastionBalancer is a network load balancer.
type BastionBalancer struct {
	Public         *bool    `json:"public" doc:"Gives the load balancer a public address." default:"true"`
	SecurityGroups []string `json:"securityGroups" doc:"The IDs of more security groups for the load balancer."`
	DNS            *DNS     `json:"dns,omitempty" doc:"Gives the load balancer a name in Route 53. You may write just the name."`
}

// IAM adds to the roles that planner makes.
type IAM struct {
	ContainerRegistry bool        `json:"containerRegistry" doc:"Lets the nodes pull images from ECR." default:"false" change:"Replaces machines"`
	ControlPlane      Permissions `json:"controlPlane" doc:"More permissions for the control planes' role."`
	Worker            Permissions `json:"worker" doc:"More permissions for the workers' role."`
	Bastion           Permissions `json:"bastion" doc:"More permissions for the bastions' role."`
}

// Permissions are the ARNs of managed policies, and statements.
type Permissions struct {
	Policies   []string              `json:"policies" doc:"The ARNs of managed policies to attach to the role."`
	Statements []iampolicy.Statement `json:"statements" doc:"Statements for the role, written as in an IAM policy."`
}

// An Issuer lets pods have roles of their own.
type Issuer struct {
	Bucket    string   `json:"bucket" doc:"Where planner publishes the issuer's documents, as s3://BUCKET or s3://BUCKET/PREFIX. You provide the bucket. It must be in the cluster's region and readable by everyone, and must not be the store's bucket." default:"required"`
	Audiences []string `json:"audiences" doc:"More token audiences for the API server to accept."`
}

// A ServiceAccountRole is a role for the ServiceAccounts that match a namespace and a name, either of which may hold a *.
type ServiceAccountRole struct {
	Namespace string `json:"namespace" key:"true" doc:"The namespace of the ServiceAccounts that may assume the role. It may contain the wildcard *." default:"default"`
	Name      string `json:"name" doc:"The name of the ServiceAccounts that may assume the role. It may contain the wildcard *." default:"required"`
	Permissions
}

// A Disk is an EBS volume, which is always encrypted. Size is in GiB.
type Disk struct {
	Size       int32  `json:"size" doc:"The size in GiB. It is required for a disk that has no default size. Every disk is encrypted."`
	Type       string `json:"type" doc:"The EBS volume type." default:"gp3" enum:"gp2,gp3,io1,io2,sc1,st1,standard"`
	IOPS       int32  `json:"iops" doc:"The provisioned IOPS. It is optional for gp3, and required for io1 and io2."`
	Throughput int32  `json:"throughput" doc:"The throughput in MiB/s. Only gp3 takes it."`
	KMSKey     string `json:"kmsKey" doc:"The KMS key that encrypts the disk." default:"the account's default key for EBS"`
}

// A Volume is a Disk that a machine has in addition to its root disk.
type Volume struct {
	Device string `json:"device" doc:"The device name, such as /dev/sdf." default:"required"`
	Disk
	Keep bool `json:"keep" doc:"Keeps the volume when its machine is terminated." default:"false"`
}

// Subnet returns the subnet with a name, or the zero Subnet.
func (a *AWSSettings) Subnet(name string) Subnet {
	for _, subnet := range a.Subnets {
		if subnet.Name == name {
			return subnet
		}
	}
	return Subnet{}
}

// Exists reports whether the subnet already exists, so that planner does not make it.
func (s Subnet) Exists() bool { return s.ID != "" || s.Existing }

// HasOwnVPC reports whether planner makes the VPC. Otherwise the spec names it, or it is the VPC of the existing subnets.
func (a *AWSSettings) HasOwnVPC() bool {
	return a.VPC == "" && !slices.ContainsFunc(a.Subnets, Subnet.Exists)
}

// NATFor returns the subnet whose zone and address give a subnet its NAT gateway.
func (a *AWSSettings) NATFor(s Subnet) Subnet {
	if a.SingleNAT {
		return a.Subnets[slices.IndexFunc(a.Subnets, Subnet.NeedsNAT)]
	}
	return s
}

// NeedsNAT reports whether planner makes a NAT gateway in the subnet's zone for it.
func (s Subnet) NeedsNAT() bool {
	return !s.Exists() && s.Type == Private && (s.Egress == "" || strings.HasPrefix(s.Egress, "eipalloc-"))
}

// For returns the extra permissions of the machines that have a role.
func (i IAM) For(role nodeconfig.Role) Permissions {
	switch role {
	case nodeconfig.ControlPlane:
		return i.ControlPlane
	case nodeconfig.Worker:
		return i.Worker
	case nodeconfig.Bastion:
		return i.Bastion
	}
	return Permissions{}
}

// AWSSettings returns where a cluster is on AWS, or nil for another provider.
func (p Provider) AWSSettings() *AWSSettings {
	switch {
	case p.AWS != nil:
		return &p.AWS.AWSSettings
	case p.EKS != nil:
		return &p.EKS.AWSSettings
	}
	return nil
}

// Path returns the place of the provider's fields in the spec, such as spec.provider.aws.
func (p Provider) Path() string { return providerPath + "." + p.fieldInUse() }

// PodsInVPC reports whether the pods of a cluster on the aws provider have addresses of its VPC, and so no range of their own.
func (s Spec) PodsInVPC() bool {
	return s.Provider.AWS != nil && (s.Provider.AWS.CiliumENI || s.Network.CNI == VPCCNI)
}
