package models

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/planner/planner/internal/state/store"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/text/decode"
)

const (
	// maxNameLength leaves room for a machine's number in a 63-byte host name, and for a cloud's own limits.
	maxNameLength = 40
	// oldestMinor is the first whose kubeadm reads the v1beta4 config.
	oldestMinor = 31
	// needsContainerd2 is the minor from which Kubernetes means to refuse containerd 1.
	needsContainerd2 = 38

	badNamespace = "%q cannot be a namespace; use up to 63 lower-case letters, digits and inner dashes"
)

var (
	namePattern    = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)
	versionPattern = regexp.MustCompile(`^1\.([1-9]\d?)\.(0|[1-9]\d*)(-(alpha|beta|rc)\.\d+)?$`)
)

type validator struct {
	*decode.Document
	cluster *Cluster
	// roleNames are those that have been given so far.
	roleNames map[string]bool
}

func (v validator) validate() {
	spec := v.cluster.Spec
	oneOf(v, "apiVersion", v.cluster.APIVersion, apiVersion)
	oneOf(v, "kind", v.cluster.Kind, clusterKind)
	if spec.Provider.AWSSettings() == nil && spec.Provider.Hetzner == nil {
		v.name("metadata.name", v.cluster.Metadata.Name)
	}
	if named := slices.DeleteFunc(decode.Fields[Provider](), func(name string) bool { return !v.Has("spec.provider." + name) }); len(named) > 1 {
		v.Errorf("spec.provider."+named[0], "a cluster has one provider; keep either this or %s", named[1])
		return
	}
	v.objects(spec.Objects)
	v.addons()
	if spec.Provider.Existing != nil {
		v.existing(spec)
		return
	}
	if _, err := store.ParseURL(spec.Store); err != nil && store.IsURL(spec.Store) {
		v.Errorf("spec.store", "%v", err)
	}
	for i := 0; i < len(spec.NodeGroups) && spec.Provider.Hetzner == nil; i++ {
		v.refuse(fmt.Sprintf("%s[%d]", groupsPath, i), "only Hetzner takes this", decode.Fields[HetznerGroup]()...)
	}
	if spec.Provider.EKS != nil {
		v.eks(spec)
		return
	}
	for i := range spec.NodeGroups {
		v.refuse(fmt.Sprintf("%s[%d]", groupsPath, i), "only EKS takes this", decode.Fields[EKSGroup]()...)
	}
	switch {
	case spec.Provider.AWS != nil:
		v.aws(spec)
	case spec.Provider.Hetzner != nil:
		v.hetzner(spec)
	default:
		v.provider(spec.Provider)
	}
	if spec.Provider == (Provider{}) && !v.Has("spec.kubernetes") {
		return // the provider that was meant may need none of the rest
	}
	v.network(spec.Network, nodeconfig.Bridge)
	v.kubernetes(spec.Kubernetes)
	v.components(spec.Kubernetes.Components)
	v.registryMirrors(spec)
	for i, mirror := range spec.Assets.Mirrors {
		v.url(fmt.Sprintf("spec.assets.mirrors[%d]", i), mirror, "https", "http")
	}
	v.groups(spec)
}

func oneOf[T ~string](v validator, path string, value T, choices ...T) bool {
	if value == "" {
		v.Errorf(path, "this is required; %s", decode.Suggest("", choices...))
	} else if !slices.Contains(choices, value) {
		v.Errorf(path, "unknown value %q; %s", value, decode.Suggest(value, choices...))
	}
	return slices.Contains(choices, value)
}

func (v validator) name(path, name string) {
	if name == "" {
		v.Errorf(path, "a name is required")
	} else if !namePattern.MatchString(name) || len(name) > maxNameLength {
		v.Errorf(path, "%q cannot be a name; use up to %d lower-case letters, digits and inner dashes", name, maxNameLength)
	}
}

func (v validator) provider(provider Provider) {
	if provider.Local == nil {
		if !slices.ContainsFunc(decode.Fields[Provider](), func(name string) bool { return v.Broken("spec.provider." + name) }) {
			v.Errorf("spec.provider", "a provider is required, such as `local: {}`")
		}
		return
	}
	const why = "the local provider has no cloud"
	v.refuse("spec.network", why, "apiAccess", "sshAccess", "nodePortAccess")
	for i := range v.cluster.Spec.NodeGroups {
		v.refuse(fmt.Sprintf("%s[%d]", groupsPath, i), why, decode.Fields[CloudGroup]()...)
	}
	for i, image := range provider.Local.PreloadImages {
		if path := fmt.Sprintf("spec.provider.local.preloadImages[%d]", i); image == "" {
			v.Errorf(path, "the path of a tarball is required")
		} else if slices.Index(provider.Local.PreloadImages, image) < i {
			v.Errorf(path, "%q is listed twice; keep one", image)
		}
	}
	if len(v.cluster.Spec.Assets.Mirrors) > 0 && !*provider.Local.Egress {
		v.Errorf("spec.assets.mirrors", "machines cannot reach a mirror with egress off; turn it on, or use assets.folder")
	}
	if len(v.cluster.Spec.presets()) > 0 && !*provider.Local.Egress && len(provider.Local.PreloadImages) == 0 {
		v.cluster.warnf("spec.provider.local.egress", "machines cannot pull the images of network.cni or flux; turn egress on, or list them in preloadImages")
	}
}

func isLabel(name string) bool { return namePattern.MatchString(name) && len(name) <= 63 }

func (v validator) namespace(path, name string) {
	if !isLabel(name) {
		v.Errorf(path, badNamespace, name)
	}
}

func (v validator) duration(path string, duration metav1.Duration) {
	if duration.Duration < time.Second {
		v.Errorf(path, "%s is too short; give at least 1s", duration.Duration)
	}
}

type addressRange struct {
	path     string
	prefix   netip.Prefix
	from, to int // the prefix lengths allowed
}

// unusableRanges mean something else on every machine.
var unusableRanges = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("169.254.0.0/16"),
	netip.MustParsePrefix("224.0.0.0/3"), machines.EgressRange,
}

// network takes the CNI that is the provider's own.
func (v validator) network(network Network, own nodeconfig.CNI) {
	oneOf(v, "spec.network.cni", network.CNI, own, nodeconfig.Calico, nodeconfig.Cilium, nodeconfig.Flannel, nodeconfig.NoCNI)
	var sound []addressRange
	tunnel := cmp.Or(v.cluster.Spec.Provider.Hetzner, &Hetzner{}).WireGuardCIDR
	for _, r := range []addressRange{
		{"spec.network.cidr", network.CIDR, 8, 28},
		{"spec.network.podCIDR", network.PodCIDR, 8, nodeconfig.PodSubnetBits},
		{"spec.network.serviceCIDR", network.ServiceCIDR, 12, 27},
		{hetznerPath + ".wireguardCIDR", tunnel, 8, max(8, network.CIDR.Bits())},
	} {
		unusable := slices.IndexFunc(unusableRanges, r.prefix.Overlaps)
		switch {
		case v.Broken(r.path) || !r.prefix.IsValid():
		case !r.prefix.Addr().Is4():
			v.Errorf(r.path, "%s is not IPv4, and only IPv4 is supported", r.prefix)
		case r.prefix.Bits() < r.from || r.prefix.Bits() > r.to:
			v.Errorf(r.path, "%s must be between /%d and /%d", r.prefix, r.from, r.to)
		case r.prefix != r.prefix.Masked():
			v.Errorf(r.path, "%s is an address within a range; did you mean %s?", r.prefix, r.prefix.Masked())
		case unusable >= 0:
			v.Errorf(r.path, "%s overlaps the reserved range %s; choose a private range", r.prefix, unusableRanges[unusable])
		default:
			for _, other := range sound {
				v.apart(r, other)
			}
			sound = append(sound, r)
		}
	}
}

func (v validator) apart(a, b addressRange) {
	if !a.prefix.Overlaps(b.prefix) {
		return
	}
	if !v.Has(a.path) { // blame the one that the user wrote
		a, b = b, a
	}
	origin := "the default"
	if v.Has(b.path) {
		origin = "line " + strconv.Itoa(v.Position(b.path).Line)
	}
	v.Errorf(a.path, "%s overlaps %s %s (%s); choose ranges that are apart", a.prefix, b.path, b.prefix, origin)
}

func (v validator) kubernetes(kubernetes Kubernetes) {
	if oneOf(v, "spec.kubernetes.distribution", kubernetes.Distribution, kubeadm, k3s); kubernetes.IsK3s() {
		v.k3s(kubernetes)
		kubernetes.Version = k3sBuildPattern.ReplaceAllString(kubernetes.Version, "")
	}
	const path = "spec.kubernetes.version"
	match := versionPattern.FindStringSubmatch(kubernetes.Version)
	if kubernetes.Version == "" {
		v.Errorf(path, "a version is required, such as 1.34.3")
	} else if match == nil {
		v.Errorf(path, "%q is not a full version; give all three numbers, such as 1.34.3", kubernetes.Version)
	} else if minor, _ := strconv.Atoi(match[1]); minor < oldestMinor {
		v.Errorf(path, "%s is too old; use 1.%d or later", kubernetes.Version, oldestMinor)
	} else if minor >= needsContainerd2 && !kubernetes.IsK3s() && slices.ContainsFunc(v.cluster.Spec.NodeGroups, func(g NodeGroup) bool { return g.Image == "" }) {
		v.cluster.warnf(path, "Kubernetes 1.%d and later need containerd 2, which the default image may lack; use an image that has it", needsContainerd2)
	}
}

func (v validator) url(path, text string, schemes ...string) {
	parsed, err := url.Parse(text)
	// In ssh://git@host the user is no secret. Elsewhere it is often a token.
	hasLogin := strings.Contains(text, "@") && (err != nil || (parsed.User != nil && (parsed.Scheme != "ssh" || strings.Contains(parsed.User.String(), ":"))))
	switch {
	case strings.HasPrefix(text, "git@") && slices.Contains(schemes, "ssh"):
		v.Errorf(path, "Flux takes no scp-style address; write it as ssh://git@HOST/PATH")
	case hasLogin || strings.Contains(text, "?"):
		v.Errorf(path, "this URL appears in plans, so it cannot hold a login or a query")
	case err != nil || !slices.Contains(schemes, parsed.Scheme) || parsed.Host == "" || parsed.Fragment != "":
		v.Errorf(path, "%q is not a URL that starts with %s://", text, strings.Join(schemes, ":// or "))
	}
}
