package helm

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	templates "helm.sh/helm/v4/pkg/engine"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planner/planner/internal/kube/objects"
)

// A rendered object is one of a chart's.
type rendered struct {
	*objects.Object
	// template is the file that it came from.
	template string
	// reroll, if set, is the object from a second rendering. The chart generates whatever differs between the two.
	reroll *objects.Object
	// hook is nil for an object of the release itself.
	hook *release.Hook
}

// A rendering is what a chart's templates give.
type rendering struct {
	// objects are in the order of installation, and the hooks come last.
	objects []rendered
	// manifest, hooks and notes are as a revision stores them.
	manifest, notes string
	hooks           []*release.Hook

	generators generators
	// usesGenerated says that it looked up something that an earlier release is about to generate.
	usesGenerated bool
	// lookedUp are the values of the Secrets that it looked up.
	lookedUp []string
}

// A renderer renders one chart, with its dependencies processed, for one revision.
type renderer struct {
	Release
	chart    *chart.Chart
	settings Settings
	options  common.ReleaseOptions
	world    *world
	// definitions say which kinds have a namespace.
	definitions Manifest
}

// A variation is how one rendering differs from the true one.
type variation struct {
	// unlike is the rendering whose generated values this one must not repeat.
	unlike *rendering
	// scrambled changes every secret that goes in.
	scrambled bool
	// everyKind has the cluster serve whatever the chart asks about.
	everyKind bool
}

func (r *renderer) render(ctx context.Context, vary variation) (*rendering, error) {
	scope, err := r.scope(vary)
	if err != nil {
		return nil, err
	}
	result := &rendering{}
	if vary.unlike != nil {
		result.generators.unlike = &vary.unlike.generators
	}
	functions := result.generators.functions()
	// An error must keep its class, which the template engine would drop.
	var lookupErr error
	functions["lookup"] = func(apiVersion, kind, namespace, name string) (mapping, error) {
		asked := objects.Named(schema.FromAPIVersionAndKind(apiVersion, kind), namespace, name)
		found, err := r.lookup(ctx, result, vary, asked)
		lookupErr = err
		return found, err
	}
	files, err := templates.Engine{CustomTemplateFuncs: functions}.RenderWithContext(ctx, r.chart, scope)
	if lookupErr != nil {
		return result, fmt.Errorf("a lookup in the chart: %w", lookupErr)
	}
	if err != nil {
		return result, err
	}
	return result, r.collect(result, files)
}

// scope returns what the templates see as the dot.
func (r *renderer) scope(vary variation) (common.Values, error) {
	given := r.settings.Values
	if vary.scrambled {
		given.Secret = scrambleAll(given.Secret)
	}
	values, err := given.merged()
	if err != nil {
		return nil, err
	}
	// A schema judges the true values once. It may set rules that a stand-in for a secret breaks.
	skipSchema := vary != variation{} || r.settings.StandIns
	scope, err := valuesutil.ToRenderValuesWithSchemaValidation(r.chart, values, r.options, r.world.capabilities, skipSchema)
	if err == nil && vary.everyKind {
		scope["Capabilities"] = &allCapabilities{Capabilities: r.world.capabilities}
	}
	return scope, err
}

// allCapabilities are those of a cluster that has every kind.
type allCapabilities struct {
	*common.Capabilities
	APIVersions allVersions
}

type allVersions []string

// Has is called by templates.
func (allVersions) Has(string) bool { return true }

func (r *renderer) lookup(ctx context.Context, result *rendering, vary variation, asked *objects.Object) (mapping, error) {
	found, err := r.world.lookup(ctx, asked.GroupVersionKind(), asked.GetNamespace(), asked.GetName(), vary.unlike != nil)
	if err != nil {
		return nil, err
	}
	if r.world.coming[objects.KeyOf(asked)].reroll != nil {
		result.usesGenerated = true
	}
	if objects.KeyOf(asked).GroupKind != objects.Secret {
		return found, nil
	}
	secrets, isList := found["items"].(list)
	if !isList {
		secrets = list{found}
	}
	for _, secret := range secrets {
		fields, _ := secret.(mapping)
		result.lookedUp = append(result.lookedUp, objects.SecretTexts(&objects.Object{Object: fields})...)
		if data, _ := fields["data"].(mapping); vary.scrambled {
			scrambleData(data)
		}
	}
	return found, nil
}

// collect sorts the rendered files into notes, objects and hooks, as Helm does.
func (r *renderer) collect(result *rendering, files map[string]string) error {
	const notesFile = "NOTES.txt"
	result.notes = files[path.Join(r.chart.Name(), "templates", notesFile)]
	for name := range files {
		if strings.HasSuffix(name, notesFile) {
			delete(files, name)
		}
	}
	hooks, documents, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return err
	}
	var manifest strings.Builder
	for _, document := range documents {
		content, err := r.settings.Patches.apply(document.Content)
		if err != nil {
			return fmt.Errorf("%s: %w", document.Name, err)
		}
		fmt.Fprintf(&manifest, "---\n# Source: %s\n%s\n", document.Name, content)
		if err := result.add(document.Name, content, nil); err != nil {
			return err
		}
	}
	for _, hook := range hooks {
		if err := result.add(hook.Path, hook.Manifest, hook); err != nil {
			return err
		}
	}
	result.manifest = manifest.String()
	result.hooks = hooks
	all := manifestOf(result.objects)
	return r.place(all, objects.NewSet(slices.Concat(r.definitions, all)))
}

func (result *rendering) add(template, text string, hook *release.Hook) error {
	parsed, err := parse(text)
	if err != nil {
		return fmt.Errorf("%s: %w", template, err)
	}
	for _, o := range parsed {
		result.objects = append(result.objects, rendered{Object: o, template: template, hook: hook})
	}
	return nil
}

func manifestOf(all []rendered) Manifest {
	manifest := make(Manifest, len(all))
	for i, o := range all {
		manifest[i] = o.Object
	}
	return manifest
}

// isLike reports whether two renderings have the same kinds of object from the same files, so that they can be paired by position.
func (result *rendering) isLike(other *rendering) bool {
	return slices.EqualFunc(result.objects, other.objects, func(a, b rendered) bool {
		return a.template == b.template && a.GetKind() == b.GetKind()
	})
}

// checkVersion refuses a chart that is not for the cluster's version, if that is known.
func (r *renderer) checkVersion() error {
	wanted, version := cmp.Or(r.settings.KubeVersion, r.chart.Metadata.KubeVersion), r.world.capabilities.KubeVersion
	isKnown := r.Client != nil || r.settings.Kubernetes != ""
	if wanted == "" || !isKnown || chartutil.IsCompatibleRange(wanted, version.String()) {
		return nil
	}
	err := fmt.Errorf("the chart needs Kubernetes %s, and the cluster has %s", wanted, version.Version)
	if r.settings.KubeVersion != "" {
		return fmt.Errorf("%w; set spec.kubernetes.version, so that planner can choose a chart for it", err)
	}
	return err
}
