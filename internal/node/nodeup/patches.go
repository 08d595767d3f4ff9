package nodeup

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// writePodPatches gives the control plane's pods what kubeadm has no setting for.
func (n *nodeup) writePodPatches() error {
	for program, component := range n.config.Components.Programs() {
		container, spec := corev1apply.Container().WithName(program), corev1apply.PodSpec()
		if component.Resources != (nodeconfig.Resources{}) {
			requests, err := quantities(component.Resources.Requests)
			limits, limitsErr := quantities(component.Resources.Limits)
			if err != nil || limitsErr != nil {
				return errors.Join(err, limitsErr)
			}
			container.WithResources(corev1apply.ResourceRequirements().WithRequests(requests).WithLimits(limits))
		}
		if program == "etcd" && n.slot != nil {
			container.WithVolumeMounts(corev1apply.VolumeMount().WithName("hosts").WithMountPath("/etc/hosts").WithReadOnly(true))
			spec.WithVolumes(corev1apply.Volume().WithName("hosts").WithHostPath(corev1apply.HostPathVolumeSource().WithPath(etcdHostsPath).WithType(corev1.HostPathFile)))
		}
		if container.Resources == nil && len(spec.Volumes) == 0 {
			continue
		}
		if err := writeJSON(n.FS, patchDir+"/"+program+"+strategic.json", new(corev1apply.PodApplyConfiguration).WithSpec(spec.WithContainers(container))); err != nil {
			return err
		}
	}
	return nil
}

func quantities(amounts nodeconfig.Amounts) (list corev1.ResourceList, err error) {
	list = corev1.ResourceList{}
	for name, text := range map[corev1.ResourceName]string{corev1.ResourceCPU: amounts.CPU, corev1.ResourceMemory: amounts.Memory} {
		if text != "" && err == nil {
			list[name], err = resource.ParseQuantity(text)
		}
	}
	return list, err
}
