package aws

import (
	"cmp"
	"slices"
	"strings"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks/aws"
)

const (
	allProtocols = "all"
	maxPort      = 65535
)

func roleOf(ingress models.Ingress) nodeconfig.Role { return cmp.Or(ingress.Role, nodeconfig.Worker) }

// PortsOf returns the ports that an item of the spec's ingress opens.
func PortsOf(ingress models.Ingress) aws.Ports {
	if ingress.Protocol == allProtocols {
		return aws.Ports{}
	}
	return aws.Ports{Protocol: cmp.Or(ingress.Protocol, "tcp"), From: ingress.Port, To: cmp.Or(ingress.ToPort, ingress.Port)}
}

// allowIngress adds the spec's own rules.
func (b *builder) allowIngress() {
	for i, ingress := range b.AWS.Ingress {
		for j, source := range ingress.From {
			rule := aws.SecurityGroupRule{Ports: PortsOf(ingress), Source: source}
			if strings.HasPrefix(source, "sg-") {
				rule = aws.SecurityGroupRule{Ports: rule.Ports, SourceGroup: ExistingID[aws.SecurityGroup](source)}
			}
			path := models.ItemPath(models.ItemPath(b.Path+".ingress", i)+".from", j)
			b.addRule(string(roleOf(ingress)), source, path, rule)
		}
	}
}

func (v Validator) ingress() {
	for i, ingress := range v.settings.Ingress {
		path := models.ItemPath(v.ProviderPath+".ingress", i)
		v.ingressRole(path+".role", roleOf(ingress))
		v.ingressPorts(path, ingress)
		if len(ingress.From) == 0 {
			v.Errorf(path+".from", "at least one source is required, such as 203.0.113.0/24")
		}
		v.CheckSources(path+".from", ingress.From, "sg")
	}
}

func (v Validator) ingressRole(path string, role nodeconfig.Role) {
	hasOwnGroup := func(g models.NodeGroup) bool { return g.Role == role && g.SecurityGroup == "" }
	if !slices.ContainsFunc(v.Cluster.Spec.NodeGroups, hasOwnGroup) {
		v.Errorf(path, "no group with the role %q has a security group of planner's, so this rule would do nothing", role)
	}
}

func (v Validator) ingressPorts(path string, ingress models.Ingress) {
	protocol := cmp.Or(ingress.Protocol, "tcp")
	switch protocol {
	case "tcp", "udp":
		ports := PortsOf(ingress)
		if ports.From < 1 || ports.From > maxPort {
			v.Errorf(path+".port", "%s needs a port from 1 to %d", protocol, maxPort)
			return
		}
		if ports.To < ports.From || ports.To > maxPort {
			v.Errorf(path+".toPort", "the range must end between %d and %d", ports.From, maxPort)
		}
	case "icmp", allProtocols:
		if ingress.Port != 0 || ingress.ToPort != 0 {
			v.Errorf(path+".protocol", "%s has no ports; remove port and toPort", protocol)
		}
	default:
		models.OneOf(v, path+".protocol", protocol, "tcp", "udp", "icmp", allProtocols)
	}
}
