package testrig

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
)

// kubeadmVersion is also that of a ControlPlane's API server. It takes the place of a config's, which kubeadm may not support.
const kubeadmVersion = "1.34.3"

// The address of the machine and its runtime's socket are never used, but kubeadm would look for them on this host.
const kubeadmConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {name: control, criSocket: "unix://%s"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v%s
controlPlaneEndpoint: %q
networking: {podSubnet: %s, serviceSubnet: %s}
`

// InstallKubeadmAddons has the real kubeadm install CoreDNS and kube-proxy, as on a first control plane with that config.
func (p *ControlPlane) InstallKubeadmAddons(config nodeconfig.Config) {
	p.t.Helper()
	network := config.Network
	text := fmt.Appendf(nil, kubeadmConfig, p.path("no.sock"), kubeadmVersion, config.APIServers[0], network.Pods, network.Services)
	Must(p.t, os.WriteFile(p.path("kubeadm.yaml"), text, 0o600))
	kubeadm := Tool(p.t, ".tools/programs/v"+kubeadmVersion+"/kubeadm")
	cmd := exec.Command(kubeadm, "init", "phase", "addon", "all", "--config", p.path("kubeadm.yaml"), "--kubeconfig", p.Kubeconfig)
	if output, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("kubeadm: %v\n%s", err, output)
	}
	api, err := kubeapi.Connect(p.Config)
	Must(p.t, err)
	Must(p.t, api.GuardDNS(p.t.Context()))
}
