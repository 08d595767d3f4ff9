package models

import (
	"encoding/json"
	"path"
	"strings"

	"github.com/planner/planner/internal/providers/eks/eksboot"
)

// EKS has AWS run the control plane.
type EKS struct {
	AWSSettings
	API           EKSAPI      `json:"api" doc:"Where the API server is."`
	ClusterRole   ClusterRole `json:"clusterRole" doc:"The control plane's role, or its ARN alone." default:"planner's"`
	Logging       Logging     `json:"logging" doc:"The control plane's logs. Their group goes with the cluster, unless it was there first." change:"in place"`
	SecretsKey    string      `json:"secretsKey" doc:"A KMS key's ARN. planner needs kms:DescribeKey and kms:CreateGrant on it." change:"can be added"`
	UpgradePolicy string      `json:"upgradePolicy" doc:"Whether a version may stay past its standard support." default:"extended" enum:"extended,standard" change:"in place"`
	ScalingTier   string      `json:"scalingTier" doc:"The control plane's capacity." default:"standard" enum:"standard,tier-xl,tier-2xl,tier-4xl,tier-8xl" change:"in place"`
	ZonalShift    bool        `json:"zonalShift" doc:"As in EKS." default:"false" change:"in place"`
	Access        Access      `json:"access" doc:"Who is let in."`
	// Addons include, once loaded, those that come by default.
	Addons          []EKSAddon          `json:"addons" doc:"EKS's add-ons, each of which may be its name alone."`
	DefaultAddons   *bool               `json:"defaultAddons" doc:"vpc-cni, kube-proxy and coredns." default:"true"`
	OIDC            bool                `json:"oidc" doc:"Has IAM trust the cluster's issuer even though no role here needs that." default:"false"`
	ServiceAccounts []EKSServiceAccount `json:"serviceAccounts" doc:"Roles for pods."`
}

// EKSAPI says where the API server is, and who can reach it.
type EKSAPI struct {
	Public         *bool    `json:"public" doc:"Without a public address, apiAccess is for the private one." default:"true with apiAccess"`
	Private        *bool    `json:"private" doc:"An address inside the VPC." default:"true"`
	Subnets        []string `json:"subnets" doc:"The control plane's. Its zones cannot change." default:"the private ones"`
	SecurityGroups []string `json:"securityGroups" doc:"More groups for it."`
}

// Logging sends the control plane's logs to CloudWatch.
type Logging struct {
	Types         []string `json:"types" doc:"What goes to CloudWatch." enum:"api,audit,authenticator,controllerManager,scheduler"`
	RetentionDays int32    `json:"retentionDays" doc:"How long it is kept." default:"for ever"`
}

// LogTypes lists the control plane's.
func LogTypes() []string {
	return []string{"api", "audit", "authenticator", "controllerManager", "scheduler"}
}

// Access says which of IAM's users and roles the cluster lets in.
type Access struct {
	Mode         string        `json:"mode" doc:"It can go to API, and not back." default:"API_AND_CONFIG_MAP" enum:"API,API_AND_CONFIG_MAP"`
	CreatorAdmin *bool         `json:"creatorAdmin" doc:"Lets in whoever creates the cluster." default:"true" change:"fixed"`
	Entries      []AccessEntry `json:"entries" doc:"One that exists is taken over."`
}

// An AccessEntry is one user's or role's.
type AccessEntry struct {
	Principal string         `json:"principal" doc:"A user's or a role's ARN." default:"required"`
	Type      string         `json:"type" doc:"As in EKS." default:"STANDARD" enum:"STANDARD,EC2_LINUX,EC2_WINDOWS,FARGATE_LINUX,HYBRID_LINUX"`
	Username  string         `json:"username" doc:"Its name in Kubernetes."`
	Groups    []string       `json:"groups" doc:"Its groups there."`
	Policies  []AccessPolicy `json:"policies" doc:"EKS's access policies, each of which may be its name alone."`
}

// An AccessPolicy is one of EKS's, by name. Without namespaces it holds for the whole cluster.
type AccessPolicy struct {
	Name       string   `json:"name" doc:"Such as AmazonEKSViewPolicy." default:"required"`
	Namespaces []string `json:"namespaces" doc:"Where it holds." default:"all"`
}

// Shorthand lets the name stand alone.
func (AccessPolicy) Shorthand() string { return "name" }

// A Role is the ARN of one that exists, or else what planner makes one from.
type Role struct {
	ARN string `json:"role" doc:"The ARN of one that exists, in place of one that planner makes."`
	OwnRole
}

// A ClusterRole is the control plane's.
type ClusterRole struct{ Role }

// Shorthand lets an ARN stand alone.
func (ClusterRole) Shorthand() string { return "role" }

// An OwnRole is one that planner makes.
type OwnRole struct {
	RoleName string `json:"roleName" doc:"The name of the one that planner makes." default:"planner's"`
	Permissions
	WellKnown           []string          `json:"wellKnown" doc:"eksctl's well-known policies, by name."`
	PermissionsBoundary string            `json:"permissionsBoundary" doc:"For this role."`
	RoleTags            map[string]string `json:"roleTags" doc:"For this role."`
}

// Grants reports whether the role is given, or has anything to allow.
func (r Role) Grants() bool {
	return r.ARN != "" || len(r.Policies)+len(r.Statements)+len(r.WellKnown) > 0
}

// An EKSAddon is one that EKS installs. Its role, if any, comes through OIDC.
type EKSAddon struct {
	Name          string          `json:"name" doc:"Such as aws-ebs-csi-driver." default:"required"`
	Version       string          `json:"version" doc:"A version, the start of one, or latest." default:"EKS's"`
	Configuration json.RawMessage `json:"configuration" doc:"Its values."`
	Conflicts     string          `json:"conflicts" doc:"What becomes of fields that someone has edited." default:"overwrite" enum:"fail,overwrite,preserve"`
	Role
	PodIdentities map[string]Role   `json:"podIdentities" doc:"A role for each of its service accounts, in place of one through OIDC."`
	Tags          map[string]string `json:"tags" doc:"For the add-on."`
}

// Shorthand lets the name stand alone.
func (EKSAddon) Shorthand() string { return "name" }

// The add-ons that planner has a use of its own for.
const (
	VPCAddon         = "vpc-cni"
	ProxyAddon       = "kube-proxy"
	PodIdentityAddon = "eks-pod-identity-agent"
)

// An EKSServiceAccount gets a role through OIDC or, with PodIdentity, through EKS.
type EKSServiceAccount struct {
	Namespace string `json:"namespace" doc:"The account's." default:"default"`
	Name      string `json:"name" doc:"The account's." default:"required"`
	Role
	Create      *bool             `json:"create" doc:"Also applies the ServiceAccount." default:"true, without podIdentity"`
	Labels      map[string]string `json:"labels" doc:"For that object."`
	Annotations map[string]string `json:"annotations" doc:"For that object."`

	PodIdentity        bool   `json:"podIdentity" doc:"Gives the role through an association, and not through OIDC." default:"false"`
	TargetRole         string `json:"targetRole" doc:"With podIdentity, a role to assume in turn."`
	DisableSessionTags bool   `json:"disableSessionTags" doc:"With podIdentity, as in EKS." default:"false"`
}

// EKSGroup holds the fields of a NodeGroup that only EKS takes.
type EKSGroup struct {
	Family            eksboot.Family  `json:"family" doc:"EKS: or al2, bottlerocket, bottlerocket-fips, ubuntu-24.04, ubuntu-pro-24.04, windows-2022-core, and their other years and full." default:"al2023"`
	Desired           *int            `json:"desired" doc:"EKS: takes effect when it changes; an autoscaler's size is no drift." default:"min" change:"in place"`
	IAM               NodeRole        `json:"iam" doc:"EKS: its machines' role."`
	SSH               NodeSSH         `json:"ssh" doc:"EKS: at most one key, and who may connect."`
	SSM               bool            `json:"ssm" doc:"EKS: installs the agent on AL2; the other images have it." default:"false"`
	EFA               bool            `json:"efa" doc:"EKS: an EFA on each network card, with a security group and a placement group." default:"false"`
	PlacementGroup    string          `json:"placementGroup" doc:"EKS: the name of one that exists."`
	OverrideBootstrap string          `json:"overrideBootstrap" doc:"EKS: takes the place of the join step." change:"machines"`
	Bottlerocket      json.RawMessage `json:"bottlerocket" doc:"EKS: Bottlerocket's settings." change:"machines"`
	ManagedOnly
}

// ManagedOnly holds the fields that only a managed group has a place for.
type ManagedOnly struct {
	LaunchTemplate *LaunchTemplate `json:"launchTemplate" doc:"Managed groups: your own. The plan refuses what EKS would." default:"planner's"`
	ReleaseVersion string          `json:"releaseVersion" doc:"Managed groups: the image's release." default:"the newest, when made or upgraded" change:"machines"`
	Repair         bool            `json:"repair" doc:"Managed groups: node auto repair." default:"false" change:"in place"`
}

// A NodeRole is that of a group's machines.
type NodeRole struct {
	Role
	DefaultPolicies *bool `json:"defaultPolicies" doc:"With false, it has only what it lists, and what ssm needs." default:"true"`
}

// NodeSSH has at most one of its three keys.
type NodeSSH struct {
	KeyName       string   `json:"keyName" doc:"A key pair that exists."`
	PublicKey     string   `json:"publicKey" doc:"A key to import."`
	PublicKeyFile string   `json:"publicKeyFile" doc:"A file with one."`
	From          []string `json:"from" doc:"Ranges, prefix lists and security groups."`
}

// HasKey reports whether one is given.
func (s NodeSSH) HasKey() bool { return s.KeyName+s.PublicKey+s.PublicKeyFile != "" }

// A LaunchTemplate is one that exists. Without a version, its default one is used.
type LaunchTemplate struct {
	ID      string `json:"id" doc:"Its ID." default:"required"`
	Version string `json:"version" doc:"Its version." default:"its default one"`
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
		Family: g.Family, Joins: g.HasOwnImage() && g.Manager != Karpenter, Managed: g.Manager == Managed, Labels: g.Labels, Taints: g.Taints, Kubelet: g.Kubelet,
		Parts: g.UserData, Override: g.OverrideBootstrap, Settings: g.Bottlerocket, SSH: g.SSH.HasKey(), SSM: g.SSM, EFA: g.EFA,
	}
}

// SharedIdentity returns the name of the instance profile, or the ARN of the role, that a group has been given.
func (g NodeGroup) SharedIdentity() string {
	if g.InstanceProfile != "" {
		return path.Base(g.InstanceProfile)
	}
	return g.IAM.ARN
}
