package kops

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/models/foreign"

	"github.com/planner/planner/models"
)

// The kubelet's settings that a KubeletConfiguration has under the same name, or the one after the =. kops writes some as flags are.
const (
	plainKubelet = `allowedUnsafeSysctls cgroupRoot containerLogMaxFiles containerLogMaxSize cpuCFSQuota cpuCFSQuotaPeriod cpuManagerPolicy enableDebuggingHandlers eventBurst
		eventQPS=eventRecordQPS eventRecordQPS evictionMaxPodGracePeriod evictionPressureTransitionPeriod failSwapOn featureGates hairpinMode imageGCHighThresholdPercent
		imageGCLowThresholdPercent imageMaximumGCAge imageMinimumGCAge kernelMemcgNotification kubeAPIQPS kubeReserved kubeReservedCgroup kubeletCgroups maxParallelImagePulls maxPods
		nodeLeaseDurationSeconds nodeStatusReportFrequency nodeStatusUpdateFrequency podPidsLimit protectKernelDefaults readOnlyPort registryBurst registryPullQPS resolvConf
		rotateCertificates runtimeRequestTimeout seccompDefault serializeImagePulls shutdownGracePeriod shutdownGracePeriodCriticalPods streamingConnectionIdleTimeout
		systemCgroups systemReserved systemReservedCgroup tlsCipherSuites tlsMinVersion topologyManagerPolicy volumePluginDirectory=volumePluginDir volumeStatsAggPeriod`
	pairedKubelet = `evictionHard evictionSoft evictionSoftGracePeriod evictionMinimumReclaim`
	listedKubelet = `clusterDNS enforceNodeAllocatable`
)

// fixedKubelet are the values that every kubelet of planner's has.
var fixedKubelet = map[string]string{
	"anonymousAuth": "false", "authorizationMode": "Webhook", "authenticationTokenWebhook": "true", "cgroupDriver": "systemd", "cloudProvider": "external", "clusterDomain": "cluster.local",
}

// kubelet lays a manifest's settings over a group's.
func (s source) kubelet(path string, given settings, group string, into models.KubeletSettings) {
	plain := renamed(plainKubelet, func(name string) string { return name })
	for _, field := range slices.Sorted(maps.Keys(given)) {
		at, name, text := path+"."+field, cmp.Or(plain[field], field), flagText(given[field])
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
		if key, value, _ := strings.Cut(strings.Replace(strings.TrimSpace(pair), "<", "=", 1), "="); key != "" {
			pairs[key] = value
		}
	}
	return pairs
}

func toJSON[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value) // plain data cannot fail
	return data
}
