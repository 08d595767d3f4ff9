package nodeup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletv1 "k8s.io/kubelet/config/v1"
	providerv1 "k8s.io/kubelet/pkg/apis/credentialprovider/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
)

const credentialProviderPath = "/etc/planner/credential-providers.json"

// configureRegistryLogin has the kubelet run LogInToRegistry for the images in the cloud's own registry.
func (n *nodeup) configureRegistryLogin() error {
	if n.instance == nil {
		return errors.New("the node config asks for a login to the cloud's registry, but the boot config names no cloud")
	}
	return writeJSON(n.FS, credentialProviderPath, kubeletv1.CredentialProviderConfig{
		TypeMeta: metav1.TypeMeta{APIVersion: "kubelet.config.k8s.io/v1", Kind: "CredentialProviderConfig"},
		Providers: []kubeletv1.CredentialProvider{{
			Name:                 path.Base(nodeconfig.ProgramPath),
			Args:                 []string{"nodeup", "registry-login"},
			MatchImages:          n.instance.Registries(),
			APIVersion:           "credentialprovider.kubelet.k8s.io/v1",
			DefaultCacheDuration: &metav1.Duration{Duration: 6 * time.Hour},
		}},
	})
}

// LogInToRegistry is the kubelet's credential provider. It answers one request with the first login that a cloud has for the image.
func LogInToRegistry(ctx context.Context, machine Machine, in io.Reader, out io.Writer) error {
	var request providerv1.CredentialProviderRequest
	if err := json.NewDecoder(in).Decode(&request); err != nil {
		return fmt.Errorf("reading the kubelet's request: %w", err)
	}
	host, _, _ := strings.Cut(request.Image, "/")
	var errs []error
	for _, cloud := range machine.Clouds {
		user, password, err := cloud.RegistryLogin(ctx, request.Image)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		return json.NewEncoder(out).Encode(providerv1.CredentialProviderResponse{
			TypeMeta:     metav1.TypeMeta{APIVersion: request.APIVersion, Kind: "CredentialProviderResponse"},
			CacheKeyType: providerv1.RegistryPluginCacheKeyType,
			Auth:         map[string]providerv1.AuthConfig{host: {Username: user, Password: password}},
		})
	}
	return cmp.Or(errors.Join(errs...), fmt.Errorf("no cloud has a login for %s", request.Image))
}
