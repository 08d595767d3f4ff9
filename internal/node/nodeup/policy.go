package nodeup

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"path"
	"time"

	"github.com/spf13/afero"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/netpolicy"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

const (
	// kubeletLoginPath names a certificate that the kubelet renews, so the enforcer has no credential of its own to deliver or rotate.
	kubeletLoginPath = "/etc/kubernetes/kubelet.conf"
	// enforcedPath says that the machine has enforced policies, and so never again runs pods without.
	enforcedPath = stateDir + "/policies-enforced"
	// accessPause is how often a control plane reads the nodes' access to policies back.
	accessPause = 3 * time.Second
)

const policyUnit = `[Unit]
Description=Enforce NetworkPolicy for this machine's pods
StartLimitIntervalSec=0

[Service]
ExecStart=` + nodeconfig.ProgramPath + ` nodeup enforce-policies %s
Restart=always
RestartSec=1
CapabilityBoundingSet=CAP_NET_ADMIN
NoNewPrivileges=yes

[Install]
WantedBy=multi-user.target
`

// policyGuard keeps the kubelet from starting pods, as after a reboot, on a machine that has no rules for them.
const policyGuard = `[Service]
ExecStartPre=` + nodeconfig.ProgramPath + ` nodeup close-pods %s
`

// configurePolicies writes the enforcer's units. It starts only once the machine has joined, and so has a credential.
func (n *nodeup) configurePolicies(subnet netip.Prefix) error {
	if err := n.FS.MkdirAll(netpolicy.ResultsDir, 0o700); err != nil {
		return err
	}
	if err := files.Write(n.FS, unitDir+"/kubelet.service.d/policy-guard.conf", fmt.Appendf(nil, policyGuard, subnet), 0o644); err != nil {
		return err
	}
	return files.Write(n.FS, path.Join(unitDir, nodeconfig.PolicyUnit), fmt.Appendf(nil, policyUnit, subnet), 0o644)
}

func (n *nodeup) startPolicies(ctx context.Context) error {
	if n.config.Network.CNI != nodeconfig.Bridge {
		return nil
	}
	return n.startUnits(ctx, nodeconfig.PolicyUnit)
}

// EnforcePolicies is the service that stays on each machine of the bridge network, whose pods are in a subnet.
func EnforcePolicies(ctx context.Context, machine Machine, subnet netip.Prefix, log *slog.Logger) error {
	n := &nodeup{Machine: machine, log: log}
	config, err := clientcmd.BuildConfigFromFlags("", kubeletLoginPath)
	if err != nil {
		return err
	}
	config.UserAgent, config.ContentType = "planner-network-policy", runtime.ContentTypeProtobuf
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	isControlPlane, err := afero.Exists(n.FS, adminConfigPath)
	if err != nil {
		return err
	}
	if isControlPlane {
		admin, err := connectAsAdmin()
		if err != nil {
			return err
		}
		go n.repeat(ctx, accessPause, admin.GrantPolicyAccess)
	}
	enforcer := netpolicy.Enforcer{Kube: kube, FS: n.FS, Subnet: subnet, LeaseDir: path.Join(leaseDir, podNetworkName), Log: log}
	hasEnforced, err := afero.Exists(n.FS, enforcedPath)
	if err != nil {
		return err
	}
	if !hasEnforced && !isControlPlane {
		// A control plane that grants the access would have put it back several times over.
		if err := enforcer.AwaitAccess(ctx, 5*accessPause); err != nil {
			return err
		}
		if err := files.Write(n.FS, enforcedPath, nil, 0o644); err != nil {
			return err
		}
	}
	return enforcer.Run(ctx)
}

func connectAsAdmin() (*kubeapi.Client, error) {
	config, _, err := kubeapi.FromKubeconfig(adminConfigPath, "")
	if err != nil {
		return nil, err
	}
	return kubeapi.Connect(config)
}
