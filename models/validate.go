package models

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/text/decode"
)

// MaxNameLength leaves room for a machine's number in a 63-byte host name, and for a cloud's own limits.
const MaxNameLength = 40

var (
	namePattern    = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)
	cascadePattern = regexp.MustCompile(`^((Kustomization|Addon|Object/PersistentVolumeClaim)/[^/\s]+` +
		`|Object/(Namespace|PersistentVolume|CustomResourceDefinition\.apiextensions\.k8s\.io))/[^/\s*]+$`)
)

// A Validator checks one spec, and records each mistake at its place in the document. Its methods are the checks that providers share.
type Validator struct {
	*decode.Document
	// Cluster has its defaults filled in. Document.Has tells those from what the user wrote.
	Cluster *Cluster
	// ProviderPath is the place of the provider's settings in the spec.
	ProviderPath string

	rules Rules
}

// validate runs the checks that come before the provider's, and then the provider's.
func (v Validator) validate(providerKeys []string) {
	traits := v.rules.Traits()
	OneOf(v, "apiVersion", v.Cluster.APIVersion, apiVersion)
	OneOf(v, "kind", v.Cluster.Kind, clusterKind)
	if !traits.OwnNames {
		v.CheckName("metadata.name", v.Cluster.Metadata.Name)
	}
	for key, value := range v.Cluster.Metadata.Labels {
		v.label("metadata.labels."+key, key, value)
	}
	named := slices.DeleteFunc(providerKeys, func(key string) bool { return !v.Has(providerPath + "." + key) })
	if len(named) > 1 {
		v.Errorf(providerPath+"."+named[0], "a cluster has one provider; keep either this or %s", named[1])
		return
	}
	v.credentials()
	v.objects()
	v.addons()
	if !traits.ContentsOnly {
		v.store()
		v.clusterRollout()
		v.refuseOtherProvidersFields()
	}
	v.rules.Validate(v)
}

func (v Validator) objects() {
	const notCascading = "%q is not the address of something that leaves data or workloads behind; " +
		"copy one from the plan, such as Kustomization/flux-system/apps or Object/Namespace/web"
	objects := v.Cluster.Spec.Objects
	v.duration("spec.objects.timeout", objects.Timeout)
	for i, address := range objects.Cascade {
		if !cascadePattern.MatchString(address) {
			v.Errorf(fmt.Sprintf("spec.objects.cascade[%d]", i), notCascading, address)
		}
	}
}

func (v Validator) store() {
	if !store.IsURL(v.Cluster.Spec.Store) {
		return
	}
	if _, err := store.ParseURL(v.Cluster.Spec.Store); err != nil {
		v.Errorf("spec.store", "%v", err)
	}
}

func (v Validator) refuseOtherProvidersFields() {
	provider := v.rules.Name()
	for _, fields := range providersGroupFields() {
		if fields.provider != provider {
			v.refuseInGroups(fields.why, fields.names)
		}
	}
	if provider != "" && !v.rules.Traits().Cloud {
		why := "the " + provider + " provider has no cloud"
		v.Refuse("spec.network", why, "apiAccess", "sshAccess", "nodePortAccess")
		v.refuseInGroups(why, decode.Fields[CloudGroup]())
	}
}

func (v Validator) refuseInGroups(why string, fields []string) {
	for i := range v.Cluster.Spec.NodeGroups {
		v.Refuse(GroupPath(i), why, fields...)
	}
}

// Refuse reports each of the fields under path that the spec sets, with the reason why it would have no effect.
func (v Validator) Refuse(path, why string, fields ...string) {
	for _, field := range fields {
		if v.Has(path + "." + field) {
			v.Errorf(path+"."+field, "%s, so this would do nothing; remove it", why)
		}
	}
}

// Warnf adds a warning about something that is allowed, and is probably not meant.
func (v Validator) Warnf(path, format string, args ...any) {
	// A warning is a part of the plan, so an overlay's has the path in the merged spec, however that is split into files.
	if v.IsDerived() {
		path = cmp.Or(v.Origin(path).Path, path)
	}
	warning := path + ": " + fmt.Sprintf(format, args...)
	v.Cluster.Warnings = append(v.Cluster.Warnings, warning)
}

// A Reporter records a mistake at a path of the spec. A Validator is one, and so is a type that embeds it.
type Reporter interface {
	Errorf(path, format string, args ...any)
}

// OneOf checks that a value is among the choices, and reports whether it is.
func OneOf[T ~string](r Reporter, path string, value T, choices ...T) bool {
	known := slices.Contains(choices, value)
	switch {
	case value == "":
		r.Errorf(path, "this is required; %s", decode.Suggest("", choices...))
	case !known:
		r.Errorf(path, "unknown value %q; %s", value, decode.Suggest(value, choices...))
	}
	return known
}

// IsPlainName reports whether text has only lower-case letters, digits and inner dashes, and is not empty.
func IsPlainName(text string) bool { return namePattern.MatchString(text) }

func isLabel(name string) bool {
	return IsPlainName(name) && len(name) <= validation.DNS1123LabelMaxLength
}

// CheckName checks that a name is plain, and no longer than MaxNameLength.
func (v Validator) CheckName(path, name string) {
	switch {
	case name == "":
		v.Errorf(path, "a name is required")
	case !IsPlainName(name) || len(name) > MaxNameLength:
		v.Errorf(path, "%q cannot be a name; use up to %d lower-case letters, digits and inner dashes", name, MaxNameLength)
	}
}

// CheckNamespace checks the name of a Kubernetes namespace.
func (v Validator) CheckNamespace(path, name string) {
	if !isLabel(name) {
		v.Errorf(path, "%q cannot be a namespace; use up to 63 lower-case letters, digits and inner dashes", name)
	}
}

func (v Validator) duration(path string, duration metav1.Duration) {
	if duration.Duration < time.Second {
		v.Errorf(path, "%s is too short; give at least 1s", duration.Duration)
	}
}

func (v Validator) url(path, text string, schemes ...string) {
	parsed, err := url.Parse(text)
	hasLogin := strings.Contains(text, "@") && (err != nil || holdsLogin(parsed))
	switch {
	case strings.HasPrefix(text, "git@") && slices.Contains(schemes, "ssh"):
		v.Errorf(path, "Flux takes no scp-style address; write it as ssh://git@HOST/PATH")
	case hasLogin || strings.Contains(text, "?"):
		v.Errorf(path, "this URL appears in plans, so it cannot hold a login or a query")
	case err != nil || !slices.Contains(schemes, parsed.Scheme) || parsed.Host == "" || parsed.Fragment != "":
		v.Errorf(path, "%q is not a URL that starts with %s://", text, strings.Join(schemes, ":// or "))
	}
}

// holdsLogin reports whether a URL may hold a secret. In ssh://git@host the user is not one, and elsewhere it is often a token.
func holdsLogin(address *url.URL) bool {
	if address.User == nil {
		return false
	}
	_, hasPassword := address.User.Password()
	return hasPassword || address.Scheme != "ssh"
}
