package existing

import (
	"path/filepath"
	"strings"

	"github.com/planner/planner/internal/cluster"
)

var _ cluster.Locator = (*backend)(nil)

// Places go by the spec alone in an offline run, which reads no kubeconfig.
func (b *backend) Places() []string {
	settings := b.request.Spec.Spec.Provider.Existing
	context, file := "the current context", "kubectl's kubeconfig"
	if settings.Context != "" {
		context = "the context " + settings.Context
	}
	if settings.Kubeconfig != "" {
		file, _ = filepath.Abs(b.request.Spec.Path(settings.Kubeconfig)) // It fails only without a working folder.
	}
	places := []string{context + " of " + file}
	if b.request.Offline {
		return places
	}
	config, _, err := b.ownConfig()
	if err != nil {
		return places
	}
	return append(places, cluster.Location{Server: strings.TrimRight(config.Host, "/")}.String())
}
