package models

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/planner/planner/internal/kube/objects"
)

// These are the rules of syntax and size that every supported server has. None asks for a field to be present,
// since a manifest may be a part of an object that exists.

const (
	// maxRequestSize is the API server's limit on a request's body.
	maxRequestSize = 3 << 20
	// maxCronJobName leaves room in a label for the suffix of each Job.
	maxCronJobName = 52
)

// A rule returns what is wrong with a text, without quoting it.
type rule func(text string) (problems []string)

var (
	jobKind     = schema.GroupKind{Group: "batch", Kind: "Job"}
	cronJobKind = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	serviceKind = schema.GroupKind{Kind: "Service"}
	helmRelease = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}

	// labelNamed and subdomainNamed are the built-in kinds whose names are DNS labels, and DNS subdomains.
	labelNamed     = strings.Fields("Namespace Service StatefulSet")
	subdomainNamed = strings.Fields(`ConfigMap CronJob CustomResourceDefinition DaemonSet Deployment EndpointSlice Endpoints FlowSchema
		HorizontalPodAutoscaler Ingress IngressClass Job Lease LimitRange MutatingWebhookConfiguration NetworkPolicy Node PersistentVolume
		PersistentVolumeClaim Pod PodTemplate PriorityClass PriorityLevelConfiguration ReplicaSet ReplicationController ResourceQuota
		RuntimeClass Secret ServiceAccount StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
		ValidatingWebhookConfiguration`)

	// podTemplates has the path of the pod template in each built-in kind that has one.
	podTemplates = map[string]string{
		"DaemonSet": "spec.template", "Deployment": "spec.template", "Job": "spec.template", "ReplicaSet": "spec.template",
		"ReplicationController": "spec.template", "StatefulSet": "spec.template",
		"CronJob": "spec.jobTemplate.spec.template", "PodTemplate": "template",
	}
)

// These have only the fields that are checked, since a conversion visits every field of its type.
type (
	templateFields struct {
		Metadata struct {
			Labels      map[string]string `json:"labels"`
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
		Spec podFields `json:"spec"`
	}
	podFields struct {
		NodeSelector   map[string]string `json:"nodeSelector"`
		Volumes        []namedItem       `json:"volumes"`
		InitContainers []containerFields `json:"initContainers"`
		Containers     []containerFields `json:"containers"`
	}
	containerFields struct {
		Name  string                 `json:"name"`
		Ports []corev1.ContainerPort `json:"ports"`
		Env   []namedItem            `json:"env"`
	}
	serviceFields struct {
		Selector map[string]string    `json:"selector"`
		Ports    []corev1.ServicePort `json:"ports"`
	}
	namedItem struct {
		Name string `json:"name"`
	}
)

// require reports a text that breaks a rule. what completes "cannot be".
func (m manifest) require(path, text, what string, check rule) {
	if problems := check(text); len(problems) > 0 {
		problem, _, _ := strings.Cut(problems[0], " (e.g. ") // A regular expression follows the examples.
		m.errorf(path, "%s cannot be %s: %s", m.from.Quote(text), what, problem)
	}
}

// fieldOf returns a field as a type, or zero if it is absent or does not fit, which is then the server's to judge.
func fieldOf[T any](m manifest, path string) T {
	var typed struct {
		Value T `json:"value"`
	}
	value, found, _ := unstructured.NestedFieldNoCopy(m.Object.Object, strings.Split(path, ".")...)
	if !found || runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"value": value}, &typed) != nil {
		return *new(T)
	}
	return typed.Value
}

func (m manifest) checkName() {
	const path = "metadata.name"
	kind, name := m.GroupVersionKind().GroupKind(), m.GetName()
	isBuiltIn := objects.IsBuiltIn(kind.Group)
	switch {
	case (kind == objects.Kustomization || kind == helmRelease) && len(name) > validation.LabelValueMaxLength:
		m.errorf(path, "Flux puts this name in a label of all that it applies, so it can have %d characters, and this has %d",
			validation.LabelValueMaxLength, len(name))
	case kind == jobKind && len(name) > validation.LabelValueMaxLength && !fieldOf[bool](m, "spec.manualSelector"):
		m.errorf(path, "a Job's name goes into a label, so it can have %d characters, and this has %d",
			validation.LabelValueMaxLength, len(name))
	case kind == cronJobKind && len(name) > maxCronJobName:
		m.errorf(path, "a CronJob's name can have %d characters, and this has %d", maxCronJobName, len(name))
	case isBuiltIn && slices.Contains(labelNamed, kind.Kind):
		m.require(path, name, "the name of a "+kind.Kind, validation.IsDNS1123Label)
	case isBuiltIn && slices.Contains(subdomainNamed, kind.Kind), strings.HasSuffix(kind.Group, ".toolkit.fluxcd.io"):
		m.require(path, name, "a name", validation.IsDNS1123Subdomain)
	}
}

// checkLimits checks the object in the form in which it is to be applied.
func (m manifest) checkLimits() {
	m.checkLabels("metadata.labels", m.GetLabels())
	m.checkAnnotations("metadata.annotations", m.GetAnnotations())
	for i, finalizer := range m.GetFinalizers() {
		m.require(fmt.Sprintf("metadata.finalizers[%d]", i), finalizer, "a finalizer", validation.IsQualifiedName)
	}
	kind := m.GroupVersionKind().GroupKind()
	switch kind {
	case objects.ConfigMap:
		m.checkConfigMap()
	case objects.Definition:
		m.checkDefinitionName()
	case objects.Kustomization:
		m.checkKustomization()
	case serviceKind:
		m.checkService(fieldOf[serviceFields](m, "spec"))
	case schema.GroupKind{Kind: "Pod"}:
		m.checkPod("spec", fieldOf[podFields](m, "spec"))
	}
	if path := podTemplates[kind.Kind]; path != "" && objects.IsBuiltIn(kind.Group) {
		template := fieldOf[templateFields](m, path)
		m.checkLabels("spec.selector.matchLabels", fieldOf[map[string]string](m, "spec.selector.matchLabels"))
		m.checkLabels(path+".metadata.labels", template.Metadata.Labels)
		m.checkAnnotations(path+".metadata.annotations", template.Metadata.Annotations)
		m.checkPod(path+".spec", template.Spec)
	}
	if len(m.from.Problems()) > 0 || mostJSON(m.Object.Object) <= maxRequestSize {
		return
	}
	if data, _ := json.Marshal(m.Object.Object); len(data) > maxRequestSize { // It was decoded from JSON.
		m.errorf("", "the object has %d bytes, and the API server takes %d", len(data), maxRequestSize)
	}
}

// mostJSON returns a bound on the size of a value's JSON, for far less than it costs to encode it.
func mostJSON(value any) int {
	const longestEscape, longestScalar = len(`\u0000`), 32
	size := longestScalar // This covers brackets, quotes and a separator too.
	switch value := value.(type) {
	case string:
		size += longestEscape * len(value)
	case []any:
		for _, item := range value {
			size += mostJSON(item)
		}
	case map[string]any:
		for name, member := range value {
			size += longestEscape*len(name) + longestScalar + mostJSON(member)
		}
	}
	return size
}

func (m manifest) checkLabels(path string, labels map[string]string) {
	for key, value := range labels {
		m.require(path+"."+key, key, "a label's name", validation.IsQualifiedName)
		m.require(path+"."+key, value, "a label's value", validation.IsValidLabelValue)
	}
}

func (m manifest) checkAnnotations(path string, annotations map[string]string) {
	inAnyCase := func(key string) []string { return validation.IsQualifiedName(strings.ToLower(key)) }
	for key := range annotations {
		m.require(path+"."+key, key, "an annotation's name", inAnyCase)
	}
	if err := apivalidation.ValidateAnnotationsSize(annotations); err != nil {
		m.errorf(path, "%v", err)
	}
}

func (m manifest) checkConfigMap() {
	sizes := map[string]int{}
	for key, value := range fieldOf[map[string]string](m, "data") {
		m.checkDataKey("data", key)
		sizes[key] = len(value)
	}
	for key, value := range fieldOf[map[string][]byte](m, "binaryData") {
		m.checkDataKey("binaryData", key)
		if _, taken := sizes[key]; taken {
			m.errorf("binaryData."+key, "data has this key too; keep one")
		}
		sizes[key] = len(value)
	}
	m.checkDataSize(sizes)
}

func (m manifest) checkDataKey(field, key string) {
	m.require(field+"."+key, key, "a key", validation.IsConfigMapKey)
}

const tooMuchData = "its values have %d bytes together, and Kubernetes allows %d; split it"

// checkDataSize checks the total size of a ConfigMap's or a Secret's values.
func (m manifest) checkDataSize(sizes map[string]int) {
	total := 0
	for _, size := range sizes {
		total += size
	}
	if total > corev1.MaxSecretSize {
		m.errorf("", tooMuchData, total, corev1.MaxSecretSize)
	}
}

func (m manifest) checkDefinitionName() {
	plural, group := objects.Text(m.Object, "spec", "names", "plural"), objects.Text(m.Object, "spec", "group")
	if plural != "" && group != "" && m.GetName() != plural+"."+group {
		m.errorf("metadata.name", "a CustomResourceDefinition is named after its plural and its group; use %s.%s", plural, group)
	}
}

// checkKustomization covers what Flux writes into the objects that it applies, and fails on only then.
func (m manifest) checkKustomization() {
	m.checkLabels("spec.commonMetadata.labels", fieldOf[map[string]string](m, "spec.commonMetadata.labels"))
	m.checkAnnotations("spec.commonMetadata.annotations", fieldOf[map[string]string](m, "spec.commonMetadata.annotations"))
	if namespace := objects.Text(m.Object, "spec", "targetNamespace"); namespace != "" {
		m.require("spec.targetNamespace", namespace, "a namespace", validation.IsDNS1123Label)
	}
}

func (m manifest) checkService(service serviceFields) {
	m.checkLabels("spec.selector", service.Selector)
	for i, port := range service.Ports {
		path := fmt.Sprintf("spec.ports[%d]", i)
		m.checkPort(path+".port", port.Port)
		m.checkPort(path+".targetPort", port.TargetPort.IntVal)
		if port.Name != "" {
			m.require(path+".name", port.Name, "a port's name", validation.IsDNS1123Label)
		}
		if port.TargetPort.StrVal != "" {
			m.require(path+".targetPort", port.TargetPort.StrVal, "a port's name", validation.IsValidPortName)
		}
	}
}

func (m manifest) checkPod(path string, pod podFields) {
	m.checkLabels(path+".nodeSelector", pod.NodeSelector)
	for i, volume := range pod.Volumes {
		m.require(fmt.Sprintf("%s.volumes[%d].name", path, i), volume.Name, "a volume's name", validation.IsDNS1123Label)
	}
	for i, container := range pod.InitContainers {
		m.checkContainer(fmt.Sprintf("%s.initContainers[%d]", path, i), container)
	}
	for i, container := range pod.Containers {
		m.checkContainer(fmt.Sprintf("%s.containers[%d]", path, i), container)
	}
}

func (m manifest) checkContainer(path string, container containerFields) {
	m.require(path+".name", container.Name, "a container's name", validation.IsDNS1123Label)
	for i, port := range container.Ports {
		portPath := fmt.Sprintf("%s.ports[%d]", path, i)
		m.checkPort(portPath+".containerPort", port.ContainerPort)
		m.checkPort(portPath+".hostPort", port.HostPort)
		if port.Name != "" {
			m.require(portPath+".name", port.Name, "a port's name", validation.IsValidPortName)
		}
	}
	for i, variable := range container.Env {
		m.require(fmt.Sprintf("%s.env[%d].name", path, i), variable.Name, "a variable's name", validation.IsRelaxedEnvVarName)
	}
}

// checkPort checks a port unless it is zero, which stands for one that is not set.
func (m manifest) checkPort(path string, port int32) {
	if port != 0 {
		m.require(path, strconv.Itoa(int(port)), "a port", func(string) []string { return validation.IsValidPortNum(int(port)) })
	}
}
