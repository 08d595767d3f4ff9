package kube

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/text/describe"
)

// gatekeeperGroups are the API groups all of whose kinds let traffic in, or judge requests.
var gatekeeperGroups = []string{
	"admissionregistration.k8s.io", "apiregistration.k8s.io", "gateway.networking.k8s.io", "policy.networking.k8s.io",
	"security.istio.io",
}

// loginMap is the ConfigMap in which some clusters map their cloud's identities to their own users.
const loginMap = "ConfigMap/kube-system/aws-auth"

var (
	// hostAccess matches the fields of a pod, in any kind of workload, that let it out of its sandbox.
	hostAccess = regexp.MustCompile(`\.(hostNetwork|hostPID|hostIPC|hostPort|hostPath\.path|privileged|capabilities\.add)$`)
	// hostAccessInItem finds those in an item that an update adds to a list, which is one field.
	hostAccessInItem = regexp.MustCompile(`"(hostPort|hostPath)":|"privileged":true|"add":\[`)
	containerImage   = regexp.MustCompile(`\.containers\[\d+]\.image$`)
	// plumbing matches the fields that tie a webhook to its server, and say nothing of what it judges.
	plumbing = regexp.MustCompile(`\.(caBundle|admissionReviewVersions|sideEffects|timeoutSeconds)$`)
)

// Describe says what an object of the input, or of a chart, allows.
func (Object) Describe(change engine.Change) engine.Description {
	kindName, _, _ := strings.Cut(change.Name, "/")
	kind := schema.ParseGroupKind(kindName)
	d := accessOf(kind, change)
	d.Group = change.Kind + "/" + kindName
	d.ReplacesMachines = change.Action == engine.Update && slices.ContainsFunc(change.Fields, func(field engine.FieldChange) bool {
		return isMachineTemplate(kind, field)
	})
	var images []string
	for _, field := range change.Fields {
		if strings.HasSuffix(field.Path, "].image") && containerImage.MatchString(field.Path) {
			images = append(images, describe.ValuesOf(field)...)
		}
	}
	d.Brief = strings.Join(slices.Compact(images), ", ")
	return d
}

// isMachineTemplate reports whether a field is one that Karpenter makes machines from. It replaces those that no longer match.
func isMachineTemplate(kind schema.GroupKind, field engine.FieldChange) bool {
	if kind == (schema.GroupKind{Group: "karpenter.sh", Kind: "NodePool"}) {
		return field.Overlaps("spec.template")
	}
	return isNodeClass(kind) && field.Overlaps("spec")
}

func isNodeClass(kind schema.GroupKind) bool {
	return strings.HasPrefix(kind.Group, "karpenter.") && strings.HasSuffix(kind.Kind, "NodeClass")
}

func accessOf(kind schema.GroupKind, change engine.Change) engine.Description {
	isGatekeeper := slices.Contains(gatekeeperGroups, kind.Group) || kind.Kind == "Ingress" || strings.HasSuffix(kind.Kind, "NetworkPolicy")
	switch {
	case kind.Group == rbacGroup:
		return describeRBAC(change)
	case isGatekeeper || change.Name == loginMap:
		return describeGatekeeper(change)
	case kind == schema.GroupKind{Kind: "Service"}:
		return describeService(change)
	case kind == schema.GroupKind{Kind: "ServiceAccount"}:
		// A cloud gives an account its identity by an annotation.
		return describe.AccessWhere(change, func(field engine.FieldChange) bool {
			return strings.HasPrefix(field.Path, "metadata.annotations") && !strings.Contains(field.Path, "helm.sh/")
		})
	case kind == objects.Namespace:
		return describe.AccessWhere(change, func(field engine.FieldChange) bool {
			return strings.Contains(field.Path, "pod-security.kubernetes.io/enforce")
		})
	case isNodeClass(kind):
		return describe.AccessAt(change, "spec.associatePublicIPAddress")
	case kind == objects.Definition || kind == objects.ConfigMap || kind == objects.Secret:
		return engine.Description{}
	}
	return describeWorkload(change)
}

func describeGatekeeper(change engine.Change) engine.Description {
	d := describe.AccessWhere(change, func(field engine.FieldChange) bool {
		// An Ingress's annotations can make it public, or ask for a login.
		isBookkeeping := field.Overlaps("apiVersion") || field.Overlaps("metadata.labels") || strings.Contains(field.Path, "helm.sh/")
		return !isBookkeeping && !plumbing.MatchString(field.Path)
	})
	d.Access = d.Access || change.Action != engine.Update
	return d
}

func describeService(change engine.Change) engine.Description {
	isExposing := func(field engine.FieldChange) bool {
		if field.Path == "spec.type" {
			return field.Unknown || field.Sensitive || isExternalType(string(field.Before)) || isExternalType(string(field.After))
		}
		return field.Overlaps("spec.externalIPs") || field.Overlaps("spec.loadBalancerSourceRanges")
	}
	if change.Action != engine.Create {
		// An update does not show the type unless that changes, so these count for any Service.
		return describe.AccessWhere(change, func(field engine.FieldChange) bool {
			return isExposing(field) || field.Overlaps("spec.ports") || strings.Contains(field.Path, "load-balancer")
		})
	}
	if !slices.ContainsFunc(change.Fields, isExposing) {
		return engine.Description{}
	}
	d := describe.AccessWhere(change, func(field engine.FieldChange) bool {
		return isExposing(field) || strings.Contains(field.Path, "load-balancer")
	})
	ports := engine.Grant{Lead: "can be reached from outside the cluster on"}
	for _, port := range describe.Fields(change.Fields).Items("spec.ports") {
		words := "port " + port.Text("port")
		if port.Is("nodePort") {
			words += " (node port " + port.Text("nodePort") + ")"
		}
		ports.Items = append(ports.Items, words)
	}
	d.Grants = append([]engine.Grant{ports}, d.Grants...)
	return d
}

func isExternalType(quoted string) bool { return quoted == `"LoadBalancer"` || quoted == `"NodePort"` }

// describeWorkload says what an object's pods get of their machines, and whether they take on another account.
func describeWorkload(change engine.Change) engine.Description {
	isNew := change.Action == engine.Create
	d := describe.AccessWhere(change, func(field engine.FieldChange) bool {
		if isNew {
			return string(field.After) != "false" && hostAccess.MatchString(field.Path)
		}
		isInItem := strings.HasSuffix(field.Path, "]") && (hostAccessInItem.Match(field.After) || hostAccessInItem.Match(field.Before))
		return isInItem || hostAccess.MatchString(field.Path) || strings.HasSuffix(field.Path, ".serviceAccountName")
	})
	for i, grant := range d.Grants {
		setting := hostAccess.FindStringSubmatch(d.AccessFields[i])[1]
		d.Grants[i].Lead = setting + ":"
		if slices.Equal(grant.Items, []string{"true"}) {
			d.Grants[i] = engine.Grant{Lead: "its pods have", Items: []string{setting}}
		}
	}
	return d
}

// Describe names the chart.
func (Addon) Describe(change engine.Change) engine.Description {
	fields := describe.Fields(change.Fields)
	return engine.Description{Brief: strings.TrimSpace(fields.Text("chart") + " " + fields.Text("version"))}
}

// Describe names what Flux is to apply, and as whom.
func (Kustomization) Describe(change engine.Change) engine.Description {
	fields := describe.Fields(change.Fields)
	d := describe.AccessAt(change, "spec.serviceAccountName", "spec.kubeConfig")
	d.Brief = strings.TrimSpace(fields.Text("spec.sourceRef.name") + " " + fields.Text("spec.path"))
	return d
}
