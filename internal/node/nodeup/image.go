package nodeup

import (
	"context"
	"path"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletv1 "k8s.io/kubelet/config/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/ec2node"
)

const credentialProviderPath = "/etc/planner/credential-providers.json"

func (n *nodeup) isInCloud() bool { return n.cloud != nil || n.config.OS != "" }

// completeImage prepares a cloud's machine, whose image planner did not build.
func (n *nodeup) completeImage(ctx context.Context) error {
	if err := n.system().provide(ctx, containerd, iptables, conntrackTools); err != nil {
		return err
	} else if !n.config.CloudRegistry {
		return nil
	}
	return writeJSON(n.FS, credentialProviderPath, kubeletv1.CredentialProviderConfig{
		TypeMeta: metav1.TypeMeta{APIVersion: "kubelet.config.k8s.io/v1", Kind: "CredentialProviderConfig"},
		Providers: []kubeletv1.CredentialProvider{{
			Name: path.Base(nodeconfig.ProgramPath), Args: []string{"nodeup", "registry-login"}, MatchImages: ec2node.Registries,
			APIVersion: "credentialprovider.kubelet.k8s.io/v1", DefaultCacheDuration: &metav1.Duration{Duration: 6 * time.Hour},
		}},
	})
}

func (n *nodeup) cloudKubeletFlags() (flags []argument) {
	if n.config.Cloud != "" {
		flags = append(flags, argument{"cloud-provider", "external"})
	}
	if n.cloud != nil {
		flags = append(flags, argument{"provider-id", n.cloud.ProviderID()})
	}
	if n.config.CloudRegistry {
		flags = append(flags, argument{"image-credential-provider-config", credentialProviderPath}, argument{"image-credential-provider-bin-dir", path.Dir(nodeconfig.ProgramPath)})
	}
	return flags
}
