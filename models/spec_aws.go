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
	Region     string         `json:"region" doc:"Recorded with the account; a run against others is refused." default:"required" change:"fixed"`
	Zones      []string       `json:"zones" doc:"Subnets are carved from network.cidr by the zone's letter, so a new zone moves none."`
	Topology   SubnetType     `json:"topology" doc:"A private zone gets a NAT gateway." default:"private" enum:"private,public"`
	VPC        string         `json:"vpc" doc:"The ID of one that exists. What is named by its ID is never changed or deleted."`
	ExtraCIDRs []netip.Prefix `json:"extraCIDRs" doc:"More ranges for the VPC, which can only be added."`
	// Subnets include, once loaded, those that Zones and Topology stand for.
	Subnets   []Subnet          `json:"subnets" doc:"In place of zones."`
	SingleNAT bool              `json:"singleNAT" doc:"One NAT gateway for all the zones." default:"false"`
	Tags      map[string]string `json:"tags" doc:"For all that planner makes." change:"in place"`

	PermissionsBoundary string `json:"permissionsBoundary" doc:"For every role that planner makes."`
}

// AWS runs the machines on EC2.
type AWS struct {
	AWSSettings
	API             API                  `json:"api" doc:"How people reach the API server. Machines always use an internal balancer."`
	SSH             SSH                  `json:"ssh" doc:"The machines' key pair."`
	IAM             IAM                  `json:"iam" doc:"Additions to the roles that planner makes."`
	EtcdVolume      Disk                 `json:"etcdVolume" doc:"Each control plane's disk for etcd." default:"20 GiB"`
	Issuer          *Issuer              `json:"issuer" doc:"Publishes the cluster's issuer for IAM to trust, so that pods can have roles." change:"fixed, but for its audiences"`
	ServiceAccounts []ServiceAccountRole `json:"serviceAccounts" doc:"Roles for pods, which need the issuer. The ServiceAccounts themselves are yours to apply."`

	EBSCSIDriver      *bool `json:"ebsCSIDriver" doc:"Installs that preset." default:"true"`
	ClusterAutoscaler bool  `json:"clusterAutoscaler" doc:"Installs that preset." default:"false"`
}

// A SubnetType says whether a subnet's machines can be reached from outside.
type SubnetType string

// The types of subnet.
const (
	Public  SubnetType = "public"
	Private SubnetType = "private"
)

// A Subnet is made by planner, unless it has an ID or is Existing.
type Subnet struct {
	Name     string       `json:"name" doc:"What groups call it." default:"required"`
	ID       string       `json:"id" doc:"That of one that exists, in place of zone and cidr."`
	Existing bool         `json:"existing" doc:"Finds one that exists by its zone or its cidr." default:"false"`
	Type     SubnetType   `json:"type" doc:"Whether its machines can be reached from outside." default:"private" enum:"private,public"`
	Zone     string       `json:"zone" doc:"Its zone."`
	CIDR     netip.Prefix `json:"cidr" doc:"Its range."`
	Egress   string       `json:"egress" doc:"none, or the ID of a NAT gateway, address, transit gateway or instance." default:"its zone's gateway"`
	Routes   []Route      `json:"routes" doc:"More routes."`
}

// NoEgress leaves a subnet's default route to someone else.
const NoEgress = "none"

// A Route leads to something that exists.
type Route struct {
	CIDR   netip.Prefix `json:"cidr" doc:"Where it leads." default:"required"`
	Target string       `json:"target" doc:"The ID of what it goes through." default:"required"`
}

// API says how people reach the API server.
type API struct {
	Public         *bool    `json:"public" doc:"A public balancer on port 443." default:"true with apiAccess"`
	SecurityGroups []string `json:"securityGroups" doc:"More groups for the balancer that people use."`
	DNS            *DNS     `json:"dns" doc:"A name in Route 53, which may stand alone."`
}

// DNS is a name in Route 53.
type DNS struct {
	Name    string `json:"name" doc:"The record's." default:"required"`
	Zone    string `json:"zone" doc:"The hosted zone." default:"found by the name"`
	Private bool   `json:"private" doc:"Whether that is a private one." default:"false"`
}

// Shorthand lets the name stand alone.
func (DNS) Shorthand() string { return "name" }

// SSH has at most one of KeyName and PublicKey.
type SSH struct {
	KeyName      string           `json:"keyName" doc:"One that exists."`
	PublicKey    string           `json:"publicKey" doc:"A key to import, in place of that."`
	LoadBalancer *BastionBalancer `json:"loadBalancer" doc:"A balancer for the bastions."`
}

// A BastionBalancer is a network load balancer.
type BastionBalancer struct {
	Public         *bool    `json:"public" doc:"Whether it has a public address." default:"true"`
	SecurityGroups []string `json:"securityGroups" doc:"More groups for it."`
}

// IAM adds to the roles that planner makes.
type IAM struct {
	ContainerRegistry bool        `json:"containerRegistry" doc:"Lets nodes pull from ECR." default:"false" change:"machines"`
	ControlPlane      Permissions `json:"controlPlane" doc:"More for the control planes' role."`
	Worker            Permissions `json:"worker" doc:"More for the workers'."`
	Bastion           Permissions `json:"bastion" doc:"More for the bastions'."`
}

// Permissions are the ARNs of managed policies, and statements.
type Permissions struct {
	Policies   []string              `json:"policies" doc:"The ARNs of managed policies."`
	Statements []iampolicy.Statement `json:"statements" doc:"As in an IAM policy."`
}

// An Issuer lets pods have roles of their own.
type Issuer struct {
	Bucket    string   `json:"bucket" doc:"s3://NAME, with or without a prefix: yours, in the cluster's region, readable by everyone, and not the store's." default:"required"`
	Audiences []string `json:"audiences" doc:"More for the API server."`
}

// A ServiceAccountRole is for the accounts of a namespace and a name, either of which may hold a *.
type ServiceAccountRole struct {
	Namespace string `json:"namespace" doc:"The accounts' namespace, which may hold a wildcard." default:"default"`
	Name      string `json:"name" doc:"Their name, likewise." default:"required"`
	Permissions
}

// A Disk is an EBS volume, which is always encrypted. Size is in GiB.
type Disk struct {
	Size       int32  `json:"size" doc:"In GiB; required where there is no default. Every disk is encrypted."`
	Type       string `json:"type" doc:"EBS's type." default:"gp3" enum:"gp2,gp3,io1,io2,sc1,st1,standard"`
	IOPS       int32  `json:"iops" doc:"For gp3, io1 and io2."`
	Throughput int32  `json:"throughput" doc:"In MiB/s, for gp3."`
	KMSKey     string `json:"kmsKey" doc:"The key that encrypts it." default:"the account's"`
}

// A Volume is a Disk beside the root.
type Volume struct {
	Device string `json:"device" doc:"Such as /dev/sdf." default:"required"`
	Disk
	Keep bool `json:"keep" doc:"It outlives its machine." default:"false"`
}

// Subnet returns the one with a name, or zero.
func (a *AWSSettings) Subnet(name string) Subnet {
	for _, subnet := range a.Subnets {
		if subnet.Name == name {
			return subnet
		}
	}
	return Subnet{}
}

// Exists reports whether the subnet is someone else's.
func (s Subnet) Exists() bool { return s.ID != "" || s.Existing }

// HasOwnVPC reports whether planner makes it. Otherwise it is named, or is that of the subnets.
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
