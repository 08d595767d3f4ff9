package nodeup

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

// writePodPatches gives the control plane's pods what kubeadm has no setting for.
func (n *nodeup) writePodPatches() error {
	for program, component := range n.config.Components.Programs() {
		if err := n.writePodPatch(program, component.Resources); err != nil {
			return err
		}
	}
	if err := files.Write(n.FS, patchDir+"/corednsdeployment+strategic.json", []byte(promptDNSProbe), 0o644); err != nil {
		return err
	}
	if !n.config.Components.APIServer.RefusesAnonymous() {
		return nil
	}
	return files.Write(n.FS, patchDir+"/kube-apiserver-probes+strategic.json", []byte(portProbes), 0o644)
}

// promptDNSProbe has a new pod of CoreDNS seen to be ready within a second, where kubeadm's probe takes up to ten.
// A drain waits for that before it evicts the other pod. One that fails still has 30 seconds before it is taken out.
const promptDNSProbe = `{"spec": {"template": {"spec": {"containers": [{
  "name": "coredns",
  "readinessProbe": {"periodSeconds": 1, "failureThreshold": 30}
}]}}}}
`

// portProbes replace kubeadm's, which have no credentials. If those were turned away, the kubelet would restart the server for ever.
const portProbes = `{"spec": {"containers": [{
  "name": "kube-apiserver",
  "startupProbe": {"httpGet": null, "tcpSocket": {"port": 6443}},
  "livenessProbe": {"httpGet": null, "tcpSocket": {"port": 6443}},
  "readinessProbe": {"httpGet": null, "tcpSocket": {"port": 6443}}
}]}}
`

func (n *nodeup) writePodPatch(program string, resources nodeconfig.Resources) error {
	hasResources := resources != nodeconfig.Resources{}
	needsHostsFile := program == "etcd" && n.member != nil
	if !hasResources && !needsHostsFile {
		return nil
	}
	container := corev1apply.Container().WithName(program)
	spec := corev1apply.PodSpec()
	if hasResources {
		requests, err := quantities(resources.Requests)
		if err != nil {
			return err
		}
		limits, err := quantities(resources.Limits)
		if err != nil {
			return err
		}
		container.WithResources(corev1apply.ResourceRequirements().WithRequests(requests).WithLimits(limits))
	}
	if needsHostsFile {
		file := corev1apply.HostPathVolumeSource().WithPath(etcdHostsPath).WithType(corev1.HostPathFile)
		spec.WithVolumes(corev1apply.Volume().WithName("hosts").WithHostPath(file))
		container.WithVolumeMounts(corev1apply.VolumeMount().WithName("hosts").WithMountPath("/etc/hosts").WithReadOnly(true))
	}
	patch := new(corev1apply.PodApplyConfiguration).WithSpec(spec.WithContainers(container))
	return writeJSON(n.FS, patchDir+"/"+program+"+strategic.json", patch)
}

func quantities(amounts nodeconfig.Amounts) (corev1.ResourceList, error) {
	list := corev1.ResourceList{}
	for name, text := range map[corev1.ResourceName]string{corev1.ResourceCPU: amounts.CPU, corev1.ResourceMemory: amounts.Memory} {
		if text == "" {
			continue
		}
		quantity, err := resource.ParseQuantity(text)
		if err != nil {
			return nil, err
		}
		list[name] = quantity
	}
	return list, nil
}
