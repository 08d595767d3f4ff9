package helm

import (
	"context"
	"log/slog"
	"slices"

	"k8s.io/client-go/util/retry"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/internal/objects"
)

// Under the helm command's own name, that command can work on a release without conflicts.
func init() { kube.ManagedFieldsManager = "helm" }

// configure returns what one Helm action needs. Each has its own discovery cache, since the last may have added kinds.
func (r Release) configure() (*action.Configuration, error) {
	config := rest.CopyConfig(r.Client.Config)
	config.Timeout = 0 // it would cut the watch on a hook short
	discoveryClient, err := discovery.NewDiscoveryClientForConfig(r.Client.Config)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(discoveryClient)
	helm := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	if err := helm.Init(access{config, cached, restmapper.NewDeferredDiscoveryRESTMapper(cached), r.Namespace}, r.Namespace, "secret"); err != nil {
		return nil, err
	}
	if !r.DeleteData {
		helm.KubeClient = sparingData{helm.KubeClient.(*kube.Client), r.Client}
	}
	return helm, nil
}

type access struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
	namespace string
}

func (a access) ToRESTConfig() (*rest.Config, error)    { return rest.CopyConfig(a.config), nil }
func (a access) ToRESTMapper() (meta.RESTMapper, error) { return a.mapper, nil }
func (a access) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return a.discovery, nil
}

// ToRawKubeConfigLoader is asked only for the default namespace.
func (a access) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientapi.Config{}, &clientcmd.ConfigOverrides{Context: clientapi.Context{Namespace: a.namespace}})
}

// sparingData keeps Helm from deleting a release's Namespaces, definitions and volume claims, or its Kustomizations' workloads.
type sparingData struct {
	*kube.Client
	objects *objects.Client
}

func (s sparingData) keepWorkloads(leaving kube.ResourceList) error {
	ctx := context.Background() // Helm passes none, and each request has its own limit
	for _, info := range leaving {
		if o, ok := info.Object.(*objects.Object); ok && objects.KeyOf(o).GroupKind == objects.Kustomization {
			err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
				live, err := s.objects.Get(ctx, o)
				if live != nil {
					_, err = s.objects.DecideWorkloads(ctx, live, false)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func holdsData(info *resource.Info) bool {
	annotations, _ := meta.NewAccessor().Annotations(info.Object)
	return objects.HoldsData(info.Mapping.GroupVersionKind.GroupKind()) && annotations[release.HookAnnotation] == ""
}

func (s sparingData) Delete(resources kube.ResourceList, policy metav1.DeletionPropagation) (*kube.Result, []error) {
	if resources = slices.DeleteFunc(slices.Clone(resources), holdsData); len(resources) == 0 {
		return &kube.Result{}, nil
	} else if err := s.keepWorkloads(resources); err != nil {
		return &kube.Result{}, []error{err}
	}
	return s.Client.Delete(resources, policy)
}

func (s sparingData) Update(original, target kube.ResourceList, options ...kube.ClientUpdateOption) (*kube.Result, error) {
	if err := s.keepWorkloads(original.Difference(target)); err != nil {
		return &kube.Result{}, err
	}
	return s.Client.Update(original.Filter(func(info *resource.Info) bool { return !holdsData(info) || target.Contains(info) }), target, options...)
}
