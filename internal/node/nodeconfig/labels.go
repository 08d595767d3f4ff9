package nodeconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kubelet "k8s.io/kubelet/pkg/apis"
)

// KubeletMaySet reports whether a node may give itself a label. Planner sets the others through the API.
func KubeletMaySet(label string) bool {
	domain, _, qualified := strings.Cut(label, "/")
	reserved := slices.ContainsFunc([]string{"kubernetes.io", "k8s.io"}, func(suffix string) bool {
		return domain == suffix || strings.HasSuffix(domain, "."+suffix)
	})
	return !qualified || !reserved || kubelet.IsKubeletLabel(label)
}

// ControlPlaneTaint is on every control plane.
var ControlPlaneTaint = corev1.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}

// ParseTaint reads key[=value]:Effect.
func ParseTaint(text string) (corev1.Taint, error) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	if !slices.Contains(effects, taint.Effect) {
		return taint, fmt.Errorf("taint %q must be key[=value]:Effect, with the effect NoSchedule, PreferNoSchedule or NoExecute", text)
	}
	if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(problems) > 0 {
		return taint, fmt.Errorf("taint %q: %s", text, problems[0])
	}
	return taint, nil
}

// ReservedLabels returns the labels that a node may not give itself.
func ReservedLabels(all map[string]string) map[string]string {
	reserved := maps.Clone(all)
	maps.DeleteFunc(reserved, func(key, _ string) bool { return KubeletMaySet(key) })
	return reserved
}
