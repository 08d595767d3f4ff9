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
	// This runs after the bootstrap script, which writes some of the same fields.
	mergeKubelet = `config=/etc/kubernetes/kubelet/kubelet-config.json
jq --argjson more %s '. * $more' "$config" >"$config.new"
mv "$config.new" "$config"
%s
`
)

// scriptParts returns the user data of the families that join by a script: AL2 and Ubuntu.
func (n Node) scriptParts(cluster Cluster) []userdata.Part {
	var parts []userdata.Part
	add := func(name string, kind userdata.Type, content string) {
		parts = append(parts, userdata.Part{Name: "planner-" + name, Type: kind, Content: content})
	}
	if n.EFA && n.Family == AL2 {
		add("efa", userdata.Boothook, installEFA)
	}
	if n.SSM && n.Family == AL2 {
		add("ssm", userdata.Shell, installSSM)
	}
	parts = append(parts, n.Parts...)
	switch {
	case n.Joins:
		add("join", userdata.Shell, n.joinScript(cluster))
	case n.maxPods() != "":
		add("max-pods", userdata.Shell, fmt.Sprintf(raiseMaxPods, n.maxPods()))
	}
	return parts
}

func (n Node) joinScript(cluster Cluster) string {
	script := strictBash + n.variables(cluster) + callBootstrap
	if n.Override != "" {
		// The override gets a shell of its own, so that its options and its exit affect nothing else.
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

// variables returns the lines that export the node's settings, under the names that an override for eksctl relies on.
func (n Node) variables(cluster Cluster) string {
	return export("CLUSTER_NAME", cluster.Name) +
		export("API_SERVER_URL", cluster.Endpoint) +
		export("B64_CLUSTER_CA", cluster.CA) +
		export("CLUSTER_DNS", cluster.dns()) +
		export("NODE_LABELS", n.labelList()) +
		export("NODE_TAINTS", n.taintList()) +
		export("MAX_PODS", n.maxPods()) +
		export("KUBELET_EXTRA_ARGS", n.kubeletArgs()) +
		export("CONTAINER_RUNTIME", "containerd")
}

// export splits a long value over lines that are short enough to stay plain text in MIME.
func export(name, value string) string {
	const lineLength = 400
	var lines []string
	for line := range slices.Chunk([]byte(value), lineLength) {
		lines = append(lines, userdata.ShellQuote(string(line)))
	}
	return "export " + name + "=" + strings.Join(lines, "\\\n") + "\n"
}

// Passes reports whether an override hands one of the variables to the kubelet.
func Passes(override, variable string) bool {
	return strings.Contains(override, variable) || strings.Contains(override, "KUBELET_EXTRA_ARGS")
}
