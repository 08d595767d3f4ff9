package local

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

func setPortDefaults(settings *models.Local) {
	for i := range settings.Ports {
		port := &settings.Ports[i]
		port.NodePort = cmp.Or(port.NodePort, port.HostPort)
		port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
	}
}

func validatePorts(v models.Validator) {
	var groups []string
	for _, group := range v.Cluster.Spec.NodeGroups {
		groups = append(groups, group.Name)
	}
	for i, port := range v.Cluster.Spec.Provider.Local.Ports {
		path := models.ItemPath(portsPath, i)
		if port.HostPort == 0 {
			v.Errorf(path+".hostPort", "a port from 1 to 65535 is required")
		}
		models.OneOf(v, path+".protocol", port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP)
		if port.Group != "" && !slices.Contains(groups, port.Group) {
			v.Errorf(path+".group", "there is no group %q; %s", port.Group, decode.Suggest(port.Group, groups...))
		}
	}
}
