package kops

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/models"
	"github.com/planner/planner/models/foreign"
)

// These tables list the kubelet's settings that a KubeletConfiguration has too.
const (
	// plainKubelet are copied as they are, under the same name or the one after the =.
	plainKubelet = `
		allowedUnsafeSysctls cgroupRoot containerLogMaxFiles containerLogMaxSize cpuCFSQuota cpuCFSQuotaPeriod cpuManagerPolicy
		enableDebuggingHandlers eventBurst eventQPS=eventRecordQPS eventRecordQPS
		evictionMaxPodGracePeriod evictionPressureTransitionPeriod failSwapOn featureGates hairpinMode
		imageGCHighThresholdPercent imageGCLowThresholdPercent imageMaximumGCAge imageMinimumGCAge
		kernelMemcgNotification kubeAPIQPS kubeReserved kubeReservedCgroup kubeletCgroups maxParallelImagePulls maxPods
		nodeLeaseDurationSeconds nodeStatusReportFrequency nodeStatusUpdateFrequency podPidsLimit protectKernelDefaults
		readOnlyPort registryBurst registryPullQPS resolvConf rotateCertificates runtimeRequestTimeout
		seccompDefault serializeImagePulls shutdownGracePeriod shutdownGracePeriodCriticalPods streamingConnectionIdleTimeout
		systemCgroups systemReserved systemReservedCgroup tlsCipherSuites tlsMinVersion topologyManagerPolicy
		volumePluginDirectory=volumePluginDir volumeStatsAggPeriod`
	// pairedKubelet are mappings, which kops writes as a=1,b<2.
	pairedKubelet = `evictionHard evictionSoft evictionSoftGracePeriod evictionMinimumReclaim`
	// listedKubelet are lists, which kops writes as a,b.
	listedKubelet = `clusterDNS enforceNodeAllocatable`
)

// fixedKubelet are the values that every kubelet of planner's has.
var fixedKubelet = map[string]string{
	"anonymousAuth":              "false",
	"authorizationMode":          "Webhook",
	"authenticationTokenWebhook": "true",
	"cgroupDriver":               "systemd",
	"cloudProvider":              "external",
	"clusterDomain":              "cluster.local",
}

// kubelet lays a manifest's settings over a group's.
func (s source) kubelet(path string, given settings, group string, into models.KubeletSettings) {
	plain := renamed(plainKubelet, func(name string) string { return name })
	for _, field := range slices.Sorted(maps.Keys(given)) {
		at := path + "." + field
		name := cmp.Or(plain[field], field)
		text := flagText(given[field])
		switch {
		case fixedKubelet[field] != "":
			foreign.Only(s.Source, at, text, fixedKubelet[field], "it is always "+fixedKubelet[field])
			continue
		case plain[field] != "":
			into[name] = given[field]
		case slices.Contains(strings.Fields(listedKubelet), field):
			into[name] = toJSON(strings.Split(text, ","))
		case slices.Contains(strings.Fields(pairedKubelet), field):
			into[name] = toJSON(pairsOf(text))
		default:
			s.Unsupported(at, "planner has no equivalent")
			continue
		}
		s.From(group+".kubelet."+name, at)
	}
}

// pairsOf reads a=1,b<2.
func pairsOf(text string) map[string]string {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(strings.Replace(strings.TrimSpace(pair), "<", "=", 1), "=")
		if key != "" {
			pairs[key] = value
		}
	}
	return pairs
}

func toJSON[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value) // plain data cannot fail
	return data
}
