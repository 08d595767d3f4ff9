package models

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubelet "k8s.io/kubelet/config/v1beta1"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// A kubelet that refuses its settings never starts, and its machine never joins. These are the rules that every
// supported version has. Those that depend on a feature gate, or on the machine, are left to the kubelet.

// ownedKubeletFields would be overridden, or would cut the node off.
var ownedKubeletFields = map[string]string{
	"apiVersion":               "leave it out",
	"kind":                     "leave it out",
	"cgroupDriver":             "it must match containerd's",
	"containerRuntimeEndpoint": "it must be containerd's",
	"staticPodPath":            "kubeadm relies on it",
	"registerNode":             "a machine has joined when its Node exists",
	"registerWithTaints":       "use the group's taints",
}

type bounds[T any] struct{ least, most T }

const unbounded = math.MaxInt64

// kubeletNumbers allow zero wherever that stands for the default.
var kubeletNumbers = map[string]bounds[int64]{
	"containerLogMaxFiles":        {2, unbounded},
	"containerLogMaxWorkers":      {1, unbounded},
	"eventBurst":                  {0, unbounded},
	"eventRecordQPS":              {0, unbounded},
	"healthzPort":                 {0, math.MaxUint16},
	"imageGCHighThresholdPercent": {0, 100},
	"imageGCLowThresholdPercent":  {0, 100},
	"iptablesDropBit":             {0, 31},
	"iptablesMasqueradeBit":       {0, 31},
	"kubeAPIBurst":                {0, unbounded},
	"kubeAPIQPS":                  {0, unbounded},
	"maxOpenFiles":                {0, unbounded},
	"maxParallelImagePulls":       {1, unbounded},
	"maxPods":                     {0, unbounded},
	"nodeLeaseDurationSeconds":    {0, unbounded},
	"nodeStatusMaxImages":         {-1, unbounded},
	"oomScoreAdj":                 {-1000, 1000},
	"podsPerCore":                 {0, unbounded},
	"port":                        {0, math.MaxUint16},
	"readOnlyPort":                {0, math.MaxUint16},
	"registryBurst":               {0, unbounded},
	"registryPullQPS":             {0, unbounded},
}

// These are the kubelet's defaults, for where a rule compares two fields.
const (
	defaultImageGCHigh       = 85
	defaultImageGCLow        = 80
	defaultImageMinimumGCAge = 2 * time.Minute
)

// A KubeletBase describes the settings that a group's own are laid over. The zero value stands for the kubelet's defaults.
type KubeletBase struct {
	// FromImage says that the machine's image chooses cgroups and reservations of its own.
	FromImage bool
	// Unknown says that the group's image or user data may set anything that the spec does not.
	Unknown bool
	// ImageGCHigh, if it is not zero, takes the place of the kubelet's default for imageGCHighThresholdPercent.
	ImageGCHigh int32
}

// A kubeletCheck checks one group's settings.
type kubeletCheck struct {
	Validator
	path   string
	config kubelet.KubeletConfiguration
	// knowsDefaults says that a field which the spec leaves out has its default.
	knowsDefaults bool
	// isKubeadm says that only planner adds settings. k3s and some images choose cgroups and reservations of their own.
	isKubeadm bool
	// defaultImageGCHigh is the value of imageGCHighThresholdPercent where the spec leaves it out.
	defaultImageGCHigh int32
}

// CheckKubelet checks a group's kubelet settings, which are at path.
func (v Validator) CheckKubelet(path string, group NodeGroup, base KubeletBase) {
	spec := v.Cluster.Spec
	k := kubeletCheck{
		Validator:          v,
		path:               path,
		knowsDefaults:      !base.Unknown,
		isKubeadm:          !base.FromImage && !spec.Kubernetes.IsK3s(),
		defaultImageGCHigh: cmp.Or(base.ImageGCHigh, defaultImageGCHigh),
	}
	for _, name := range slices.Sorted(maps.Keys(group.Kubelet)) {
		if why, owned := ownedKubeletFields[name]; owned {
			k.errorf(name, "planner sets this: %s", why)
		}
		k.number(name, group.Kubelet[name])
	}
	data, _ := json.Marshal(group.Kubelet) // Its values are JSON.
	if len(group.Kubelet) == 0 || json.Unmarshal(data, &k.config) != nil {
		return
	}
	if pods := k.config.MaxPods; spec.Network.CNI == nodeconfig.Bridge && pods > nodeconfig.MaxPods {
		k.errorf("maxPods", "%d pods do not fit in a machine's /%d; use at most %d", pods, nodeconfig.PodSubnetBits, nodeconfig.MaxPods)
	}
	k.choices()
	k.images()
	k.periods()
	k.logs()
	k.reservations()
	k.enforcement()
	k.evictions()
}

func (k kubeletCheck) errorf(field, format string, args ...any) {
	k.Errorf(k.path+"."+field, format, args...)
}

func (k kubeletCheck) number(name string, value json.RawMessage) {
	limits, isBounded := kubeletNumbers[name]
	number, err := strconv.ParseInt(string(value), 10, 64)
	switch {
	case !isBounded || err != nil || (number >= limits.least && number <= limits.most):
	case limits.most == unbounded:
		k.errorf(name, "the kubelet refuses %d; use %d or more", number, limits.least)
	default:
		k.errorf(name, "the kubelet refuses %d; use %d to %d", number, limits.least, limits.most)
	}
}

func (k kubeletCheck) choice(field, value string, choices ...string) {
	if value != "" {
		OneOf(k, k.path+"."+field, value, choices...)
	}
}

func (k kubeletCheck) choices() {
	c := k.config
	k.choice("authorization.mode", string(c.Authorization.Mode), "Webhook", "AlwaysAllow")
	k.choice("configMapAndSecretChangeDetectionStrategy", string(c.ConfigMapAndSecretChangeDetectionStrategy), "Watch", "Cache", "Get")
	k.choice("cpuManagerPolicy", c.CPUManagerPolicy, "none", "static")
	k.choice("hairpinMode", c.HairpinMode, "promiscuous-bridge", "hairpin-veth", "none")
	k.choice("logging.format", c.Logging.Format, "text", "json")
	k.choice("memoryManagerPolicy", c.MemoryManagerPolicy, "None", "Static", "BestEffort")
	k.choice("memorySwap.swapBehavior", c.MemorySwap.SwapBehavior, "NoSwap", "LimitedSwap")
	k.choice("tlsMinVersion", c.TLSMinVersion, "VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13")
	k.choice("topologyManagerPolicy", c.TopologyManagerPolicy, "none", "best-effort", "restricted", "single-numa-node")
	k.choice("topologyManagerScope", c.TopologyManagerScope, "container", "pod")
	if factor := c.MemoryThrottlingFactor; factor != nil && (*factor <= 0 || *factor > 1) {
		k.errorf("memoryThrottlingFactor", "the kubelet refuses %v; use more than 0, and at most 1", *factor)
	}
	if c.RunOnce {
		k.errorf("runOnce", "a kubelet that runs once is no node; remove this")
	}
}

func (k kubeletCheck) images() {
	c := k.config
	high := *cmp.Or(c.ImageGCHighThresholdPercent, &k.defaultImageGCHigh)
	low := *cmp.Or(c.ImageGCLowThresholdPercent, new(int32(defaultImageGCLow)))
	hasHigh := c.ImageGCHighThresholdPercent != nil
	hasLow := c.ImageGCLowThresholdPercent != nil
	switch {
	case low < high || high < 0 || low > 100: // The range has a message of its own.
	case hasHigh && hasLow:
		k.errorf("imageGCHighThresholdPercent", "the kubelet needs this to be above imageGCLowThresholdPercent, which is %d", low)
	case hasHigh && k.knowsDefaults:
		k.errorf("imageGCHighThresholdPercent",
			"the kubelet needs this to be above imageGCLowThresholdPercent, which is %d by default; set that too", low)
	case k.knowsDefaults:
		k.errorf("imageGCLowThresholdPercent",
			"the kubelet needs this to be below imageGCHighThresholdPercent, which is %d by default", high)
	}

	youngest, oldest := c.ImageMinimumGCAge.Duration, c.ImageMaximumGCAge.Duration
	if k.knowsDefaults {
		youngest = cmp.Or(youngest, defaultImageMinimumGCAge)
	}
	if oldest > 0 && oldest <= youngest {
		k.errorf("imageMaximumGCAge", "the kubelet needs this to be above imageMinimumGCAge, which is %s", youngest)
	}
	if *cmp.Or(c.SerializeImagePulls, new(false)) && *cmp.Or(c.MaxParallelImagePulls, new(int32(1))) > 1 {
		k.errorf("maxParallelImagePulls", "the kubelet pulls one image at a time while serializeImagePulls is true; remove either")
	}
}

// period checks a duration, if it is set.
func (k kubeletCheck) period(field string, period *metav1.Duration, limits bounds[time.Duration]) {
	switch {
	case period == nil || (period.Duration >= limits.least && period.Duration <= limits.most):
	case limits.most == unbounded:
		k.errorf(field, "the kubelet refuses %s; use %s or more", period.Duration, limits.least)
	default:
		k.errorf(field, "the kubelet refuses %s; use %s to %s", period.Duration, limits.least, limits.most)
	}
}

func (k kubeletCheck) periods() {
	c := k.config
	k.period("containerLogMonitorInterval", c.ContainerLogMonitorInterval, bounds[time.Duration]{3 * time.Second, unbounded})
	k.period("cpuCFSQuotaPeriod", c.CPUCFSQuotaPeriod, bounds[time.Duration]{time.Millisecond, time.Second})
	k.period("crashLoopBackOff.maxContainerRestartPeriod", c.CrashLoopBackOff.MaxContainerRestartPeriod,
		bounds[time.Duration]{time.Second, 5 * time.Minute})
	k.period("imageMaximumGCAge", &c.ImageMaximumGCAge, bounds[time.Duration]{0, unbounded})

	whole, critical := c.ShutdownGracePeriod, c.ShutdownGracePeriodCriticalPods
	if whole.Duration != 0 {
		k.period("shutdownGracePeriod", &whole, bounds[time.Duration]{time.Second, unbounded})
	}
	if critical.Duration != 0 {
		k.period("shutdownGracePeriodCriticalPods", &critical, bounds[time.Duration]{time.Second, unbounded})
	}
	if critical.Duration > max(0, whole.Duration) && (whole.Duration != 0 || k.isKubeadm) {
		k.errorf("shutdownGracePeriodCriticalPods", "this is a part of shutdownGracePeriod, which is only %s; raise that", whole.Duration)
	}
	if len(c.ShutdownGracePeriodByPodPriority) > 0 && whole.Duration > 0 {
		k.errorf("shutdownGracePeriodByPodPriority", "the kubelet takes either this or shutdownGracePeriod")
	}
}

func (k kubeletCheck) logs() {
	c := k.config
	if _, err := resource.ParseQuantity(cmp.Or(c.ContainerLogMaxSize, "0")); err != nil {
		k.errorf("containerLogMaxSize", "%q is no size; write one such as 10Mi", c.ContainerLogMaxSize)
	}
	if dir := c.PodLogsDir; dir != "" && k.isKubeadm && (!path.IsAbs(dir) || path.Clean(dir) != dir) {
		k.errorf("podLogsDir", "the kubelet needs an absolute path in its shortest form, such as /var/log/pods")
	}
}
