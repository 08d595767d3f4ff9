package helm

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/objects"
)

// assumedKubernetes is what a chart is rendered for when neither a cluster nor the spec gives a version.
const assumedKubernetes = "1.34.0"

// A world is the cluster as a chart will find it, once all that comes before its release has been applied.
// A plan's rendering and an apply's therefore agree.
type world struct {
	// client is nil while there is no cluster.
	client *objects.Client
	// coming are the objects that are applied first, and may not have been yet.
	coming map[objects.Key]rendered
	// afterChanges says that a release before this one changes in this run. Its operator may define kinds as it starts.
	afterChanges bool

	capabilities *common.Capabilities
	// found has the answer to each lookup, so that every rendering gets the same.
	found map[objects.Key]mapping
}

func (r Release) newWorld(around Surroundings) *world {
	w := &world{client: r.Client, coming: map[objects.Key]rendered{}, found: map[objects.Key]mapping{}}
	for _, o := range around.Ahead {
		w.coming[objects.KeyOf(o)] = rendered{Object: o}
	}
	for name, plan := range r.Run.snapshot() {
		if !slices.Contains(around.After, name) {
			continue
		}
		for _, step := range plan.writes() {
			w.afterChanges = true
			if !step.done {
				w.coming[objects.KeyOf(step.Wanted)] = rendered{Object: step.Wanted, reroll: step.Reroll}
			}
		}
	}
	return w
}

// definitions returns the definitions that are coming.
func (w *world) definitions() Manifest {
	var definitions Manifest
	for key, o := range w.coming {
		if key.GroupKind == objects.Definition {
			definitions = append(definitions, o.Object)
		}
	}
	return definitions
}

// discover finds the cluster's version and kinds. own are the definitions in the chart's crds/, which come before its templates.
func (w *world) discover(r Release, around Surroundings, own Manifest) error {
	w.capabilities = common.DefaultCapabilities.Copy()
	version := cmp.Or(around.Kubernetes, assumedKubernetes)
	served := slices.Clone(w.capabilities.APIVersions) // Helm's Copy shares this list with every other cluster.
	if w.client != nil {
		var err error
		if version, served, err = ask(w.client); err != nil {
			return kubeapi.Classify(err)
		}
	}
	// A release that is applied beside this one may or may not have made its definitions yet, so they never count.
	var racing Manifest
	for name, plan := range r.Run.snapshot() {
		if name != r.Path() && !slices.Contains(around.After, name) {
			racing = append(racing, plan.newDefinitions()...)
		}
	}
	served = append(without(served, apiVersionsOf(racing)), apiVersionsOf(slices.Concat(w.definitions(), own))...)
	slices.Sort(served)
	w.capabilities.APIVersions = slices.Compact(served)
	parsed, err := common.ParseKubeVersion(version)
	if err != nil {
		return err
	}
	w.capabilities.KubeVersion = *parsed
	return nil
}

// without returns the API versions that are left when some definitions go. A group's version stays while it has another kind.
func without(served, going []string) []string {
	isKind := func(apiVersion string) bool { return strings.Count(apiVersion, "/") == 2 }
	left := slices.DeleteFunc(slices.Clone(served), func(apiVersion string) bool { return slices.Contains(going, apiVersion) })
	for _, apiVersion := range left {
		if isKind(apiVersion) && slices.Contains(going, path.Dir(apiVersion)) {
			left = append(left, path.Dir(apiVersion))
		}
	}
	return left
}

func ask(client *objects.Client) (version string, served common.VersionSet, err error) {
	server, err := discovery.NewDiscoveryClientForConfig(client.Config)
	if err != nil {
		return "", nil, err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return "", nil, err
	}
	served, err = action.GetVersionSet(server)
	return info.GitVersion, served, err
}

// apiVersionsOf returns what some definitions add to .Capabilities.APIVersions.
func apiVersionsOf(definitions Manifest) []string {
	set := objects.NewSet(definitions)
	var apiVersions []string
	for _, definition := range definitions {
		kind := objects.Defines(definition)
		for _, version := range set.Versions(kind) {
			apiVersions = append(apiVersions, kind.Group+"/"+version, kind.Group+"/"+version+"/"+kind.Kind)
		}
	}
	return apiVersions
}

// lookup answers a template's function of that name, with a copy that the template may edit.
// With rerolled, it gives the other rendering of what an earlier release is about to generate.
func (w *world) lookup(ctx context.Context, kind schema.GroupVersionKind, namespace, name string, rerolled bool) (mapping, error) {
	namespaced, _ := objects.Set{}.IsNamespaced(kind.GroupKind())
	if w.client != nil {
		if answer, err := w.client.IsNamespaced(kind); err == nil {
			namespaced = answer
		}
	}
	if !namespaced {
		namespace = ""
	}
	key := objects.Key{GroupKind: kind.GroupKind(), Namespace: namespace, Name: name}
	if _, asked := w.found[key]; !asked {
		live, err := w.read(ctx, kind, key)
		if err != nil {
			return nil, err
		}
		w.found[key] = live
	}
	answer := w.found[key]
	if coming, isComing := w.coming[key]; isComing {
		if rerolled && coming.reroll != nil {
			coming.Object = coming.reroll
		}
		answer = loader.MergeMaps(answer, coming.Object.Object)
	}
	return cloneValues(answer), nil
}

func (w *world) read(ctx context.Context, kind schema.GroupVersionKind, key objects.Key) (mapping, error) {
	if w.client == nil || (key.Name != "" && key.Namespace == "" && w.isNamespaced(kind)) {
		return nil, nil
	}
	if key.Name != "" {
		live, err := w.client.Get(ctx, objects.Named(kind, key.Namespace, key.Name))
		if live == nil {
			return nil, err
		}
		return live.Object, nil
	}
	if _, err := w.client.IsNamespaced(kind); errors.Is(err, objects.ErrNoKind) {
		return nil, nil
	}
	all, err := w.client.ListIn(ctx, kind, key.Namespace, "")
	items := list{}
	for _, o := range all {
		items = append(items, o.Object)
	}
	return mapping{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind + "List", "items": items}, err
}

func (w *world) isNamespaced(kind schema.GroupVersionKind) bool {
	namespaced, _ := w.client.IsNamespaced(kind)
	return namespaced
}
