package kubeaddons

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A State says whether an object exists.
type State string

// These are the states of an object.
const (
	Present State = "present"
	Missing State = "missing"
)

// Fields are what is compared of an object: what the add-on cannot work without, and what the spec sets.
// The rest is the user's to tune.
type Fields struct {
	State        State                `json:"state"`
	Replicas     *int32               `json:"replicas"`
	Image        string               `json:"image"`
	Command      []string             `json:"command"`
	Args         []string             `json:"args"`
	Account      string               `json:"serviceAccountName"`
	NodeSelector map[string]string    `json:"nodeSelector"`
	NodeAffinity *corev1.NodeSelector `json:"requiredNodeAffinity"`
	ToleratesAll *bool                `json:"toleratesEveryTaint"`
	HostNetwork  *bool                `json:"hostNetwork"`
	// Keys are a ConfigMap's keys. Its values are not compared.
	Keys           []string          `json:"keys"`
	Selector       map[string]string `json:"selector"`
	Ports          []string          `json:"ports"`
	Rules          []string          `json:"rules"`
	Subjects       []string          `json:"subjects"`
	MaxUnavailable string            `json:"maxUnavailable"`
	MinAvailable   string            `json:"minAvailable"`
	// Settings are the fields that the spec sets, or did until now. Tuned names them, where only that list has changed.
	Settings json.RawMessage `json:"settings,omitempty"`
	Tuned    string          `json:"tuned,omitempty"`
	// EditedPods says what has become of the pods that were made from a template that has since been repaired.
	EditedPods string `json:"editedPods,omitempty"`
	// ClusterIP and Role cannot be updated, so an object that differs in them is made anew.
	ClusterIP string `json:"clusterIP"`
	Role      string `json:"role"`
}

// Each kind has a function that describes an object, and one that gives a live object the compared fields of the wanted one.

func describeDeployment(d *appsv1.Deployment) Fields {
	fields := describePods(d.Name, d.Spec.Template.Spec)
	fields.Replicas = d.Spec.Replicas
	return fields
}

// mendDeployment leaves any number of replicas except zero, since a user or an autoscaler may size DNS to the cluster.
func mendDeployment(live, wanted *appsv1.Deployment) {
	if *live.Spec.Replicas == 0 {
		live.Spec.Replicas = wanted.Spec.Replicas
	}
	mendPods(live.ObjectMeta, &live.Spec.Template.Spec, wanted.Spec.Template.Spec)
}

func describeDaemonSet(d *appsv1.DaemonSet) Fields {
	fields := describePods(d.Name, d.Spec.Template.Spec)
	pods := d.Spec.Template.Spec
	fields.NodeSelector = pods.NodeSelector
	if pods.Affinity != nil && pods.Affinity.NodeAffinity != nil {
		fields.NodeAffinity = pods.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	fields.ToleratesAll = new(slices.Contains(pods.Tolerations, everyTaint))
	return fields
}

var everyTaint = corev1.Toleration{Operator: corev1.TolerationOpExists}

// mendDaemonSet also resets whatever would keep its pods off a Node, or out of that Node's network.
func mendDaemonSet(live, wanted *appsv1.DaemonSet) {
	pods := &live.Spec.Template.Spec
	pods.NodeSelector = wanted.Spec.Template.Spec.NodeSelector
	pods.HostNetwork = wanted.Spec.Template.Spec.HostNetwork
	if describeDaemonSet(live).NodeAffinity != nil {
		pods.Affinity = wanted.Spec.Template.Spec.Affinity
	}
	if !slices.Contains(pods.Tolerations, everyTaint) {
		pods.Tolerations = append(pods.Tolerations, everyTaint)
	}
	mendPods(live.ObjectMeta, pods, wanted.Spec.Template.Spec)
}

// mainContainer returns the container that has the workload's name, or else the first.
func mainContainer(workload string, pods corev1.PodSpec) *corev1.Container {
	i := slices.IndexFunc(pods.Containers, func(c corev1.Container) bool { return c.Name == workload })
	return &pods.Containers[max(i, 0)]
}

func describePods(workload string, pods corev1.PodSpec) Fields {
	container := mainContainer(workload, pods)
	return Fields{
		Image: container.Image, Command: container.Command, Args: container.Args,
		Account: pods.ServiceAccountName, HostNetwork: new(pods.HostNetwork),
	}
}

// mendPods leaves the flags that someone has added.
func mendPods(workload metav1.ObjectMeta, live *corev1.PodSpec, wanted corev1.PodSpec) {
	live.ServiceAccountName, live.DeprecatedServiceAccount = wanted.ServiceAccountName, wanted.ServiceAccountName
	container := mainContainer(workload.Name, *live)
	original := wanted.Containers[0]
	if !hasOwnImage(workload) {
		container.Image = original.Image
	}
	if len(original.Command) == 0 || !containsAll(container.Command, original.Command) {
		container.Command = original.Command
	}
	if !containsAll(container.Args, original.Args) {
		container.Args = original.Args
	}
}

// hasOwnImage reports whether kubeadm or planner was the last to set a workload's image.
// Theirs may differ from the wanted one, as during an upgrade, which moves it in its own time.
func hasOwnImage(workload metav1.ObjectMeta) bool {
	return slices.ContainsFunc(workload.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		isOurs := entry.Manager == "kubeadm" || entry.Manager == fieldManager
		return isOurs && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:image":`))
	})
}

func containsAll(list, items []string) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !slices.Contains(list, item) })
}

func describeConfigMap(c *corev1.ConfigMap) Fields {
	return Fields{Keys: slices.Sorted(maps.Keys(c.Data))}
}

func mendConfigMap(live, wanted *corev1.ConfigMap) {
	data := maps.Clone(wanted.Data)
	maps.Copy(data, live.Data)
	live.Data = data
}

func describeService(s *corev1.Service) Fields {
	return Fields{ClusterIP: s.Spec.ClusterIP, Selector: s.Spec.Selector, Ports: describeEach(s.Spec.Ports, describePort)}
}

func describePort(port corev1.ServicePort) string {
	return port.Name + " " + strconv.Itoa(int(port.Port)) + "/" + string(port.Protocol) + " to " + port.TargetPort.String()
}

func mendService(live, wanted *corev1.Service) {
	live.Spec.ClusterIP = wanted.Spec.ClusterIP
	live.Spec.Selector = wanted.Spec.Selector
	if !containsAll(describeService(live).Ports, describeService(wanted).Ports) {
		live.Spec.Ports = wanted.Spec.Ports
	}
}

func describeBudget(b *policyv1.PodDisruptionBudget) (fields Fields) {
	if b.Spec.Selector != nil {
		fields.Selector = b.Spec.Selector.MatchLabels
	}
	if b.Spec.MaxUnavailable != nil {
		fields.MaxUnavailable = b.Spec.MaxUnavailable.String()
	}
	if b.Spec.MinAvailable != nil {
		fields.MinAvailable = b.Spec.MinAvailable.String()
	}
	return fields
}

func mendBudget(live, wanted *policyv1.PodDisruptionBudget) {
	live.Spec.Selector = wanted.Spec.Selector
	live.Spec.MaxUnavailable = wanted.Spec.MaxUnavailable
	live.Spec.MinAvailable = nil
}

func describeRules(rules []rbacv1.PolicyRule) Fields {
	return Fields{Rules: describeEach(rules, func(rule rbacv1.PolicyRule) string {
		text := strings.Join(rule.Verbs, ",") + " " + strings.Join(slices.Concat(rule.Resources, rule.NonResourceURLs), ",")
		if groups := strings.Join(rule.APIGroups, ","); groups != "" {
			text += " in " + groups
		}
		if len(rule.ResourceNames) > 0 {
			text += " named " + strings.Join(rule.ResourceNames, ",")
		}
		return text
	})}
}

// mendRules leaves the rights that someone has added, which a plugin in their Corefile may need.
func mendRules(live, wanted []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	for _, rule := range wanted {
		covers := func(other rbacv1.PolicyRule) bool {
			return containsAll(other.Verbs, rule.Verbs) && containsAll(other.APIGroups, rule.APIGroups) &&
				containsAll(other.Resources, rule.Resources) && slices.Equal(other.ResourceNames, rule.ResourceNames)
		}
		if !slices.ContainsFunc(live, covers) {
			live = append(live, rule)
		}
	}
	return live
}

func describeBinding(role rbacv1.RoleRef, subjects []rbacv1.Subject) Fields {
	return Fields{Role: role.Kind + " " + role.Name, Subjects: describeEach(subjects, describeSubject)}
}

func describeSubject(subject rbacv1.Subject) string {
	return subject.Kind + " " + strings.TrimPrefix(subject.Namespace+"/"+subject.Name, "/")
}

func mendSubjects(live, wanted []rbacv1.Subject) []rbacv1.Subject {
	for _, subject := range wanted {
		if !slices.Contains(describeEach(live, describeSubject), describeSubject(subject)) {
			live = append(live, subject)
		}
	}
	return live
}

func describeEach[T any](items []T, describe func(T) string) (texts []string) {
	for _, item := range items {
		texts = append(texts, describe(item))
	}
	return texts
}
