package models

import corev1 "k8s.io/api/core/v1"

// A LocalPort forwards a port of the host's loopback to the machines.
type LocalPort struct {
	HostPort uint16          `json:"hostPort" doc:"The port on the host's 127.0.0.1." default:"required"`
	NodePort uint16          `json:"nodePort" doc:"The port on the machines: a Service's nodePort, or a pod's hostPort." default:"the same as hostPort"`
	Protocol corev1.Protocol `json:"protocol" doc:"The port's protocol." default:"TCP" enum:"TCP,UDP"`
	Group    string          `json:"group" doc:"The node group whose machines get the traffic." default:"every group"`
}
