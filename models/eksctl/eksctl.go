// Package eksctl turns eksctl's ClusterConfig into a spec.
package eksctl

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/foreign"
)

const (
	apiVersion = "eksctl.io/v1alpha5"
	eksPath    = "spec.provider.eks"
	// defaultVersion is eksctl's. Like any default, it cannot change without changing users' plans.
	defaultVersion = "1.34"
)

// Options say how to translate.
type Options struct {
	// IgnoreUnsupported makes a warning of each field that planner cannot honour.
	IgnoreUnsupported bool
	// Name, if set, is the new cluster's, for running beside the old one.
	Name string
}

// A translator makes one spec.
type translator struct {
	foreign.Source
	in  clusterConfig
	out models.Cluster
	eks *models.EKS
}

// Translate is a models.Translator.
func (o Options) Translate(documents []*decode.Document) (translation models.Translation) {
	notes := foreign.NewNotes(o.IgnoreUnsupported)
	var first *decode.Document
	for _, document := range documents {
		switch version, kind := document.Text("apiVersion"), document.Text("kind"); {
		case !strings.HasPrefix(version, "eksctl.io/"):
			continue
		case version != apiVersion || kind != "ClusterConfig":
			document.Errorf("", "planner reads a ClusterConfig of %s, and this is a %s of %s", apiVersion, cmp.Or(kind, "document"), version)
		case first != nil:
			document.Errorf("", "a second ClusterConfig; the first is at %s, and an input holds one", first.Position(""))
		default:
			first = document
		}
		translation.Used = append(translation.Used, document)
	}
	if t := (&translator{Source: notes.Of(first)}); first != nil && t.translate(o.Name) {
		translation.Spec = decode.Derive(t.out, notes.Origins)
	}
	translation.Warnings = notes.Warnings
	return translation
}

// translate reports whether there is enough for a spec.
func (t *translator) translate(name string) bool {
	t.Report(decode.Loosely(t.Document, &t.in), remedy)
	if !t.checkSort() {
		return false
	}
	in := t.in
	t.eks = &models.EKS{
		AWSSettings: models.AWSSettings{Region: in.Metadata.Region, Tags: in.Metadata.Tags},
		Logging:     models.Logging{Types: in.CloudWatch.ClusterLogging.EnableTypes, RetentionDays: in.CloudWatch.ClusterLogging.LogRetentionInDays},
		SecretsKey:  in.SecretsEncryption.KeyARN, UpgradePolicy: strings.ToLower(in.UpgradePolicy.SupportType), ScalingTier: in.ControlPlaneScalingConfig.Tier,
		ZonalShift: in.ZonalShiftConfig.Enabled, OIDC: in.IAM.WithOIDC,
	}
	t.eks.ClusterRole.ARN, t.eks.ClusterRole.PermissionsBoundary = in.IAM.ServiceRoleARN, in.IAM.ServiceRolePermissionsBoundary
	if slices.Contains(t.eks.Logging.Types, "*") || slices.Contains(t.eks.Logging.Types, "all") {
		t.eks.Logging.Types = models.LogTypes()
	}
	t.out = models.Cluster{APIVersion: "planner/v1", Kind: "Cluster", Metadata: models.Metadata{Name: cmp.Or(name, in.Metadata.Name)}}
	t.out.Spec.Provider.EKS, t.out.Spec.DeletionProtection = t.eks, in.DeletionProtection
	switch t.out.Spec.Kubernetes.Version = in.Metadata.Version; in.Metadata.Version {
	case "latest":
		t.Errorf("metadata.version", "the plan would change by itself when EKS gets a new version; give a number, such as %s", defaultVersion)
		fallthrough
	case "", "auto", "default":
		t.out.Spec.Kubernetes.Version = defaultVersion
	}
	t.From("", "")
	t.origins("spec", "", map[string]string{"kubernetes.version": "metadata.version", "deletionProtection": "deletionProtection", "nodeGroups": "managedNodeGroups"})
	t.origins(eksPath, "", map[string]string{
		"region": "metadata.region", "tags": "metadata.tags", "clusterRole": "iam.serviceRoleARN", "clusterRole.permissionsBoundary": "iam.serviceRolePermissionsBoundary",
		"logging.types": "cloudWatch.clusterLogging.enableTypes", "logging.retentionDays": "cloudWatch.clusterLogging.logRetentionInDays",
		"secretsKey": "secretsEncryption.keyARN", "upgradePolicy": "upgradePolicy.supportType", "scalingTier": "controlPlaneScalingConfig.tier",
	})
	t.network()
	t.access()
	t.serviceAccounts()
	t.addons()
	t.groups()
	return true
}

// origins records where a part of the spec came from, and each of its fields whose name differs.
func (t *translator) origins(path, origin string, fields map[string]string) {
	t.From(path, origin)
	for field, name := range fields {
		t.From(path+"."+field, strings.TrimPrefix(origin+"."+name, "."))
	}
}

// checkSort refuses the clusters that would be another thing without a field, so that it cannot be ignored.
func (t *translator) checkSort() bool {
	var autoMode toggle
	_ = json.Unmarshal(t.in.AutoModeConfig, &autoMode) // what does not fit is not on
	sound := true
	refuse := func(found bool, path, what string) {
		if found {
			t.Errorf(path, "not supported: planner cannot make %s", what)
			sound = false
		}
	}
	refuse(autoMode.Enabled, "autoModeConfig", "an Auto Mode cluster")
	refuse(len(t.in.Outpost) > len("{}"), "outpost", "a cluster on an Outpost")
	refuse(strings.EqualFold(t.in.KubernetesNetworkConfig.IPFamily, "IPv6"), "kubernetesNetworkConfig.ipFamily", "an IPv6 cluster")
	if family := t.in.KubernetesNetworkConfig.IPFamily; sound && !strings.EqualFold(cmp.Or(family, "IPv4"), "IPv4") {
		t.Errorf("kubernetesNetworkConfig.ipFamily", "unknown value %q; the only choice is IPv4", family)
	}
	return sound
}

// remedies say what to use in place of a field, by its last name.
var remedies = map[string]string{
	"iamIdentityMappings": "planner does not write the aws-auth ConfigMap; use accessConfig.accessEntries",
	"fargateProfiles":     "planner has no Fargate",
	"gitops":              "use spec.flux of an imported spec",
	"karpenter":           "give a group of an imported spec `manager: karpenter`",
	"privateCluster":      "planner makes no VPC endpoints; use a VPC that has them, and vpc.clusterEndpoints",
	"extraCIDRs":          "list the ranges in network.apiAccess of an imported spec",
}

func remedy(path string) string { return remedies[path[strings.LastIndex(path, ".")+1:]] }
