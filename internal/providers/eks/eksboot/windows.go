package eksboot

import (
	"fmt"
	"strings"
)

const (
	windowsBootstrap = "Start-EKSBootstrap.ps1"
	windowsJoin      = `& "$env:ProgramFiles\Amazon\EKS\` + windowsBootstrap + `"` +
		` -EKSClusterName '%s' -APIServerEndpoint '%s' -Base64ClusterCA '%s' -DNSClusterIP '%s' -ServiceCIDR '%s'`
)

func (n Node) windows(cluster Cluster) string {
	var lines []string
	for _, part := range n.Parts {
		lines = append(lines, strings.TrimRight(part.Content, "\r\n"))
	}
	if n.Joins {
		// None of these can hold a quote.
		join := fmt.Sprintf(windowsJoin, cluster.Name, cluster.Endpoint, cluster.CA, cluster.dns(), cluster.Services)
		if args := n.kubeletArgs(); args != "" {
			join += " -KubeletExtraArgs '" + args + "'"
		}
		lines = append(lines, join)
	}
	if len(lines) == 0 {
		return ""
	}
	return "<powershell>\n" + strings.Join(lines, "\n") + "\n</powershell>\n"
}
