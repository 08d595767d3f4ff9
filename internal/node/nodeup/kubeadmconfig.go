package nodeup

import (
	"bytes"
	"encoding/json"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/internal/kube/etcd"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/pki"
)

// kubeadmConfig returns the documents for kubeadm init or join.
func (n *nodeup) kubeadmConfig(address netip.Addr, credentials nodeconfig.Credentials) ([]byte, error) {
	registration, err := n.registration(address, credentials)
	if err != nil {
		return nil, err
	}
	registration.Name = credentials.NodeName
	node := nodeConfiguration{NodeRegistration: registration, Patches: patches{patchDir}}
	endpoint := &localEndpoint{AdvertiseAddress: address}

	var out bytes.Buffer
	var documents []document
	if credentials.Initialise {
		node.typeMeta = typeMeta{kubeadmAPI, "InitConfiguration"}
		node.LocalAPIEndpoint = endpoint
		// init always makes a token. Nothing uses it, so it expires at once.
		node.BootstrapTokens = []bootstrapToken{{TTL: "1s"}}
		if n.isInCloud() {
			node.Timeouts = &timeouts{KubernetesAPICall: "5m"} // a load balancer takes its time to see a new target
		}
		documents = []document{node, n.clusterConfiguration(), n.kubeletConfiguration(), n.proxyConfiguration()}
	} else {
		node.typeMeta = typeMeta{kubeadmAPI, "JoinConfiguration"}
		node.Discovery = &discovery{File: discoveryFile{discoveryPath}}
		if n.config.Role == nodeconfig.ControlPlane {
			node.ControlPlane = &joinControlPlane{endpoint}
		}
		documents = []document{node}
	}
	for _, document := range documents {
		out.WriteString("---\n")
		if err := json.NewEncoder(&out).Encode(document); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

func (n *nodeup) registration(address netip.Addr, credentials nodeconfig.Credentials) (nodeRegistration, error) {
	taints, err := n.taints(credentials)
	if err != nil {
		return nodeRegistration{}, err
	}
	r := nodeRegistration{
		CRISocket:        "unix:///run/containerd/containerd.sock",
		KubeletExtraArgs: []argument{{"node-ip", address.String()}},
		Taints:           taints,
	}
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(n.config.Labels)) {
		if nodeconfig.KubeletMaySet(key) {
			labels = append(labels, key+"="+n.config.Labels[key])
		}
	}
	if len(labels) > 0 {
		r.KubeletExtraArgs = append(r.KubeletExtraArgs, argument{"node-labels", strings.Join(labels, ",")})
	}
	if n.systemImage("pause") != "" {
		r.ImagePullPolicy = corev1.PullNever
	}
	if n.config.SharedKernel {
		r.IgnorePreflightErrors = []string{"SystemVerification", "Swap", "NumCPU", "Mem"} // these describe the host
	}
	r.KubeletExtraArgs = append(r.KubeletExtraArgs, n.cloudKubeletFlags()...)
	if n.isInCloud() && !n.config.SharedKernel {
		r.IgnorePreflightErrors = []string{"NumCPU"} // a small control plane is the user's to choose
	}
	if !n.config.SharedKernel && n.allowsCgroupV1() {
		r.IgnorePreflightErrors = append(r.IgnorePreflightErrors, "SystemVerification")
	}
	if n.member != nil {
		r.IgnorePreflightErrors = append(r.IgnorePreflightErrors, rerunErrors()...)
	}
	return r, nil
}

// allowsCgroupV1 reports whether the group's kubelet settings do. From 1.35, kubeadm refuses such a machine whatever they say.
func (n *nodeup) allowsCgroupV1() bool {
	var settings struct {
		FailCgroupV1 *bool `json:"failCgroupV1"`
	}
	err := json.Unmarshal(n.config.Kubelet, &settings)
	return err == nil && settings.FailCgroupV1 != nil && !*settings.FailCgroupV1
}

// taints returns those that the Node registers with.
func (n *nodeup) taints(credentials nodeconfig.Credentials) ([]corev1.Taint, error) {
	taints := []corev1.Taint{}
	for _, text := range slices.Concat(n.config.Taints, credentials.Taints) {
		taint, err := nodeconfig.ParseTaint(text)
		if err != nil {
			return nil, err
		}
		taints = append(taints, taint)
	}
	// kubeadm adds this only when no taints are listed.
	reserved := nodeconfig.ControlPlaneTaint
	isListed := slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&reserved) })
	if n.config.Role == nodeconfig.ControlPlane && !isListed {
		taints = append(taints, reserved)
	}
	return taints, nil
}

// The controller manager makes about 130 requests before it starts any controller, which at its own burst of 30 takes five seconds.
// No node can join in that time. Its steady rate stays as it is.
const (
	burstFlag    = "kube-api-burst"
	startupBurst = "200"
)

// watchGraceFlag has a server that is told to stop end its watches, so that it exits as soon as its other requests have finished.
const watchGraceFlag = "shutdown-watch-termination-grace-period"

func (n *nodeup) clusterConfiguration() clusterConfiguration {
	c := clusterConfiguration{
		typeMeta:             typeMeta{kubeadmAPI, "ClusterConfiguration"},
		ClusterName:          n.config.Cluster,
		KubernetesVersion:    "v" + n.config.Kubernetes,
		ControlPlaneEndpoint: n.config.APIServers[0],
		EncryptionAlgorithm:  "ECDSA-P256",
		Networking:           networking{PodSubnet: n.config.Network.Pods, ServiceSubnet: n.config.Network.Services},
		ImageRepository:      n.imageSource("kube-apiserver").ImageRepository,
		DNS:                  n.imageSource("coredns"),
	}
	components := n.config.Components
	c.APIServer.component = apiServer(components)
	if _, isSet := components.APIServer.Args[watchGraceFlag]; !isSet {
		c.APIServer.ExtraArgs = append(c.APIServer.ExtraArgs, argument{watchGraceFlag, "1s"})
	}
	c.ControllerManager = withFlags(components.ControllerManager.Args)
	if _, isSet := components.ControllerManager.Args[burstFlag]; !isSet {
		c.ControllerManager.ExtraArgs = append(c.ControllerManager.ExtraArgs, argument{burstFlag, startupBurst})
	}
	c.Scheduler = withFlags(components.Scheduler.Args)
	c.Etcd.Local.imageSource = n.imageSource("etcd")
	c.Etcd.Local.ExtraArgs = arguments(components.Etcd.Args)
	if n.member != nil {
		c.Etcd.Local.ExtraArgs = append(c.Etcd.Local.ExtraArgs, n.member.flags()...)
		c.Etcd.Local.DataDir = etcdDataDir
		c.Etcd.Local.PeerCertSANs = []string{etcd.Host(n.member.name)}
	}
	if n.instance != nil && components.APIServer.Args["service-account-issuer"] != "" {
		// A second issuer keeps valid the tokens from before the first was set.
		c.APIServer.ExtraArgs = append(c.APIServer.ExtraArgs, argument{"service-account-issuer", nodeconfig.DefaultIssuer})
	}
	// The loopback names are for a forwarded port.
	c.APIServer.CertSANs = append([]string{"127.0.0.1", "localhost"}, components.APIServer.CertificateNames...)
	for _, server := range n.config.APIServers {
		host, _, _ := net.SplitHostPort(server)
		c.APIServer.CertSANs = append(c.APIServer.CertSANs, host)
	}
	if _, isRotating := pki.First(n.config.Trust[pki.ClusterCA]); isRotating {
		c.ControllerManager.ExtraArgs = append(c.ControllerManager.ExtraArgs, argument{"cluster-signing-cert-file", signerPath})
	}
	if n.config.Network.CNI == nodeconfig.Bridge {
		// A machine's pod subnet follows from its address, and a second allocation on the Node would be untrue.
		c.ControllerManager.ExtraArgs = append(c.ControllerManager.ExtraArgs, argument{"allocate-node-cidrs", "false"})
	}
	return c
}

func (n *nodeup) imageSource(name string) imageSource {
	repository, _, tag := n.systemImage(name).Split()
	return imageSource{repository, tag}
}

func (n *nodeup) kubeletConfiguration() kubeletConfiguration {
	c := kubeletConfiguration{typeMeta: typeMeta{kubeletAPI, "KubeletConfiguration"}, CgroupDriver: "systemd"}
	if n.config.SharedKernel {
		// The disk, the swap and the cgroup version are the host's; and an image collected here might not be pulled again.
		c.FailSwapOn = new(false)
		c.FailCgroupV1 = new(false)
		c.ImageGCHighThresholdPercent = 100
		c.EvictionHard = map[string]string{"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"}
	}
	return c
}

func (n *nodeup) proxyConfiguration() proxyConfiguration {
	c := proxyConfiguration{typeMeta: typeMeta{"kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration"}}
	if n.config.SharedKernel {
		// Zero leaves each setting as the host has it.
		c.Conntrack = &conntrack{TCPEstablishedTimeout: "0s", TCPCloseWaitTimeout: "0s", UDPTimeout: "0s", UDPStreamTimeout: "0s"}
	}
	return c
}
