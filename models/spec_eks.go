package models

import (
	"encoding/json"
	"path"
	"strings"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/eks/eksboot"
)

// TerminationHandlerAddon is the name of the preset that drains a self-managed group's machines when EC2 ends them.
const TerminationHandlerAddon = "aws-node-termination-handler"

// EKS has AWS run the control plane.
type EKS struct {
	AWSSettings
	API           EKSAPI      `json:"api" doc:"Sets the API server's addresses and subnets."`
	ClusterRole   ClusterRole `json:"clusterRole" doc:"The control plane's IAM role. For an existing role you may write just its ARN." default:"a role that planner creates"`
	Logging       Logging     `json:"logging" doc:"Sends the control plane's logs to CloudWatch. The log group outlives a destroy." change:"Applied in place"`
	SecretsKey    string      `json:"secretsKey" doc:"The ARN of a KMS key that encrypts Secrets. planner needs kms:DescribeKey and kms:CreateGrant on it." change:"It can be added, and not changed or removed"`
	UpgradePolicy string      `json:"upgradePolicy" doc:"Whether the cluster may stay on its version after standard support ends (extended), or AWS upgrades it then (standard)." default:"extended" enum:"extended,standard" change:"Applied in place"`
	ScalingTier   string      `json:"scalingTier" doc:"The control plane's capacity tier." default:"standard" enum:"standard,tier-xl,tier-2xl,tier-4xl,tier-8xl" change:"Applied in place"`
	ZonalShift    bool        `json:"zonalShift" doc:"Enables zonal shift, which can move traffic away from an impaired zone." default:"false" change:"Applied in place"`
	Access        Access      `json:"access" doc:"Sets which IAM users and roles may use the cluster."`
	// Addons include, once loaded, those that come by default.
	Addons            []EKSAddon          `json:"addons" doc:"Lists the add-ons that EKS installs. An item may be just the name."`
	DefaultAddons     *bool               `json:"defaultAddons" doc:"Installs the EKS add-ons kube-proxy and coredns and, with the aws-vpc network, vpc-cni." default:"true, unless selfManagedAddons is, or Auto Mode runs every node"`
	SelfManagedAddons bool                `json:"selfManagedAddons,omitempty" doc:"Says that the cluster has a pod network, kube-proxy and CoreDNS that are not EKS add-ons. For a new cluster, EKS installs them as plain objects. Nothing upgrades those until you list them in addons." default:"false"`
	OIDC              bool                `json:"oidc" doc:"Has IAM trust the cluster's OIDC issuer even if no role in the spec needs that." default:"false"`
	ServiceAccounts   []EKSServiceAccount `json:"serviceAccounts" doc:"Lists IAM roles for pods."`

	DevicePlugins      *bool `json:"devicePlugins,omitempty" doc:"Installs the device plugins that groups with NVIDIA GPUs, Neuron chips or EFA need, except one that the input brings itself. Turn it off if you install them in another way." default:"true"`
	TerminationHandler *bool `json:"terminationHandler,omitempty" doc:"Installs AWS's node termination handler if there is a self-managed group, unless spec.addons has its chart. Turn it off if you install a handler in another way." default:"true"`
	EKSFeatures
}

// EKSAPI says where the API server is, and who can reach it.
type EKSAPI struct {
	Public         *bool    `json:"public" doc:"Gives the API server a public address. Without one, network.apiAccess applies to the private address." default:"true if network.apiAccess is set"`
	Private        *bool    `json:"private" doc:"Gives the API server an address inside the VPC." default:"true"`
	Subnets        []string `json:"subnets" doc:"The names of the control plane's subnets, which must be in at least two zones." default:"the private subnets" change:"The subnets can change, and their zones cannot"`
	SecurityGroups []string `json:"securityGroups" doc:"The IDs of more security groups for the control plane."`
}

// Logging sends the control plane's logs to CloudWatch.
type Logging struct {
	Types         []string `json:"types" doc:"The kinds of log to send." enum:"api,audit,authenticator,controllerManager,scheduler"`
	RetentionDays int32    `json:"retentionDays" doc:"How many days CloudWatch keeps the logs." default:"no limit"`
}

// LogTypes lists the kinds of log that the control plane can send.
func LogTypes() []string {
	return []string{"api", "audit", "authenticator", "controllerManager", "scheduler"}
}

// Access says which of IAM's users and roles the cluster lets in.
type Access struct {
	Mode         string        `json:"mode" doc:"EKS's authentication mode: access entries alone, or also the aws-auth ConfigMap." default:"API_AND_CONFIG_MAP" enum:"API,API_AND_CONFIG_MAP" change:"It can change to API, and not back"`
	CreatorAdmin *bool         `json:"creatorAdmin" doc:"Makes the IAM identity that creates the cluster an administrator of it." default:"true" change:"Refused"`
	Entries      []AccessEntry `json:"entries" doc:"Lists EKS access entries. If a principal already has an entry, planner takes it over."`
}

// An AccessEntry lets one IAM user or role into the cluster.
type AccessEntry struct {
	Principal string         `json:"principal" doc:"The ARN of an IAM user or role." default:"required"`
	Type      string         `json:"type" doc:"The type of access entry. Every type except STANDARD is for nodes, and EC2 is for those of Auto Mode." default:"STANDARD" enum:"STANDARD,EC2,EC2_LINUX,EC2_WINDOWS,FARGATE_LINUX,HYBRID_LINUX"`
	Username  string         `json:"username" doc:"The principal's user name in Kubernetes."`
	Groups    []string       `json:"groups" doc:"The Kubernetes groups that the principal belongs to."`
	Policies  []AccessPolicy `json:"policies" doc:"The EKS access policies to associate with the entry. An item may be just the name."`
}

// An AccessPolicy names one of EKS's access policies. Without namespaces it holds for the whole cluster.
type AccessPolicy struct {
	Name       string   `json:"name" doc:"The access policy's name, such as AmazonEKSViewPolicy." default:"required"`
	Namespaces []string `json:"namespaces" doc:"The namespaces that the policy applies to." default:"the whole cluster"`
}

// Shorthand lets the name stand alone.
func (AccessPolicy) Shorthand() string { return "name" }

// A Role is an IAM role: either the ARN of an existing one, or the description of one that planner makes.
type Role struct {
	ARN string `json:"role" doc:"The ARN of an existing IAM role to use. planner then creates none, and never changes this one."`
	OwnRole
}

// A ClusterRole is the control plane's IAM role.
type ClusterRole struct{ Role }

// Shorthand lets an ARN stand alone.
func (ClusterRole) Shorthand() string { return "role" }

// An OwnRole is an IAM role that planner makes.
type OwnRole struct {
	RoleName string `json:"roleName" doc:"The name of the role that planner creates." default:"a name that planner chooses"`
	Permissions
	WellKnown           []string          `json:"wellKnown" doc:"The names of eksctl's well-known policies to give the role."`
	PermissionsBoundary string            `json:"permissionsBoundary" doc:"The ARN of a policy that is this role's permissions boundary."`
	RoleTags            map[string]string `json:"roleTags" doc:"Tags for this role."`
}

// Grants reports whether the role is given, or has anything to allow.
func (r Role) Grants() bool {
	return r.ARN != "" || len(r.Policies)+len(r.Statements)+len(r.WellKnown) > 0
}

// An EKSAddon is an add-on that EKS installs. Its role, if any, comes through OIDC.
type EKSAddon struct {
	Name          string          `json:"name" doc:"The add-on's name in EKS, such as aws-ebs-csi-driver." default:"required"`
	Version       string          `json:"version" doc:"The add-on's version: a full version, the start of one, or latest." default:"the version that EKS chooses"`
	Configuration json.RawMessage `json:"configuration" doc:"The add-on's configuration values."`
	Conflicts     string          `json:"conflicts" doc:"What EKS does about the add-on's fields that someone has edited in the cluster." default:"overwrite when the add-on is installed, and preserve when it is updated" enum:"fail,overwrite,preserve"`
	Role
	PodIdentities map[string]Role   `json:"podIdentities" doc:"Maps each of the add-on's ServiceAccounts to a role that it gets through EKS Pod Identity. Use it instead of a role through OIDC."`
	Tags          map[string]string `json:"tags" doc:"Tags for the add-on."`
}

// Shorthand lets the name stand alone.
func (EKSAddon) Shorthand() string { return "name" }

// VPCCNI is Amazon's pod network, which EKS comes with.
const VPCCNI nodeconfig.CNI = "aws-vpc"

// These are the EKS add-ons that planner treats specially.
const (
	VPCAddon         = "vpc-cni"
	ProxyAddon       = "kube-proxy"
	PodIdentityAddon = "eks-pod-identity-agent"
)

// An EKSServiceAccount gets a role through OIDC or, with PodIdentity, through EKS.
type EKSServiceAccount struct {
	Namespace string `json:"namespace" key:"true" doc:"The ServiceAccount's namespace." default:"default"`
	Name      string `json:"name" doc:"The ServiceAccount's name." default:"required"`
	Role
	Create      *bool             `json:"create" doc:"Makes planner apply the ServiceAccount too, and not only its role." default:"true; with podIdentity, false"`
	Labels      map[string]string `json:"labels" doc:"Labels for the ServiceAccount that planner applies."`
	Annotations map[string]string `json:"annotations" doc:"Annotations for the ServiceAccount that planner applies."`

	PodIdentity        bool   `json:"podIdentity" doc:"Grants the role through an EKS Pod Identity association instead of OIDC." default:"false"`
	TargetRole         string `json:"targetRole" doc:"With podIdentity: the ARN of a second role, which the first role assumes for the pod."`
	DisableSessionTags bool   `json:"disableSessionTags" doc:"With podIdentity: stops EKS from adding session tags when it assumes the role." default:"false"`
}

// EKSGroup holds the fields of a NodeGroup that only EKS takes.
type EKSGroup struct {
	Family            eksboot.Family  `json:"family" doc:"On eks: the family of the machines' image. It is al2023, al2, bottlerocket, bottlerocket-fips, ubuntu-VERSION or ubuntu-pro-VERSION (22.04, 24.04 or 26.04), or windows-YEAR-core or windows-YEAR-full (2019, 2022 or 2025)." default:"al2023"`
	Desired           *int            `json:"desired" doc:"On eks: the number of machines, between min and max. It takes effect only when you change it, so a size that an autoscaler has set is not drift." default:"min" change:"Applied in place"`
	IAM               NodeRole        `json:"iam" doc:"On eks: the IAM role of the group's machines."`
	SSH               NodeSSH         `json:"ssh" doc:"On eks: the machines' SSH key, and who may connect. Give at most one of keyName, publicKey and publicKeyFile."`
	SSM               bool            `json:"ssm" doc:"On eks: installs the Systems Manager agent on al2. The other images already have it." default:"false"`
	EFA               bool            `json:"efa" doc:"On eks: gives each machine an Elastic Fabric Adapter on every network card, with a security group and a placement group for them." default:"false"`
	PlacementGroup    string          `json:"placementGroup" doc:"On eks: the name of an existing placement group for the machines."`
	OverrideBootstrap string          `json:"overrideBootstrap" doc:"On eks: your own script or configuration, which takes the place of the step that joins a machine to the cluster." change:"Replaces machines"`
	Bottlerocket      json.RawMessage `json:"bottlerocket" doc:"On eks: settings for Bottlerocket machines." change:"Replaces machines"`

	MachineSelector     *MachineSelector    `json:"machineSelector,omitempty" doc:"On eks: chooses the machine types by their size. Use it instead of machineType. The types that it finds stay pinned until you change it or the group's zones, or pass --upgrade." change:"As for machineTypes"`
	CapacityReservation CapacityReservation `json:"capacityReservation,omitzero" doc:"On eks: the reserved capacity that the machines use. Give at most one of preference, id and resourceGroup." change:"Replaces machines"`
	Metrics             []string            `json:"metrics,omitempty" doc:"For a scaling group on eks: the group's metrics to send to CloudWatch every minute, such as GroupInServiceInstances." change:"Applied in place"`
	ManagedOnly
}

// ManagedOnly holds the fields that only a managed group has a place for.
type ManagedOnly struct {
	LaunchTemplate    *LaunchTemplate   `json:"launchTemplate" doc:"For a managed group: an existing launch template to use. You may write just its ID. The plan refuses one that EKS would refuse. With none, the group has no template, as in the AWS console: it then takes only rootVolume.size, ssh.keyName and ssh.from, and has EKS's own defaults for the rest." default:"a template that planner creates"`
	ReleaseVersion    string            `json:"releaseVersion" doc:"For a managed group: the release of EKS's image." default:"the newest release at the time when the group is created, or moves to another version, or gets --upgrade" change:"Replaces machines"`
	KubernetesVersion string            `json:"kubernetesVersion,omitempty" doc:"For a managed group that exists: holds it at a minor version up to three before the control plane's. Remove it to upgrade the group." default:"kubernetes.version" change:"Replaces machines"`
	AMIType           string            `json:"amiType,omitempty" doc:"For a managed group: EKS's name for one of the family's images, such as AL2023_x86_64_NVIDIA." default:"the one that fits the machine types" change:"Replaces the group"`
	Repair            bool              `json:"repair" doc:"For a managed group: enables EKS's node auto repair." default:"false" change:"Applied in place"`
	RepairLimits      *RepairLimits     `json:"repairLimits,omitempty" doc:"For a managed group with repair: limits the repairs." change:"Applied in place"`
	ScalingGroupTags  map[string]string `json:"scalingGroupTags,omitempty" doc:"For a managed group: tags for the scaling group that EKS makes for it." change:"Applied in place"`
}

// A NodeRole is the IAM role of a group's machines.
type NodeRole struct {
	Role
	DefaultPolicies *bool `json:"defaultPolicies" doc:"Attaches the policies that nodes usually need. With false, the role has only the permissions that you list, and those that ssm needs." default:"true"`
}

// NodeSSH says who may log in to a group's machines. It gives the key in at most one of three ways.
type NodeSSH struct {
	KeyName       string   `json:"keyName" oneOf:"key" doc:"The name of an existing EC2 key pair."`
	PublicKey     string   `json:"publicKey" oneOf:"key" doc:"A public key for planner to import."`
	PublicKeyFile string   `json:"publicKeyFile" path:"true" oneOf:"key" doc:"The path of a file that holds a public key for planner to import."`
	From          []string `json:"from" doc:"Who may connect: address ranges, and IDs of prefix lists and security groups."`
}

// HasKey reports whether a key is given.
func (s NodeSSH) HasKey() bool { return s.KeyName+s.PublicKey+s.PublicKeyFile != "" }

// A LaunchTemplate names an existing launch template. Without a version, its default version is used.
type LaunchTemplate struct {
	ID      string `json:"id" doc:"The launch template's ID." default:"required"`
	Version string `json:"version" doc:"The number of the template's version." default:"the template's default version"`
}

// Shorthand lets the ID stand alone.
func (LaunchTemplate) Shorthand() string { return "id" }

// NoTemplate stands in place of a launch template's ID for a managed group that has none.
const NoTemplate = "none"

// HasNoTemplate reports whether a managed group's machines are as EKS makes them by itself.
func (g NodeGroup) HasNoTemplate() bool {
	return g.LaunchTemplate != nil && g.LaunchTemplate.ID == NoTemplate
}

// Minor returns the version as EKS takes it, such as 1.34.
func (k Kubernetes) Minor() string {
	numbers := strings.Split(k.Version, ".")
	return strings.Join(numbers[:min(2, len(numbers))], ".")
}

// HasOwnImage reports whether a group's template names its image, so that EKS adds nothing to its user data.
func (g NodeGroup) HasOwnImage() bool {
	return g.Manager != Managed || g.Image != "" || g.Family.System() == eksboot.Ubuntu
}

// Boot returns what a group on EKS asks of its user data.
func (g NodeGroup) Boot() eksboot.Node {
	return eksboot.Node{
		Family:   g.Family,
		Joins:    g.HasOwnImage() && g.Manager != Karpenter,
		Managed:  g.Manager == Managed,
		Labels:   g.Labels,
		Taints:   g.Taints,
		Kubelet:  g.Kubelet,
		Parts:    g.UserData,
		Override: g.OverrideBootstrap,
		Settings: g.Bottlerocket,
		SSH:      g.SSH.HasKey(),
		SSM:      g.SSM,
		EFA:      g.EFA,
	}
}

// SharedIdentity returns the name of the instance profile, or the ARN of the role, that a group has been given.
func (g NodeGroup) SharedIdentity() string {
	if g.InstanceProfile != "" {
		return path.Base(g.InstanceProfile)
	}
	return g.IAM.ARN
}

// HasOwnUserData reports whether the spec adds anything to the user data that the group's machines would have anyway.
func (g NodeGroup) HasOwnUserData() bool { return len(g.UserData)+len(g.Bottlerocket) > 0 }
