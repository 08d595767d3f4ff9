package models

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// APIServerPath is the place of the API server's settings in the spec.
const APIServerPath = "spec.kubernetes.apiServer"

var flagPattern = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)

// An ownedFlag is one that planner or kubeadm must decide. Its name is a pattern.
type ownedFlag struct{ name, why string }

const (
	wiring         = "the cluster's parts find and trust each other by it"
	etcdMembership = "it differs for each member of etcd"
)

var (
	apiServerFlags = []ownedFlag{
		{"advertise-address", wiring},
		{"bind-address", wiring},
		{"secure-port", wiring},
		{"client-ca-file", wiring},
		{"tls-*-file", wiring},
		{"etcd-servers", wiring},
		{"etcd-*file", wiring},
		{"service-account-*key-file", wiring},
		{"enable-bootstrap-token-auth", wiring},
		{"kubelet-client-*", wiring},
		{"proxy-client-*-file", wiring},
		{"requestheader-client-ca-file", wiring},
		{"service-cluster-ip-range", "use spec.network.serviceCIDR"},
	}
	controllerManagerFlags = []ownedFlag{
		{"*kubeconfig", wiring},
		{"root-ca-file", wiring},
		{"cluster-signing-*-file", wiring},
		{"service-account-private-key-file", wiring},
		{"cluster-cidr", "use spec.network.podCIDR"},
		{"service-cluster-ip-range", "use spec.network.serviceCIDR"},
		{"allocate-node-cidrs", "it follows from spec.network.cni"},
	}
	schedulerFlags = []ownedFlag{{"*kubeconfig", wiring}}
	etcdFlags      = []ownedFlag{
		{"name", etcdMembership},
		{"initial-cluster*", etcdMembership},
		{"*advertise-*-urls", etcdMembership},
		{"listen-client-urls", etcdMembership},
		{"listen-peer-urls", etcdMembership},
		{"*cert-file", wiring},
		{"*key-file", wiring},
		{"*trusted-ca-file", wiring},
		{"data-dir", "only that folder outlives the program"},
		{"*client-cert-auth", wiring},
		{"config-file", "etcd would ignore every flag"},
		{"force-new-cluster", "a cluster is initialised once"},
	}
)

func (v Validator) components(c nodeconfig.Components) {
	owned := slices.Clone(apiServerFlags)
	if c.Encrypts() {
		owned = append(owned, ownedFlag{ownEncryptionFlag, "it follows from encryptSecrets"})
	}
	if oidc := c.APIServer.OIDC; oidc != nil {
		v.oidc(*oidc)
		owned = append(owned, ownedFlag{"authentication-config", "it cannot be used beside oidc"})
		for _, name := range []string{"issuer-url", "client-id", "username-*", "groups-*", "required-claim", "ca-file"} {
			owned = append(owned, ownedFlag{"oidc-" + name, "use " + APIServerPath + ".oidc"})
		}
	}
	if audit := c.APIServer.Audit; audit != nil {
		v.audit(*audit)
		owned = append(owned, ownedFlag{"audit-policy-file", "use " + APIServerPath + ".audit.rules"})
	}
	v.component(APIServerPath, c.APIServer.Component, owned)
	v.component("spec.kubernetes.controllerManager", c.ControllerManager, controllerManagerFlags)
	v.component("spec.kubernetes.scheduler", c.Scheduler, schedulerFlags)
	v.component("spec.kubernetes.etcd", c.Etcd, etcdFlags)
	for i, name := range c.APIServer.CertificateNames {
		if net.ParseIP(name) == nil && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(name, "*."))) > 0 {
			at := fmt.Sprintf("%s.certificateNames[%d]", APIServerPath, i)
			v.Errorf(at, "%q is neither an IP address nor a lower-case host name", name)
		}
	}
}

func (v Validator) component(path string, c nodeconfig.Component, owned []ownedFlag) {
	v.flags(path, c.Args, owned)
	v.amounts(path+".resources", "cpu", c.Resources.Requests.CPU, c.Resources.Limits.CPU)
	v.amounts(path+".resources", "memory", c.Resources.Requests.Memory, c.Resources.Limits.Memory)
}

func (v Validator) amounts(path, name, request, limit string) {
	parse := func(field, text string) resource.Quantity {
		amount, err := resource.ParseQuantity(cmp.Or(text, "0"))
		if err != nil || amount.Sign() < 0 {
			v.Errorf(path+field+name, "%q is not an amount, such as 250m or 1Gi", text)
		}
		return amount
	}
	least := parse(".requests.", request)
	most := parse(".limits.", limit)
	kubeadmRequests := name == "cpu" || strings.Contains(path, ".etcd.")
	switch {
	case limit != "" && request == "" && kubeadmRequests:
		v.Errorf(path+".limits."+name, "give a request too, since kubeadm's own may be above this")
	case !most.IsZero() && least.Cmp(most) > 0:
		v.Errorf(path+".limits."+name, "%s is below the request, %s", limit, request)
	}
}

func (v Validator) flags(component string, args map[string]string, owned []ownedFlag) {
	for name := range args {
		i := slices.IndexFunc(owned, func(flag ownedFlag) bool {
			matches, _ := path.Match(flag.name, strings.ReplaceAll(name, "_", "-"))
			return matches
		})
		at := component + ".args." + name
		folder, isPath := nodeconfig.FolderOf(name, args[name])
		switch {
		case !flagPattern.MatchString(name):
			v.Errorf(at, "%q cannot name a flag; write it as on a command line, without the leading dashes", name)
		case i >= 0:
			v.Errorf(at, "planner sets this: %s", owned[i].why)
		case isPath && strings.HasSuffix(component, "etcd"):
			v.Errorf(at, "etcd runs in a container, and sees none of the machine's files but its own; remove this")
		case isPath && folder == "":
			v.Errorf(at, "the program runs in a container, and sees only %s, which userData can fill, and %s; use a path in one of those",
				nodeconfig.FilesDir, nodeconfig.LogDir)
		}
	}
}

func (v Validator) oidc(oidc nodeconfig.OIDC) {
	const at = APIServerPath + ".oidc"
	v.url(at+".issuerURL", oidc.IssuerURL, "https")
	if oidc.ClientID == "" {
		v.Errorf(at+".clientID", "the client ID that tokens are issued for is required")
	}
	if oidc.GroupsPrefix != "" && oidc.GroupsClaim == "" {
		v.Errorf(at+".groupsPrefix", "this does nothing without groupsClaim; add that, or remove this")
	}
	for name := range oidc.RequiredClaims {
		if name == "" || strings.Contains(name, "=") {
			v.Errorf(at+".requiredClaims."+name, "%q cannot name a claim", name)
		}
	}
	if strings.Contains(oidc.CA, "PRIVATE KEY") || (oidc.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(oidc.CA))) {
		v.Errorf(at+".ca", "expected PEM certificates and no key; paste them as a block, after a |")
	}
}

func (v Validator) audit(audit nodeconfig.Audit) {
	for i, rule := range audit.Rules {
		at := fmt.Sprintf("%s.audit.rules[%d]", APIServerPath, i)
		OneOf(v, at+".level", rule.Level, auditv1.LevelNone, auditv1.LevelMetadata, auditv1.LevelRequest, auditv1.LevelRequestResponse)
		for j, stage := range rule.OmitStages {
			OneOf(v, fmt.Sprintf("%s.omitStages[%d]", at, j), stage,
				auditv1.StageRequestReceived, auditv1.StageResponseStarted, auditv1.StageResponseComplete, auditv1.StagePanic)
		}
		if len(rule.NonResourceURLs) > 0 && len(rule.Resources)+len(rule.Namespaces) > 0 {
			v.Errorf(at+".nonResourceURLs", "a rule is for these or for resources; split it in two")
		}
		for j, url := range rule.NonResourceURLs {
			if url != "*" && (!strings.HasPrefix(url, "/") || strings.Contains(strings.TrimSuffix(url, "*"), "*")) {
				v.Errorf(fmt.Sprintf("%s.nonResourceURLs[%d]", at, j), "%q must start with /, and may have a * only at its end", url)
			}
		}
		for j, resources := range rule.Resources {
			resource := fmt.Sprintf("%s.resources[%d]", at, j)
			switch {
			case strings.Contains(resources.Group, "/"):
				v.Errorf(resource+".group", "%q has a version; give the group alone", resources.Group)
			case len(resources.ResourceNames) > 0 && len(resources.Resources) == 0:
				v.Errorf(resource+".resourceNames", "these need resources beside them")
			}
		}
	}
}

// registryPattern matches a registry's host in an image's name. A first word with no dot or port would be a user of Docker Hub.
var registryPattern = regexp.MustCompile(`^(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9-]+:\d+|[a-z0-9-]+(\.[a-z0-9-]+)+:\d+)$`)

// registryMirrors refuses every mirror with the message unreachable, unless that is empty.
func (v Validator) registryMirrors(unreachable string) {
	for registry, mirrors := range v.Cluster.Spec.RegistryMirrors {
		at := "spec.registryMirrors." + registry
		switch {
		case !registryPattern.MatchString(registry):
			v.Errorf(at, "%q is not a registry as an image's name has it, such as docker.io or registry.example:5000", registry)
		case len(mirrors) == 0:
			v.Errorf(at, "at least one mirror's URL is required")
		case unreachable != "":
			v.Errorf(at, "%s", unreachable)
		}
		for i, mirror := range mirrors {
			mirrorPath := fmt.Sprintf("%s[%d]", at, i)
			v.url(mirrorPath, mirror, "https", "http")
			if slices.Contains(mirrors[:i], mirror) {
				v.Errorf(mirrorPath, "this mirror is listed twice; keep one")
			}
		}
	}
}
