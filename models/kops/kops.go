// Package kops turns kops's Cluster, InstanceGroup and SSHCredential manifests into a spec.
package kops

import (
	"cmp"
	"strings"

	"github.com/planner/planner/models/foreign"

	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

const (
	apiVersion   = "kops.k8s.io/v1alpha2"
	clusterLabel = "kops.k8s.io/cluster"
	groupLabel   = "kops.k8s.io/instancegroup"
	awsPath      = "spec.provider.aws"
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
	Options
	source
	cluster manifest[clusterSpec]
	out     models.Cluster
	// aws is filled in for Hetzner too, whose spec is then made from it.
	aws *models.AWS
}

// A source is one of the manifests.
type source struct {
	foreign.Source
	t *translator
}

// Translate is a models.Translator.
func (o Options) Translate(documents []*decode.Document) (translation models.Translation) {
	t, notes := &translator{Options: o}, foreign.NewNotes(o.IgnoreUnsupported)
	var others []source
	for _, document := range documents {
		s, version := source{notes.Of(document), t}, document.Text("apiVersion")
		switch {
		case !strings.HasPrefix(version, "kops.k8s.io/") && !strings.HasPrefix(version, "kops/") && !strings.HasSuffix(strings.Split(version, "/")[0], "scheduler.config.k8s.io"):
			continue
		case strings.HasPrefix(version, "kops") && !strings.HasSuffix(version, "/v1alpha2"):
			s.Errorf("", "planner reads %s, and this is %s; `kops get -o yaml` prints that", apiVersion, version)
		case document.Text("kind") != "Cluster":
			others = append(others, s)
		case t.Document != nil:
			s.Errorf("", "a second Cluster; the first is at %s, and an input holds one", t.Position(""))
		default:
			t.source = s
		}
		translation.Used = append(translation.Used, document)
	}
	if t.Document == nil {
		for _, s := range others {
			s.Errorf("", "this %s needs kops's Cluster in the input too", s.Text("kind"))
		}
	} else if t.translate(others) {
		translation.Spec = decode.Derive(t.out, notes.Origins)
	}
	translation.Warnings = notes.Warnings
	return translation
}

// translate reports whether there is enough for a spec.
func (t *translator) translate(others []source) bool {
	strangers := decode.Loosely(t.Document, &t.cluster)
	if !t.checkCloud() {
		return false
	}
	t.Report(strangers, remedy)
	t.aws = &models.AWS{AWSSettings: models.AWSSettings{Tags: t.cluster.Spec.CloudLabels}}
	t.out = models.Cluster{APIVersion: "planner/v1", Kind: "Cluster", Metadata: models.Metadata{Name: cmp.Or(t.Name, t.cluster.Metadata.Name)}}
	t.out.Spec.Provider.AWS, t.out.Spec.Kubernetes.Version = t.aws, strings.TrimPrefix(t.cluster.Spec.KubernetesVersion, "v")
	t.From("", "")
	t.From("spec", "spec")
	t.From("spec.kubernetes.version", "spec.kubernetesVersion")
	t.From(awsPath+".tags", "spec.cloudLabels")
	t.network()
	t.access()
	if !t.isHetzner() {
		t.permissions()
	}
	t.components()
	t.checkFileRoles(t.cluster.Spec.FileAssets)
	for _, s := range others {
		switch s.Text("kind") {
		case "InstanceGroup":
			t.group(s)
		case "SSHCredential":
			t.credential(s)
		default:
			s.Unsupported("", "planner has no equivalent of a %s", s.Text("kind"))
		}
	}
	t.etcd()
	if t.isHetzner() {
		t.hetzner()
		return true
	}
	t.addons()
	if t.cluster.Spec.SSHKeyName == nil && t.aws.SSH.PublicKey == "" {
		t.Warn("spec.sshKeyName", "kops keeps its SSH key in its own store, so these machines get none; name a key pair here, or add an SSHCredential")
	}
	return true
}

func (t *translator) checkCloud() bool {
	spec := t.cluster.Spec
	switch {
	case spec.CloudProvider == "":
		t.Errorf("spec.cloudProvider", "this is required, and planner reads kops's manifests only for aws and hetzner")
	case spec.CloudProvider != "aws" && !t.isHetzner():
		t.Errorf("spec.cloudProvider", "planner reads kops's manifests only for aws and hetzner, and this one is for %s", spec.CloudProvider)
	case spec.NonMasqueradeCIDR.Addr().Is6():
		t.Errorf("spec.nonMasqueradeCIDR", "this is an IPv6 cluster, and planner makes only IPv4 ones")
	default:
		return true
	}
	return false
}

// remedies say what to use in place of a field.
var remedies = map[string]string{
	"spec.addons":                    "list charts in spec.addons of an imported spec, or pass the objects with -f",
	"spec.authentication":            "use kubeAPIServer's oidc fields",
	"spec.authorization.alwaysAllow": "the API server always uses RBAC",
	"spec.awsLoadBalancerController": asAddon, "spec.certManager": asAddon, "spec.externalDns": asAddon, "spec.metricsServer": asAddon, "spec.nodeProblemDetector": asAddon,
	"spec.nodeTerminationHandler": asAddon, "spec.podIdentityWebhook": asAddon, "spec.snapshotController": asAddon,
	"spec.hooks": "use additionalUserData", "spec.volumeMounts": "format and mount it in additionalUserData",
	"spec.target": "planner applies its own plans",
}

const asAddon = "list its chart in spec.addons of an imported spec"

func remedy(path string) string {
	if strings.Count(path, ".") == 2 && strings.HasPrefix(path, "spec.networking.") {
		return "planner has cilium, which is the default, calico, flannel, and cni for one of your own"
	}
	return remedies[path]
}

// read decodes a manifest that belongs to the cluster.
func read[Spec any](s source) (m manifest[Spec]) {
	s.Report(decode.Loosely(s.Document, &m), remedy)
	if owner := m.Metadata.Labels[clusterLabel]; owner != "" && owner != s.t.cluster.Metadata.Name {
		s.Errorf("metadata.labels."+clusterLabel, "this belongs to %s, and the input's Cluster is %s", owner, s.t.cluster.Metadata.Name)
	}
	return m
}

func (t *translator) credential(s source) {
	key := strings.TrimSpace(read[credentialSpec](s).Spec.PublicKey)
	if t.cluster.Spec.SSHKeyName != nil || t.aws.SSH.PublicKey != "" {
		s.Unsupported("spec.publicKey", "machines take one key, and sshKeyName or an earlier SSHCredential has chosen it")
		return
	}
	t.aws.SSH.PublicKey = key
	s.From(awsPath+".ssh.publicKey", "spec.publicKey")
}
