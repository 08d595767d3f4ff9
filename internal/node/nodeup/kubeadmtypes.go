package nodeup

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
)

// The parts of kubeadm's configuration that nodeup sets. Its own types live in
// k8s.io/kubernetes, which cannot be imported without replace directives.

const (
	kubeadmAPI = "kubeadm.k8s.io/v1beta4"
	kubeletAPI = "kubelet.config.k8s.io/v1beta1"
)

type document interface{ isDocument() }

type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

func (typeMeta) isDocument() {}

// nodeConfiguration is an InitConfiguration or a JoinConfiguration.
type nodeConfiguration struct {
	typeMeta
	NodeRegistration nodeRegistration  `json:"nodeRegistration"`
	Patches          patches           `json:"patches"`
	BootstrapTokens  []bootstrapToken  `json:"bootstrapTokens,omitempty"`
	LocalAPIEndpoint *localEndpoint    `json:"localAPIEndpoint,omitempty"`
	Discovery        *discovery        `json:"discovery,omitempty"`
	ControlPlane     *joinControlPlane `json:"controlPlane,omitempty"`
	Timeouts         *timeouts         `json:"timeouts,omitempty"`
}

type timeouts struct {
	KubernetesAPICall string `json:"kubernetesAPICall"`
}

type nodeRegistration struct {
	Name                  string            `json:"name"`
	CRISocket             string            `json:"criSocket"`
	KubeletExtraArgs      []argument        `json:"kubeletExtraArgs"`
	Taints                []corev1.Taint    `json:"taints"`
	ImagePullPolicy       corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	IgnorePreflightErrors []string          `json:"ignorePreflightErrors,omitempty"`
}

type argument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type patches struct {
	Directory string `json:"directory"`
}

type bootstrapToken struct {
	TTL string `json:"ttl"`
}

type localEndpoint struct {
	AdvertiseAddress netip.Addr `json:"advertiseAddress"`
}

type discovery struct {
	File discoveryFile `json:"file"`
}

type discoveryFile struct {
	KubeConfigPath string `json:"kubeConfigPath"`
}

type joinControlPlane struct {
	LocalAPIEndpoint *localEndpoint `json:"localAPIEndpoint"`
}

type clusterConfiguration struct {
	typeMeta
	ClusterName          string      `json:"clusterName"`
	KubernetesVersion    string      `json:"kubernetesVersion"`
	ControlPlaneEndpoint string      `json:"controlPlaneEndpoint"`
	EncryptionAlgorithm  string      `json:"encryptionAlgorithm"`
	ImageRepository      string      `json:"imageRepository,omitempty"`
	Networking           networking  `json:"networking"`
	DNS                  imageSource `json:"dns"`
	Etcd                 struct {
		Local struct {
			imageSource
			component
			DataDir      string   `json:"dataDir,omitempty"`
			PeerCertSANs []string `json:"peerCertSANs,omitempty"`
		} `json:"local"`
	} `json:"etcd"`
	APIServer struct {
		component
		CertSANs []string `json:"certSANs"`
	} `json:"apiServer"`
	ControllerManager component `json:"controllerManager"`
	Scheduler         component `json:"scheduler"`
}

type component struct {
	ExtraArgs    []argument   `json:"extraArgs,omitempty"`
	ExtraVolumes []hostVolume `json:"extraVolumes,omitempty"`
}

type hostVolume struct {
	Name      string              `json:"name"`
	HostPath  string              `json:"hostPath"`
	MountPath string              `json:"mountPath"`
	ReadOnly  bool                `json:"readOnly"`
	PathType  corev1.HostPathType `json:"pathType"`
}

type networking struct {
	PodSubnet     netip.Prefix `json:"podSubnet"`
	ServiceSubnet netip.Prefix `json:"serviceSubnet"`
}

type imageSource struct {
	ImageRepository string `json:"imageRepository,omitempty"`
	ImageTag        string `json:"imageTag,omitempty"`
}

type kubeletConfiguration struct {
	typeMeta
	CgroupDriver                string            `json:"cgroupDriver"`
	FailSwapOn                  *bool             `json:"failSwapOn,omitempty"`
	FailCgroupV1                *bool             `json:"failCgroupV1,omitempty"`
	ImageGCHighThresholdPercent int               `json:"imageGCHighThresholdPercent,omitempty"`
	EvictionHard                map[string]string `json:"evictionHard,omitempty"`
}

type proxyConfiguration struct {
	typeMeta
	Conntrack *conntrack `json:"conntrack,omitempty"`
}

type conntrack struct {
	MaxPerCore            int    `json:"maxPerCore"`
	TCPEstablishedTimeout string `json:"tcpEstablishedTimeout"`
	TCPCloseWaitTimeout   string `json:"tcpCloseWaitTimeout"`
	UDPTimeout            string `json:"udpTimeout"`
	UDPStreamTimeout      string `json:"udpStreamTimeout"`
}
