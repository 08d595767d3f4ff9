package models

import (
	"cmp"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
)

// A AWSSettings is where a cluster is on AWS, whoever runs its control plane.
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

// A Manager launches a group's machines.
type Manager string

// The managers.
const (
	ScalingGroup Manager = "scaling-group"
	Karpenter    Manager = "karpenter"
	// Managed is EKS.
	Managed Manager = "managed"
)

// CloudGroup holds the fields of a NodeGroup that only a cloud takes.
type CloudGroup struct {
	// Min and Max are set, once loaded, but for a Karpenter group that leaves them out.
	Min          *int     `json:"min" doc:"AWS: between min and max the size is an autoscaler's, and never drift. With Karpenter, one above 0 is the size of a static pool." default:"count" change:"in place"`
	Max          *int     `json:"max" doc:"AWS: lowering it drains first." default:"min; with Karpenter no limit" change:"in place"`
	Manager      Manager  `json:"manager" doc:"AWS: what launches its machines." default:"scaling-group; eks managed" enum:"scaling-group,karpenter,managed"`
	MachineType  string   `json:"machineType" doc:"Such as m7i.large or cx23. A cloud needs this or machineTypes, but with Karpenter." change:"machines"`
	MachineTypes []string `json:"machineTypes" doc:"AWS: several, of one architecture." change:"machines of other types"`
	Image        string   `json:"image" doc:"On AWS an ID, OWNER/NAME or ssm:PARAMETER, pinned until --upgrade; on aws it needs cloud-init, curl and openssl. On Hetzner a name, or a snapshot's ID." default:"aws Ubuntu 24.04; eks the family's; hetzner that of os" change:"machines"`
	// Subnets are, once loaded, those that Zones stands for.
	Zones      []string          `json:"zones" doc:"AWS: the zones of its subnets. Control planes take them in turn." default:"all" change:"new machines"`
	Subnets    []string          `json:"subnets" doc:"AWS: their names, in place of zones." default:"the private ones" change:"new machines"`
	Spot       *Spot             `json:"spot" doc:"AWS: spot instances; left empty, all are. When their share changes, EC2 replaces machines to match." change:"new machines"`
	RootVolume Disk              `json:"rootVolume" doc:"AWS: the root disk." default:"64 GiB; a bastion 16; eks 80" change:"machines"`
	Volumes    []Volume          `json:"volumes" doc:"AWS: more disks." change:"machines"`
	Tags       map[string]string `json:"tags" doc:"AWS: beside the provider's." change:"in place"`

	PublicIP         *bool    `json:"publicIP" doc:"AWS: gives each machine a public address." default:"true in a public subnet" change:"machines"`
	InstanceProfile  string   `json:"instanceProfile" doc:"AWS: in place of planner's." change:"refused while it has machines"`
	SecurityGroup    string   `json:"securityGroupOverride" doc:"AWS: in place of planner's. It gets no rules." change:"refused while it has machines"`
	SecurityGroups   []string `json:"securityGroups" doc:"AWS: beside planner's." change:"machines"`
	MetadataHopLimit int32    `json:"metadataHopLimit" doc:"AWS: IMDSv2 is always required." default:"1; 3 on a control plane that shares its role; eks 2" change:"machines"`

	MaxInstanceLifetime metav1.Duration `json:"maxInstanceLifetime" doc:"AWS: the age at which a machine is replaced." change:"in place"`
	DetailedMonitoring  bool            `json:"detailedMonitoring" doc:"AWS: metrics each minute." default:"false" change:"machines"`
	ScalingGroupOnly
}

// ScalingGroupOnly holds the fields that Karpenter has no place for.
type ScalingGroupOnly struct {
	Autoscale          *bool    `json:"autoscale" doc:"Scaling groups on aws: whether clusterAutoscaler may resize it." default:"true" change:"in place"`
	SuspendedProcesses []string `json:"suspendedProcesses" doc:"Scaling groups: such as AZRebalance." change:"in place"`
	TargetGroups       []string `json:"targetGroups" doc:"Scaling groups: ARNs, beside planner's." change:"in place"`
	LoadBalancers      []string `json:"loadBalancers" doc:"Scaling groups: the names of classic ones." change:"in place"`
	CapacityRebalance  bool     `json:"capacityRebalance" doc:"Scaling groups: replaces spot instances that are at risk." default:"false" change:"in place"`
	ScaleInProtection  bool     `json:"scaleInProtection" doc:"Scaling groups: protects new machines from scaling in." default:"false" change:"in place"`
	CPUCredits         string   `json:"cpuCredits" doc:"AWS, without Karpenter: for burstable types." enum:"standard,unlimited" change:"machines"`
	Tenancy            string   `json:"tenancy" doc:"AWS, without Karpenter: whether hardware is shared." enum:"default,dedicated" change:"machines"`
	EBSOptimized       bool     `json:"ebsOptimized" doc:"AWS, without Karpenter: as in EC2." default:"false" change:"machines"`
	CompressUserData   bool     `json:"compressUserData" doc:"Scaling groups on aws: compresses it even where it would fit. A plan refuses what is still over 16 KiB." default:"false"`
}

// Spot says how many of a group's machines are spot instances, which by default is all.
type Spot struct {
	OnDemandBase    int32  `json:"onDemandBase" doc:"How many machines are on demand, whatever the size." default:"0"`
	OnDemandPercent int32  `json:"onDemandPercent" doc:"The share of the rest that is." default:"0"`
	MaxPrice        string `json:"maxPrice" doc:"In dollars an hour." default:"the price on demand"`
	Strategy        string `json:"strategy" doc:"How EC2 chooses among types and zones." default:"price-capacity-optimized" enum:"capacity-optimized,capacity-optimized-prioritized,lowest-price,price-capacity-optimized"`
	Pools           int32  `json:"pools" doc:"How many pools lowest-price uses."`
}

// Types returns the group's machine types, however they are given.
func (g CloudGroup) Types() []string {
	if g.MachineType != "" {
		return []string{g.MachineType}
	}
	return g.MachineTypes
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

// AutoscalerTag starts the key of each tag that the cluster autoscaler reads.
const AutoscalerTag = "k8s.io/cluster-autoscaler/"

// Autoscales reports whether the cluster autoscaler sizes a group.
func (a *AWS) Autoscales(group NodeGroup) bool {
	return a.ClusterAutoscaler && group.Role == nodeconfig.Worker && *cmp.Or(group.Autoscale, new(true))
}
