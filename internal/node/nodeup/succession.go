package nodeup

import (
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"time"

	"github.com/spf13/afero"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
)

const (
	// signerPath holds only the cluster CA that signs. It is needed during a rotation, when ca.crt holds two.
	signerPath      = pkiDir + "/ca-signer.crt"
	adminConfigPath = "/etc/kubernetes/admin.conf"
	kubeletKeysDir  = "/var/lib/kubelet/pki"
)

// A Cluster is the API server, as a control plane that is about to join it sees it.
type Cluster interface {
	PublishSettings(ctx context.Context, clusterConfig []byte, server, bundle string) error
	ProxyImage(ctx context.Context) (nodeconfig.Image, error)
}

// keepDNS leaves a snapshot's CoreDNS as it is: kubeadm gives up on a version that it does not know.
const keepDNS = "--skip-phases=addon/coredns"

// restoreSnapshot runs etcd's own tool, from the image that the kubeadm config $1 has for etcd.
// $2 is the member's name, $3 its peer URL and $4 its data folder. The revision leaps ahead, so that no client keeps what it has cached.
const restoreSnapshot = `set -e
image=$(` + kubeadmPath + ` config images list --config "$1" | grep /etcd:)
rm -rf "$4/member" ` + volumeDir + `/restored
bind() { echo "type=bind,src=$1,dst=$1,options=rbind:rw"; }
for tool in etcdutl etcdctl; do
  ctr --namespace k8s.io run --rm --mount "$(bind ` + volumeDir + `)" --mount "$(bind ` + stateDir + `)" \
    "$image" "$tool-$$" "$tool" snapshot restore ` + nodeconfig.SnapshotPath + ` \
    --data-dir ` + volumeDir + `/restored --name "$2" --initial-cluster "$2=$3" --initial-advertise-peer-urls "$3" \
    --bump-revision 1000000000 --mark-compacted && break
done
mkdir -p -m 700 "$4"
mv ` + volumeDir + `/restored/member "$4"`

func (n *nodeup) restore(ctx context.Context, member, peerURL, dataDir string) error {
	if err := n.pullImages(ctx, kubeadmConfigPath); err != nil {
		return err
	}
	if err := n.Exec(ctx, "sh", "-c", restoreSnapshot, "sh", kubeadmConfigPath, member, peerURL, dataDir); err != nil {
		return errors.New("the snapshot could not be restored; the log has the complaint")
	}
	return nil
}

func (n kubeadm) initialise(ctx context.Context, address netip.Addr, credentials nodeconfig.Credentials) error {
	command := []string{kubeadmPath, "init", "--config", kubeadmConfigPath, "--skip-token-print"}
	if credentials.Restore {
		if err := n.restore(ctx, credentials.NodeName, "https://"+address.String()+":2380", volumeDir); err != nil {
			return err
		}
		command = append(command, "--ignore-preflight-errors=DirAvailable--var-lib-etcd", keepDNS)
	}
	if err := n.Exec(ctx, command...); err != nil {
		return err
	}
	return errors.Join(
		writeJSON(n.FS, nodeconfig.ClusterConfigPath, n.clusterConfiguration()),
		files.Remove(n.FS, nodeconfig.SnapshotPath),
	)
}

func (n *nodeup) pullImages(ctx context.Context, config string) error {
	if n.systemImage("pause") != "" {
		return nil
	}
	return n.Exec(ctx, kubeadmPath, "config", "images", "pull", "--config", config)
}

// joinControlPlane first publishes this machine's settings, since kubeadm would give it those of the cluster's first control plane.
func (n kubeadm) joinControlPlane(ctx context.Context, credentials nodeconfig.Credentials) error {
	ca := n.signer(pki.ClusterCA, credentials)
	cluster, err := n.OpenCluster(n.config.APIServers[0], ca)
	if err != nil {
		return err
	}
	err = n.poll(ctx, "the API server", func(ctx context.Context) error { return n.publish(ctx, cluster) })
	if err != nil {
		return err
	}
	if err := n.issueKubeletCertificate(ctx, ca, credentials.NodeName); err != nil {
		return err
	}
	command := []string{kubeadmPath, "join", "--config", kubeadmConfigPath}
	if _, isRotating := pki.First(ca.Bundle); isRotating {
		if err := n.trustBoth(ctx, ca.Bundle); err != nil {
			return err
		}
		command = append(command, "--skip-phases=control-plane-prepare/kubeconfig")
	}
	return n.Exec(ctx, command...)
}

// issueKubeletCertificate spares a control plane's kubelet from asking for its first one. It would ask its own API server,
// which has not started yet, and wait twice as long after each failure. It renews this certificate as it would any other.
func (n kubeadm) issueKubeletCertificate(ctx context.Context, ca pki.Signer, node string) error {
	certificate, key, err := ca.IssueClient("system:node:"+node, []string{"system:nodes"}, time.Now(), rollout.CertificateLife)
	if err != nil {
		return err
	}
	const first = kubeletKeysDir + "/kubelet-client-first.pem"
	if err := files.Write(n.FS, first, []byte(certificate+key), 0o600); err != nil {
		return err
	}
	// The kubelet renews by moving this link, and refuses a plain file in its place.
	return n.Exec(ctx, "ln", "--symbolic", "--force", first, kubeletKeysDir+"/kubelet-client-current.pem")
}

// publish makes this control plane's settings and CAs the cluster's, for the machines that join after it.
func (n *nodeup) publish(ctx context.Context, cluster Cluster) error {
	settings, err := json.Marshal(n.clusterConfiguration())
	if err != nil {
		return err
	}
	if err := files.Write(n.FS, nodeconfig.ClusterConfigPath, settings, 0o644); err != nil {
		return err
	}
	running, err := cluster.ProxyImage(ctx)
	if err != nil {
		return err
	}
	if err := cluster.PublishSettings(ctx, settings, "https://"+n.config.APIServers[0], n.config.Trust[pki.ClusterCA]); err != nil {
		return err
	}
	// In an upgrade kube-proxy moves after the last control plane, and a machine that cannot pull has only the new one.
	if own := n.systemImage("kube-proxy"); own != "" && running != "" && running != own {
		return n.Exec(ctx, "ctr", "--namespace", "k8s.io", "images", "tag", "--force", string(own), string(running))
	}
	return nil
}

// trustBoth puts both CAs of a rotation in kubeadm's own kubeconfig, which would have only the signer.
// The load balancer may lead kubeadm to a server whose certificate is from the other.
func (n kubeadm) trustBoth(ctx context.Context, bundle string) error {
	if err := n.Exec(ctx, kubeadmPath, "join", "phase", "control-plane-prepare", "kubeconfig", "--config", kubeadmConfigPath); err != nil {
		return err
	}
	data, err := afero.ReadFile(n.FS, adminConfigPath)
	if err != nil {
		return err
	}
	config, err := clientcmd.Load(data)
	if err != nil {
		return err
	}
	for _, cluster := range config.Clusters {
		cluster.CertificateAuthorityData = []byte(bundle)
	}
	data, err = clientcmd.Write(*config)
	if err != nil {
		return err
	}
	return files.Write(n.FS, adminConfigPath, data, 0o600)
}
