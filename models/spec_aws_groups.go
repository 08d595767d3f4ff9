package models

import (
	"cmp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
)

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

// ReplacesItself reports whether EKS or Karpenter replaces the group's machines.
func (g NodeGroup) ReplacesItself() bool { return g.Manager == Managed || g.Manager == Karpenter }

// canGrow reports whether an autoscaler may give the group machines, even if its count is zero.
func (g CloudGroup) canGrow() bool {
	if g.Max == nil {
		return g.Manager == Karpenter
	}
	return *g.Max > 0
}

// Members returns the names of a control-plane group's scaling groups, which are also those of its members in etcd.
func (g NodeGroup) Members() []string {
	names := []string{g.Name}
	for i := 2; i <= min(*g.Count, MaxCount); i++ {
		names = append(names, g.Name+"-"+strconv.Itoa(i))
	}
	return names
}

// AutoscalerTag starts the key of each tag that the cluster autoscaler reads.
const AutoscalerTag = "k8s.io/cluster-autoscaler/"

// Autoscales reports whether the cluster autoscaler sizes a group.
func (a *AWS) Autoscales(group NodeGroup) bool {
	return a.ClusterAutoscaler && group.Role == nodeconfig.Worker && *cmp.Or(group.Autoscale, new(true))
}
