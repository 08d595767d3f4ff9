package contents

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeaddons"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/system"
)

// System is what it takes to read a provider's Nodes back.
type System struct {
	Store *store.Store
	// Found are the machines as the run began. List returns them as they are now.
	Found engine.Value[[]system.Machine]
	List  func(context.Context) ([]system.Machine, error)
	// RestartKubelet is nil where planner cannot log in to a machine.
	RestartKubelet func(ctx context.Context, machine string) error
	// Settled is set where labels and taints come with new machines. A group's values are unknown while it has a change pending.
	Settled map[string][]engine.Value[struct{}]
	// Hosted says that the cloud runs the control plane, so that the cluster has none of kubeadm's add-ons.
	Hosted bool
}

// AddSystem declares each group's Nodes and kubeadm's add-ons, and has the plan warn of what keeps the cluster from being ready.
// While there is no cluster they show only the spec's settings, since its machines make the rest. An offline plan does not call this.
func AddSystem(b *nodes.Builder, server Server, cluster *models.Cluster, provider System) {
	client := systemOf(cluster, provider)
	if b.Standalone {
		openControlPlanes(client, cluster.Spec.NodeGroups)
	}
	client.Config = server.getConfig
	client.Store = provider.Store
	client.RestartKubelet = provider.RestartKubelet
	client.HadPlainSecrets = cluster.Encryption.Stage == models.Encrypted
	scope := engine.NewScope(b.Graph, "kubernetes", engine.Known(client))
	input := engine.Whole(surveyInput{Config: server.config, Machines: provider.Found})
	survey := nodes.LookupOnceWith(scope, "the Nodes and system add-ons", input, surveyIfExists)

	for _, group := range slices.Sorted(maps.Keys(client.Groups)) {
		found, wanted := split(survey, func(s system.Survey) system.Drift[system.NodeState] { return s.Nodes[group] })
		engine.Add(scope, group, system.Nodes{
			Found:     found,
			Wanted:    wanted,
			Settled:   allOf(provider.Settled[group]),
			InTurn:    slices.Contains(client.ControlPlanes, group),
			Evictions: nodes.Pick(survey, func(s system.Survey) []engine.Loss { return s.Evictions[group] }),
		}).From(engine.At(b.GroupPath(group)))
	}
	for _, addon := range client.Addons {
		addSystemAddon(b, scope, addon, survey)
	}
	if client.HadPlainSecrets {
		plain := nodes.Pick(survey, func(s system.Survey) bool { return s.PlainSecrets })
		secrets := system.StoredSecrets{Encrypted: true, FoundPlain: plain}
		engine.Add(scope, system.SecretsName, secrets).From(engine.At("spec.kubernetes.encryptSecrets"))
	}
	b.Warn(nodes.Pick(survey, func(s system.Survey) (warnings []string) {
		for _, problem := range s.Problems {
			warnings = append(warnings, problem.Text)
		}
		return warnings
	}))

	b.Survey = func(ctx context.Context) (system.Survey, error) {
		config, err := server.getConfig(ctx)
		if err != nil {
			return system.Survey{}, err
		}
		machines, err := provider.List(ctx)
		if err != nil {
			return system.Survey{}, err
		}
		return client.Survey(ctx, config, machines)
	}
}

type surveyInput struct {
	Config   engine.Value[*rest.Config]
	Machines engine.Value[[]system.Machine]
}

func surveyIfExists(ctx context.Context, client *system.Cluster, input surveyInput) (system.Survey, error) {
	if input.Config.Get() == nil {
		return client.Forecast()
	}
	return client.Survey(ctx, input.Config.Get(), input.Machines.Get())
}

// split returns the two sides of a difference that the survey has found.
func split[T any](survey engine.Value[system.Survey], pick func(system.Survey) system.Drift[T]) (found, wanted engine.Value[map[string]T]) {
	found = nodes.Pick(survey, func(s system.Survey) map[string]T { return pick(s).Found })
	wanted = nodes.Pick(survey, func(s system.Survey) map[string]T { return pick(s).Wanted })
	return found, wanted
}

// systemOf returns what a spec wants of its Nodes and add-ons.
func systemOf(cluster *models.Cluster, provider System) *system.Cluster {
	spec := cluster.Spec
	usesKubeadm := !provider.Hosted && !spec.Kubernetes.IsK3s()
	wanted := &system.Cluster{Groups: map[string]kubeapi.LabelsAndTaints{}, HasPodNetwork: spec.Network.CNI != nodeconfig.NoCNI}
	wanted.Tuning = spec.Kubernetes.Tuning
	wanted.K3s = spec.Kubernetes.IsK3s()
	for _, group := range spec.NodeGroups {
		switch {
		case group.Role == nodeconfig.ControlPlane:
			wanted.Groups[group.Name] = controlPlaneLabelsAndTaints(group, usesKubeadm)
			wanted.ControlPlanes = append(wanted.ControlPlanes, group.Name)
		case group.Role == nodeconfig.Worker && group.Manager != models.Karpenter: // Karpenter looks after its own Nodes.
			wanted.Groups[group.Name] = nodes.LabelsAndTaints(group)
		}
	}
	if usesKubeadm {
		wanted.Addons = append(wanted.Addons, kubeaddons.CoreDNS)
	}
	if usesKubeadm && (wanted.Tuning.Sets(kubeaddons.KubeProxy) || !slices.ContainsFunc(spec.Addons, replacesKubeProxy)) {
		wanted.Addons = append(wanted.Addons, kubeaddons.KubeProxy)
	}
	for _, m := range cluster.Manifests {
		wanted.Declared = append(wanted.Declared, objects.KeyOf(m.Object))
	}
	return wanted
}

// controlPlaneLabelsAndTaints includes those that a control plane gets as it joins, and would lack if its Node registered again.
func controlPlaneLabelsAndTaints(group models.NodeGroup, usesKubeadm bool) kubeapi.LabelsAndTaints {
	wanted := kubeapi.LabelsAndTaints{Labels: map[string]string{}, Taints: nodes.LabelsAndTaints(group).Taints}
	if usesKubeadm {
		wanted.Labels[nodeconfig.ControlPlaneTaint.Key] = ""
		wanted.Labels[corev1.LabelNodeExcludeBalancers] = ""
	}
	maps.Copy(wanted.Labels, group.Labels)
	isReserved := func(taint corev1.Taint) bool { return taint.MatchTaint(&nodeconfig.ControlPlaneTaint) }
	if !slices.ContainsFunc(nodes.ParsedTaints(group), isReserved) {
		wanted.Taints = append(wanted.Taints, nodeconfig.ControlPlaneTaint.ToString())
	}
	return wanted
}

// openControlPlanes has the Nodes of some control planes do without what keeps pods and load balancers off them.
func openControlPlanes(wanted *system.Cluster, groups []models.NodeGroup) {
	wanted.Unwanted = map[string]kubeapi.LabelsAndTaints{}
	for _, group := range groups {
		kept, unwanted := wanted.Groups[group.Name], rollout.Reservation()
		for key := range group.Labels {
			delete(unwanted.Labels, key)
		}
		for key := range unwanted.Labels {
			delete(kept.Labels, key)
		}
		kept.Taints = nodes.LabelsAndTaints(group).Taints
		wanted.Groups[group.Name], wanted.Unwanted[group.Name] = kept, unwanted
	}
}

// replacesKubeProxy recognises Cilium's setting, with which its manual has kube-proxy deleted.
func replacesKubeProxy(addon models.Addon) bool {
	var values struct {
		KubeProxyReplacement json.RawMessage `json:"kubeProxyReplacement"`
	}
	err := json.Unmarshal(addon.Values, &values)
	return err == nil && slices.Contains([]string{`true`, `"true"`}, string(values.KubeProxyReplacement))
}
