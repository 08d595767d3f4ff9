package eksboot

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/internal/node/userdata"
)

const (
	bootstrapScript = "/etc/eks/bootstrap.sh"
	strictBash      = "#!/bin/bash\nset -euo pipefail\n"

	installSSM = strictBash + `yum install -y amazon-ssm-agent
systemctl enable --now amazon-ssm-agent
`
	// A boothook runs at every boot.
	installEFA = strictBash + `cloud-init-per once planner-efa bash -euo pipefail -c '
  cd "$(mktemp -d)"
  curl -fsSL --retry 5 https://efa-installer.amazonaws.com/aws-efa-installer-latest.tar.gz | tar -xz
  cd aws-efa-installer
  ./efa_installer.sh -y -g
'
`
	// EKS passes a limit of its own to the script, and the kubelet takes the last.
	raiseMaxPods = strictBash + `sed -i 's/KUBELET_EXTRA_ARGS=$2/KUBELET_EXTRA_ARGS="$2 --max-pods=%[1]s"/' ` + bootstrapScript + `
grep -q -- --max-pods=%[1]s ` + bootstrapScript + "\n"

	callBootstrap = bootstrapScript + ` "$CLUSTER_NAME" \
  --apiserver-endpoint "$API_SERVER_URL" --b64-cluster-ca "$B64_CLUSTER_CA" \
  --dns-cluster-ip "$CLUSTER_DNS" --kubelet-extra-args "$KUBELET_EXTRA_ARGS"
`
	// After the script, which writes some of the same fields.
	mergeKubelet = `config=/etc/kubernetes/kubelet/kubelet-config.json
jq --argjson more %s '. * $more' "$config" >"$config.new"
mv "$config.new" "$config"
%s
`
)

// scriptParts are those of the families that join by a script: AL2 and Ubuntu.
func (n Node) scriptParts(cluster Cluster) (parts []userdata.Part) {
	add := func(wanted bool, name string, kind userdata.Type, content string) {
		if wanted {
			parts = append(parts, userdata.Part{Name: "planner-" + name, Type: kind, Content: content})
		}
	}
	add(n.EFA && n.Family == AL2, "efa", userdata.Boothook, installEFA)
	add(n.SSM && n.Family == AL2, "ssm", userdata.Shell, installSSM)
	parts = append(parts, n.Parts...)
	add(!n.Joins && n.maxPods() != "", "max-pods", userdata.Shell, fmt.Sprintf(raiseMaxPods, n.maxPods()))
	if n.Joins {
		add(true, "join", userdata.Shell, n.joinScript(cluster))
	}
	return parts
}

func (n Node) joinScript(cluster Cluster) string {
	script := strictBash + n.variables(cluster) + callBootstrap
	if n.Override != "" {
		// In a shell of its own, so that it sets its own options, and an exit in it ends only it.
		script = strictBash + n.variables(cluster) + "bash -c " + userdata.ShellQuote(n.Override) + "\n"
	}
	if others := n.otherKubelet(); len(others) > 0 {
		restart := "systemctl restart kubelet"
		if n.Family.System() == Ubuntu {
			restart = "snap restart kubelet-eks"
		}
		settings, _ := json.Marshal(others) // it was decoded from JSON
		script += fmt.Sprintf(mergeKubelet, userdata.ShellQuote(string(settings)), restart)
	}
	return script
}

// variables have the names that an override for eksctl relies on.
func (n Node) variables(cluster Cluster) string {
	var out strings.Builder
	for _, pair := range [][2]string{
		{"CLUSTER_NAME", cluster.Name}, {"API_SERVER_URL", cluster.Endpoint}, {"B64_CLUSTER_CA", cluster.CA}, {"CLUSTER_DNS", cluster.dns()},
		{"NODE_LABELS", n.labelList()}, {"NODE_TAINTS", n.taintList()}, {"MAX_PODS", n.maxPods()}, {"KUBELET_EXTRA_ARGS", n.kubeletArgs()},
		{"CONTAINER_RUNTIME", "containerd"},
	} {
		var lines []string // short enough to stay plain text in MIME
		for line := range slices.Chunk([]byte(pair[1]), 400) {
			lines = append(lines, userdata.ShellQuote(string(line)))
		}
		fmt.Fprintf(&out, "export %s=%s\n", pair[0], strings.Join(lines, "\\\n"))
	}
	return out.String()
}

// Passes reports whether an override hands one of the variables to the kubelet.
func Passes(override, variable string) bool {
	return strings.Contains(override, variable) || strings.Contains(override, "KUBELET_EXTRA_ARGS")
}
