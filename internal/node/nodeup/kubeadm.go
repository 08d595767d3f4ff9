package nodeup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"strconv"

	"github.com/spf13/afero"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
)

const (
	kubeadmPath   = nodeconfig.ProgramDir + "/kubeadm"
	attemptedPath = stateDir + "/kubeadm-attempted"
	patchDir      = "/etc/planner/patches"
	pkiDir        = "/etc/kubernetes/pki"
	// kubeadmSecretsDir is in memory, because its files hold the join token.
	kubeadmSecretsDir = "/run/planner/kubeadm"
	kubeadmConfigPath = kubeadmSecretsDir + "/config.yaml"
	discoveryPath     = kubeadmSecretsDir + "/discovery.conf"
)

// pkiFiles are where kubeadm looks for each keyset before it would make its own.
var pkiFiles = []struct{ keyset, public, private string }{
	{pki.ClusterCA, "ca.crt", "ca.key"},
	{pki.FrontProxyCA, "front-proxy-ca.crt", "front-proxy-ca.key"},
	{pki.EtcdCA, "etcd/ca.crt", "etcd/ca.key"},
	{pki.ServiceAccount, "sa.pub", "sa.key"},
}

type kubeadm struct{ *nodeup }

func (n kubeadm) join(ctx context.Context, address netip.Addr, credentials nodeconfig.Credentials) error {
	// A reset deletes the CAs, so it comes before they are written.
	if attempted, _ := afero.Exists(n.FS, attemptedPath); attempted {
		if err := n.Exec(ctx, kubeadmPath, "reset", "--force"); err != nil {
			return err
		}
	}
	if err := n.prepareKubeadm(address, credentials); err != nil {
		return err
	}
	if credentials.Initialise {
		return n.initialise(ctx, address, credentials)
	}
	if err := n.writeDiscovery(credentials.Token); err != nil {
		return err
	}
	if n.config.Role == nodeconfig.ControlPlane {
		return n.joinControlPlane(ctx, credentials)
	}
	return n.Exec(ctx, kubeadmPath, "join", "--config", kubeadmConfigPath)
}

// prepareKubeadm writes every file that kubeadm reads.
func (n *nodeup) prepareKubeadm(address netip.Addr, credentials nodeconfig.Credentials) error {
	config, err := n.kubeadmConfig(address, credentials)
	if err != nil {
		return err
	}
	return errors.Join(
		n.enter(nodeconfig.Joining),
		files.Write(n.FS, attemptedPath, nil, 0o644),
		files.Write(n.FS, kubeadmConfigPath, config, 0o600),
		n.writeKubeletPatch(),
		n.writePodPatches(),
		n.writeKeys(credentials),
		n.writeAPIServerFiles(credentials),
	)
}

// writeKubeletPatch gives the group's settings to this kubelet alone; the config that init uploads is every node's.
func (n *nodeup) writeKubeletPatch() error {
	if len(n.config.Kubelet) == 0 {
		return n.FS.MkdirAll(patchDir, 0o755)
	}
	return files.Write(n.FS, patchDir+"/kubeletconfiguration+merge.json", n.config.Kubelet, 0o644)
}

// kubeletDocument returns the group's settings as a whole config.
func (n *nodeup) kubeletDocument() ([]byte, error) {
	var settings map[string]json.RawMessage
	if err := json.Unmarshal(n.config.Kubelet, &settings); err != nil {
		return nil, err
	}
	settings["apiVersion"] = json.RawMessage(strconv.Quote(kubeletAPI))
	settings["kind"] = json.RawMessage(`"KubeletConfiguration"`)
	return json.Marshal(settings)
}

// checkKubeletSettings refuses a field that this version's kubelet does not know, and would ignore.
func (n *nodeup) checkKubeletSettings(ctx context.Context) error {
	if len(n.config.Kubelet) == 0 {
		return nil
	}
	document, err := n.kubeletDocument()
	if err != nil {
		return err
	}
	const path = "/run/planner/kubelet-settings.yaml"
	const layout = "apiVersion: %s\nkind: ClusterConfiguration\nkubernetesVersion: v%s\n---\n%s\n"
	config := fmt.Appendf(nil, layout, kubeadmAPI, n.config.Kubernetes, document)
	if err := files.Write(n.FS, path, config, 0o644); err != nil {
		return err
	}
	if err := n.Exec(ctx, kubeadmPath, "config", "validate", "--config", path); err != nil {
		return fmt.Errorf("the group's kubelet settings do not suit Kubernetes %s: %w", n.config.Kubernetes, err)
	}
	return nil
}

func (n *nodeup) writeKeys(credentials nodeconfig.Credentials) error {
	if n.config.Role != nodeconfig.ControlPlane {
		return nil
	}
	if signer, isRotating := pki.First(n.config.Trust[pki.ClusterCA]); isRotating {
		if err := files.Write(n.FS, signerPath, []byte(signer), 0o644); err != nil {
			return err
		}
	}
	for _, file := range pkiFiles {
		public, private := n.config.Trust[file.keyset], credentials.Keys[file.keyset]
		if public == "" || private == "" {
			return fmt.Errorf("keyset %s is missing, and kubeadm would make a new one", file.keyset)
		}
		err := errors.Join(
			files.Write(n.FS, path.Join(pkiDir, file.public), []byte(public), 0o644),
			files.Write(n.FS, path.Join(pkiDir, file.private), []byte(private), 0o600),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

// writeDiscovery pins the whole trust bundle, which discovery by token cannot.
func (n *nodeup) writeDiscovery(token string) error {
	config, err := clientcmd.Write(clientapi.Config{
		Clusters: map[string]*clientapi.Cluster{"cluster": {
			Server:                   "https://" + n.config.APIServers[0],
			CertificateAuthorityData: []byte(n.config.Trust[pki.ClusterCA]),
		}},
		AuthInfos:      map[string]*clientapi.AuthInfo{"bootstrap": {Token: token}},
		Contexts:       map[string]*clientapi.Context{"bootstrap": {Cluster: "cluster", AuthInfo: "bootstrap"}},
		CurrentContext: "bootstrap",
	})
	if err != nil {
		return err
	}
	return files.Write(n.FS, discoveryPath, config, 0o600)
}
