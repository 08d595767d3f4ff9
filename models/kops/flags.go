package kops

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/planner/planner/models/foreign"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// The settings whose flag is their own name in lower case with dashes, or else follows the =.
// Those that are left out name files, wire the cluster together, or have gone from Kubernetes.
const (
	everyProgram = `logLevel=v logFormat=logging-format featureGates enableProfiling=profiling enableContentionProfiling=contention-profiling tlsCipherSuites tlsMinVersion `

	apiServerFlags = everyProgram + `allowPrivileged apiAudiences appendAdmissionPlugins=enable-admission-plugins enableAdmissionPlugins disableAdmissionPlugins
		auditLogFormat auditLogMaxAge=audit-log-maxage auditLogMaxBackups=audit-log-maxbackup auditLogMaxSize=audit-log-maxsize
		auditWebhookBatchBufferSize auditWebhookBatchMaxSize auditWebhookBatchMaxWait auditWebhookBatchThrottleBurst auditWebhookBatchThrottleEnable auditWebhookBatchThrottleQps
		auditWebhookInitialBackoff auditWebhookMode authenticationTokenWebhookCacheTtl authorizationWebhookCacheAuthorizedTtl authorizationWebhookCacheUnauthorizedTtl
		compactionInterval=etcd-compaction-interval corsAllowedOrigins defaultNotReadyTolerationSeconds defaultUnreachableTolerationSeconds deleteCollectionWorkers
		enableAggregatorRouting eventTTL goawayChance http2MaxStreamsPerConnection kubeletPreferredAddressTypes maxMutatingRequestsInflight maxRequestsInflight minRequestTimeout
		oidcClientID oidcGroupsClaim oidcGroupsPrefix oidcIssuerURL oidcUsernameClaim oidcUsernamePrefix requestTimeout runtimeConfig serviceAccountIssuer
		serviceAccountJWKSURI=service-account-jwks-uri serviceNodePortRange storageInitializationTimeout strictTransportSecurityDirectives watchCache watchCacheSizes`

	controllerManagerFlags = everyProgram + `attachDetachReconcileSyncPeriod authorizationAlwaysAllowPaths ClusterSigningDuration concurrentDeploymentSyncs concurrentEndpointSyncs
		concurrentHorizontalPodAustoscalerSyncs=concurrent-horizontal-pod-autoscaler-syncs concurrentJobSyncs concurrentNamespaceSyncs concurrentRcSyncs concurrentReplicasetSyncs
		concurrentResourceQuotaSyncs concurrentServiceaccountTokenSyncs disableAttachDetachReconcileSync endpointUpdatesBatchPeriod endpointSliceUpdatesBatchPeriod=endpointslice-updates-batch-period
		horizontalPodAutoscalerCpuInitializationPeriod horizontalPodAutoscalerDownscaleStabilization horizontalPodAutoscalerInitialReadinessDelay horizontalPodAutoscalerSyncPeriod
		horizontalPodAutoscalerTolerance kubeAPIBurst kubeAPIQPS=kube-api-qps minResyncPeriod nodeCIDRMaskSize nodeMonitorGracePeriod nodeMonitorPeriod terminatedPodGCThreshold useServiceAccountCredentials`

	schedulerFlags = everyProgram + `authorizationAlwaysAllowPaths kubeAPIBurst kubeAPIQPS=kube-api-qps burst=kube-api-burst qps=kube-api-qps`
)

// renamed returns the other name of each word of a table.
func renamed(table string, byDefault func(string) string) map[string]string {
	names := map[string]string{}
	for word := range strings.FieldsSeq(table) {
		name, other, _ := strings.Cut(word, "=")
		names[name] = cmp.Or(other, byDefault(name))
	}
	return names
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)

func dashed(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(name, "$1$3-$2$4"))
}

func (t *translator) components() {
	spec, out := t.cluster.Spec, &t.out.Spec.Kubernetes
	out.APIServer.Component = t.component("apiServer", "kubeAPIServer", spec.KubeAPIServer, apiServerFlags)
	out.ControllerManager = t.component("controllerManager", "kubeControllerManager", spec.KubeControllerManager, controllerManagerFlags)
	out.Scheduler = t.component("scheduler", "kubeScheduler", spec.KubeScheduler, schedulerFlags)
	out.EncryptSecrets = spec.EncryptionConfig
	foreign.Only(t.Source, "spec.containerRuntime", spec.ContainerRuntime, "containerd", "nodes run containerd")
	t.out.Spec.RegistryMirrors = spec.Containerd.RegistryMirrors
	if t.From("spec.registryMirrors", "spec.containerd.registryMirrors"); t.out.Spec.RegistryMirrors["*"] != nil {
		t.Unsupported("spec.containerd.registryMirrors.*", "a mirror is for one registry; name each")
		delete(t.out.Spec.RegistryMirrors, "*")
	}
}

func (t *translator) component(name, kopsName string, given settings, table string) nodeconfig.Component {
	c, flags, path := nodeconfig.Component{Args: map[string]string{}}, renamed(table, dashed), "spec.kubernetes."+name
	amounts := map[string]*string{
		"cpuRequest": &c.Resources.Requests.CPU, "cpuLimit": &c.Resources.Limits.CPU, "memoryRequest": &c.Resources.Requests.Memory, "memoryLimit": &c.Resources.Limits.Memory,
	}
	t.From(path, "spec."+kopsName)
	for _, field := range slices.Sorted(maps.Keys(given)) {
		switch at, flag := "spec."+kopsName+"."+field, flags[field]; {
		case amounts[field] != nil:
			*amounts[field] = flagText(given[field])
		case flag == "":
			t.Unsupported(at, "planner has no equivalent")
		default:
			c.Args[flag] = strings.TrimPrefix(c.Args[flag]+","+flagText(given[field]), ",")
			t.From(path+".args."+flag, at)
		}
	}
	return c
}

// flagText returns a value as a command line has it.
func flagText(value json.RawMessage) string {
	var text string
	var list []json.RawMessage
	var pairs map[string]json.RawMessage
	var words []string
	switch {
	case json.Unmarshal(value, &text) == nil:
		return text
	case json.Unmarshal(value, &list) == nil:
		for _, item := range list {
			words = append(words, flagText(item))
		}
	case json.Unmarshal(value, &pairs) == nil:
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			words = append(words, key+"="+flagText(pairs[key]))
		}
	default:
		return string(value)
	}
	return strings.Join(words, ",")
}
