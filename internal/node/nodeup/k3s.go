package nodeup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
)

const (
	k3sConfigPath     = "/etc/rancher/k3s/config.yaml"
	k3sKubeletPath    = "/etc/rancher/k3s/kubelet.yaml"
	k3sRegistriesPath = "/etc/rancher/k3s/registries.yaml"
	k3sServerDir      = "/var/lib/rancher/k3s/server"

	// k3s tells systemd when it is ready, so starting the unit waits for that.
	k3sUnit = `[Unit]
Description=k3s
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
Type=notify
NotifyAccess=all
ExecStart=` + nodeconfig.ProgramDir + `/k3s %s
TimeoutStartSec=10min
Restart=always
RestartSec=5
KillMode=process
Delegate=yes
LimitNOFILE=1048576
TasksMax=infinity

[Install]
WantedBy=multi-user.target
`
	// adminBinding gives planner's kubeconfigs the rights that kubeadm would.
	adminBinding = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kubeadm:cluster-admins"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "kubeadm:cluster-admins"}]
`
)

// k3sAuthorities are the files that k3s looks for before it would make its own.
var k3sAuthorities = map[string]string{
	"server-ca":         pki.ClusterCA,
	"client-ca":         pki.ClusterCA,
	"request-header-ca": pki.FrontProxyCA,
	"etcd/peer-ca":      pki.EtcdCA,
	"etcd/server-ca":    pki.EtcdCA,
}

// A k3sConfig has the names of k3s's flags. An agent refuses those after KubeletArgs.
type k3sConfig struct {
	Server           string     `json:"server,omitempty"`
	Token            string     `json:"token"`
	NodeName         string     `json:"node-name"`
	NodeIP           netip.Addr `json:"node-ip"`
	NodeTaints       []string   `json:"node-taint,omitempty"`
	FlannelInterface string     `json:"flannel-iface,omitempty"`
	SELinux          bool       `json:"selinux,omitempty"`
	KubeletArgs      []string   `json:"kubelet-arg,omitempty"`

	ClusterInit            bool         `json:"cluster-init,omitempty"`
	AgentToken             string       `json:"agent-token,omitempty"`
	AdvertiseAddress       netip.Addr   `json:"advertise-address,omitzero"`
	CertificateNames       []string     `json:"tls-san,omitempty"`
	Pods                   netip.Prefix `json:"cluster-cidr,omitzero"`
	Services               netip.Prefix `json:"service-cidr,omitzero"`
	FlannelBackend         string       `json:"flannel-backend,omitempty"`
	Disable                []string     `json:"disable,omitempty"`
	DisableCloudController bool         `json:"disable-cloud-controller,omitempty"`
	DisableNetworkPolicy   bool         `json:"disable-network-policy,omitempty"`
	APIServerArgs          []string     `json:"kube-apiserver-arg,omitempty"`
	ControllerManagerArgs  []string     `json:"kube-controller-manager-arg,omitempty"`
	SchedulerArgs          []string     `json:"kube-scheduler-arg,omitempty"`
	EtcdArgs               []string     `json:"etcd-arg,omitempty"`
}

type k3s struct{ *nodeup }

func (n k3s) install(ctx context.Context, _ netip.Addr) error {
	if err := n.configureKernel(ctx); err != nil {
		return err
	}
	if err := errors.Join(n.installAssets(ctx, isProgram), n.writeRegistries()); err != nil {
		return err
	}
	if len(n.config.Kubelet) == 0 {
		return nil
	}
	settings, err := n.kubeletDocument()
	if err != nil {
		return err
	}
	return files.Write(n.FS, k3sKubeletPath, settings, 0o644)
}

func (n k3s) writeRegistries() error {
	type mirror struct {
		Endpoints []string `json:"endpoint"`
	}
	registries := struct {
		Mirrors map[string]mirror `json:"mirrors"`
	}{map[string]mirror{}}
	for registry, urls := range n.config.RegistryMirrors {
		registries.Mirrors[registry] = mirror{urls}
	}
	return writeJSON(n.FS, k3sRegistriesPath, registries)
}

func (n k3s) join(ctx context.Context, address netip.Addr, credentials nodeconfig.Credentials) error {
	config, err := n.nodeConfig(ctx, address, credentials)
	if err != nil {
		return err
	}
	command := "agent"
	if n.config.Role == nodeconfig.ControlPlane {
		command = "server"
		if err := n.addServerSettings(&config, credentials); err != nil {
			return err
		}
		if err := n.writeServerFiles(credentials); err != nil {
			return err
		}
	}
	first := config
	if credentials.Initialise {
		first.Server = ""
		first.ClusterInit = true
	}
	if err := errors.Join(n.enter(nodeconfig.Joining), n.writeConfig(first)); err != nil {
		return err
	}
	if err := n.enableUnit(ctx, "k3s.service", fmt.Sprintf(k3sUnit, command)); err != nil {
		return err
	}
	if err := n.Exec(ctx, "systemctl", "restart", "k3s.service"); err != nil {
		// This copies the cause into nodeup's log.
		_ = n.Exec(ctx, "journalctl", "--no-pager", "--lines=15", "--unit=k3s.service")
		return err
	}
	// With cluster-init left in, a server that lost its data would start a second cluster.
	return n.writeConfig(config)
}

func (n k3s) writeConfig(config k3sConfig) error {
	data, err := json.MarshalIndent(config, "", "  ")
	if err != nil {
		return err
	}
	return files.Write(n.FS, k3sConfigPath, data, 0o600)
}

// token returns a token in the long form, which also pins the cluster's CA.
// k3sPassword turns a secret into text with no character that has a meaning in a token.
func (n k3s) token(user, secret string) string {
	return "K10" + files.Hash([]byte(n.config.Trust[pki.ClusterCA])) + "::" + user + ":" + k3sPassword(secret)
}

// k3sPassword has no sign that means something in a token.
func k3sPassword(secret string) string { return files.Hash([]byte(secret)) }

// nodeConfig returns the settings that agents and servers share.
// It leaves the labels to planner, because k3s would put the old ones back at each start.
func (n k3s) nodeConfig(ctx context.Context, address netip.Addr, credentials nodeconfig.Credentials) (k3sConfig, error) {
	c := k3sConfig{
		Server:      "https://" + n.config.APIServers[0],
		Token:       n.token("node", credentials.Token),
		NodeName:    credentials.NodeName,
		NodeIP:      address,
		KubeletArgs: flagList(n.cloudKubeletFlags()),
	}
	if len(n.config.Kubelet) > 0 {
		c.KubeletArgs = append(c.KubeletArgs, "config="+k3sKubeletPath)
	}
	taints, err := n.taints(credentials)
	if err != nil {
		return c, err
	}
	for _, taint := range taints {
		c.NodeTaints = append(c.NodeTaints, taint.ToString())
	}
	c.FlannelInterface, err = n.flannelInterface(ctx)
	if err != nil {
		return c, err
	}
	c.SELinux, err = n.system().harden(ctx)
	return c, err
}

// flannelInterface returns "" where Flannel's default, the public interface, is right.
func (n k3s) flannelInterface(ctx context.Context) (string, error) {
	switch n.config.Mesh.Communication {
	case nodeconfig.WireGuard:
		return meshLink, nil
	case nodeconfig.Internal:
		return n.privateInterface(ctx)
	}
	return "", nil
}

func (n k3s) addServerSettings(c *k3sConfig, credentials nodeconfig.Credentials) error {
	server, agent := credentials.Keys[pki.K3sServer], credentials.Keys[pki.K3sAgent]
	if server == "" || agent == "" {
		return errors.New("the tokens of k3s are missing")
	}
	components := n.config.Components
	balancer, _, _ := net.SplitHostPort(n.config.APIServers[0])
	c.Token = n.token("server", server)
	c.AgentToken = k3sPassword(agent)
	c.AdvertiseAddress = c.NodeIP
	c.CertificateNames = append([]string{balancer}, components.APIServer.CertificateNames...)
	c.Pods = n.config.Network.Pods
	c.Services = n.config.Network.Services
	// These would run, and open ports, without being in any plan.
	c.Disable = []string{"local-storage", "metrics-server", "servicelb", "traefik"}
	c.DisableCloudController = n.config.Cloud != ""
	if n.config.Network.CNI != nodeconfig.Flannel {
		c.FlannelBackend = "none"
		c.DisableNetworkPolicy = true
	}
	c.APIServerArgs = flagList(apiServer(components).ExtraArgs)
	c.ControllerManagerArgs = flagList(arguments(components.ControllerManager.Args))
	c.SchedulerArgs = flagList(arguments(components.Scheduler.Args))
	c.EtcdArgs = flagList(arguments(components.Etcd.Args))
	return nil
}

func (n k3s) writeServerFiles(credentials nodeconfig.Credentials) error {
	contents := map[string]string{"manifests/planner-admins.yaml": adminBinding}
	if credentials.Initialise { // the other servers get these from the first
		maps.Copy(contents, n.keyFiles(credentials))
	}
	for name, content := range contents {
		if content == "" {
			return fmt.Errorf("%s is missing, and k3s would make a new one", name)
		}
		if err := files.Write(n.FS, path.Join(k3sServerDir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return errors.Join(n.FS.MkdirAll(nodeconfig.LogDir, 0o700), n.writeAPIServerFiles(credentials))
}

func (n k3s) keyFiles(credentials nodeconfig.Credentials) map[string]string {
	contents := map[string]string{"tls/service.key": credentials.Keys[pki.ServiceAccount]}
	for name, keyset := range k3sAuthorities {
		contents["tls/"+name+".crt"] = n.config.Trust[keyset]
		contents["tls/"+name+".key"] = credentials.Keys[keyset]
	}
	return contents
}

func flagList(flags []argument) (list []string) {
	for _, flag := range flags {
		list = append(list, flag.Name+"="+flag.Value)
	}
	return list
}
