package existing

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/state/environment"
)

// namesItsCluster reports whether the spec says which cluster it is for, and does not leave that to the current context.
func (b *backend) namesItsCluster() bool {
	settings := b.request.Spec.Spec.Provider.Existing
	return settings.Kubeconfig != "" || settings.Context != ""
}

// ownConfig returns the way to the cluster that the spec names, and the context that leads there.
func (b *backend) ownConfig() (config *rest.Config, chosen string, _ error) {
	settings := b.request.Spec.Spec.Provider.Existing
	if b.request.Environment.IsConfined() {
		return b.confinedConfig()
	}
	if settings.Kubeconfig != "" {
		return kubeapi.FromKubeconfig(b.request.Spec.Path(settings.Kubeconfig), settings.Context)
	}
	if b.request.Environment.IsProcess() {
		return kubeapi.FromKubeconfig("", settings.Context)
	}
	// kubectl's own rules would find the process's kubeconfig, which is not this cluster's to use.
	file := b.request.Environment.Get("KUBECONFIG")
	if file == "" {
		return nil, "", errors.New("neither the spec nor this cluster's KUBECONFIG names a kubeconfig")
	}
	return kubeapi.FromKubeconfig(file, settings.Context)
}

// confinedConfig ignores the spec's own kubeconfig, which is a path on the hosts of those who run the command line.
func (b *backend) confinedConfig() (*rest.Config, string, error) {
	content := b.request.Environment.Get(environment.Kubeconfig)
	if content == "" {
		const missing = "no Secret of the resource has the key %s, and the controller logs in with nothing else"
		return nil, "", fmt.Errorf(missing, environment.Kubeconfig)
	}
	config, chosen, err := kubeapi.FromUntrustedKubeconfig([]byte(content), b.request.Spec.Spec.Provider.Existing.Context)
	if err != nil {
		return nil, "", err
	}
	return config, chosen, b.request.Environment.Confine(config)
}

// CheckLogin compares the cluster that the login leads to with that of the spec's own context, where this host has that.
func (b *backend) CheckLogin(ctx context.Context) error {
	if !b.namesItsCluster() {
		return b.warnIfNeverApplied(ctx)
	}
	own, _, err := b.ownConfig()
	if err != nil {
		return b.warnIfNeverApplied(ctx)
	}
	if own.Host == b.config.Host {
		return nil
	}
	// The CA that a file names may be a proxy's, which many clusters share. So the server is asked for its own.
	authorities, err := kubeapi.TrustedCAs(own)
	if err == nil {
		err = kubeapi.CheckPublishedCA(ctx, b.config, authorities)
	}
	if err != nil {
		return fmt.Errorf("the spec's own context leads to %s, and %w", own.Host, err)
	}
	return nil
}

// warnIfNeverApplied goes by the inventory, since nothing else says which cluster is the spec's.
func (b *backend) warnIfNeverApplied(ctx context.Context) error {
	client, err := objects.Connect(ctx, b.config, b.home())
	// A server that does not answer is left for the plan to report.
	if err == nil && len(client.Tracked()) == 0 {
		const warning = "%s has never been applied to the cluster at %s, and nothing on this host says which cluster is the spec's; " +
			"check that --kubeconfig is the right file"
		b.request.Warn(fmt.Sprintf(warning, b.request.Spec.Metadata.Name, b.config.Host))
	}
	return ctx.Err()
}
