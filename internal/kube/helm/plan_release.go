package helm

import (
	"context"
	"maps"
	"slices"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/kube/redact"
)

// A planner works out one release's Plan.
type planner struct {
	Release
	*Plan
	world *world
	// previous are the objects that the release has had, by key.
	previous map[objects.Key]*objects.Object
	// own are all the objects that it is to have, with its hooks and what is in its crds/.
	own map[objects.Key]*objects.Object
	// changingDefinitions are the release's definitions that the server does not have in this form yet.
	changingDefinitions Manifest
	// firstShipped reads the first revision at most once.
	firstShipped func() (map[objects.Key]*objects.Object, error)
}

func (r Release) newPlanner(ctx context.Context, settings Settings, installed *Installed) (*planner, error) {
	p := &planner{Release: r, Plan: &Plan{release: r, settings: settings, installed: installed}, world: r.newWorld(settings.Surroundings)}
	p.Secrets = redact.Containing(slices.Collect(maps.Values(settings.Secret))...)
	p.own = map[objects.Key]*objects.Object{}
	if installed == nil {
		return p, nil
	}
	p.firstShipped = sync.OnceValues(func() (map[objects.Key]*objects.Object, error) { return p.readFirstShipped(ctx) })
	p.previous = map[objects.Key]*objects.Object{}
	for _, revision := range installed.revisions.current() { // The one that was deployed comes last, and so counts.
		maps.Copy(p.previous, installed.manifests[revision.Version].byKey())
	}
	public := slices.Concat(redact.TextsInJSON(settings.Plain), redact.TextsInJSON(installed.Plain), []string{r.Namespace, r.Name})
	var err error
	p.Earlier, err = installed.secrets(public)
	return p, err
}

// finish keeps secrets out of an error, which may quote a template's output or an object.
func (p *planner) finish(err error) (*Plan, error) {
	if err == nil {
		err = p.Run.add(p.Plan)
	}
	if err != nil {
		return nil, p.Secrets.With(p.Earlier).Error(err)
	}
	return p.Plan, nil
}

// PlanRevision returns the plan that installs or upgrades the release, whatever state an earlier run left it in.
// installed is nil if it has no revision.
func (r Release) PlanRevision(ctx context.Context, settings Settings, installed *Installed) (*Plan, error) {
	p, err := r.newPlanner(ctx, settings, installed)
	if err != nil {
		return nil, err
	}
	return p.finish(p.planRevision(ctx))
}

func (p *planner) planRevision(ctx context.Context) error {
	loaded, err := p.loadChart()
	if err != nil {
		return err
	}
	result, err := p.renderChart(ctx, loaded)
	if err != nil {
		return err
	}
	if result == nil {
		p.Notes = []string{"its chart cannot be rendered without the cluster or its secret values"}
		return nil
	}
	if p.Provisional {
		p.Notes = []string{"rendered without the cluster, so what the chart looks up there may change its objects"}
	}
	var members, hooks []rendered
	pre, post := release.HookPreInstall, release.HookPostInstall
	if p.isUpgrade() {
		pre, post = release.HookPreUpgrade, release.HookPostUpgrade
	}
	for _, o := range result.objects {
		switch {
		case o.hook == nil:
			members = append(members, o)
		case slices.Contains(o.hook.Events, pre) || slices.Contains(o.hook.Events, post):
			hooks = append(hooks, o)
		}
	}
	p.own = slices.Concat(p.shipped, manifestOf(hooks), manifestOf(members)).byKey()
	if p.revision, err = p.newRevision(loaded, result); err != nil {
		return err
	}
	if err := p.planDefinitions(ctx, manifestOf(members)); err != nil {
		return err
	}
	if err := p.planNamespace(ctx); err != nil {
		return err
	}
	if err := p.planObjects(ctx, members); err != nil {
		return err
	}
	if err := p.planHooks(ctx, hooks, pre, post); err != nil {
		return err
	}
	return p.planRemovals(ctx)
}

func (p *planner) isUpgrade() bool { return p.installed != nil && p.installed.EverDeployed }

func (p *planner) nextRevision() int {
	if p.installed == nil {
		return 1
	}
	return p.installed.revisions[0].Version + 1
}

// loadChart returns the chart without the subcharts that the values turn off, and reads its crds/ folders.
func (p *planner) loadChart() (*chart.Chart, error) {
	loaded, err := p.settings.Source.load(p.settings.Version)
	if err != nil {
		return nil, err
	}
	values, err := p.settings.merged()
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(loaded, values); err != nil {
		return nil, err
	}
	p.shipped, err = p.shippedBy(loaded)
	return loaded, err
}

// renderChart returns nil for a chart that cannot be rendered without its cluster.
func (p *planner) renderChart(ctx context.Context, loaded *chart.Chart) (*rendering, error) {
	installs := slices.DeleteFunc(slices.Clone(p.shipped), func(o *objects.Object) bool { return p.settings.skips(objects.KeyOf(o)) })
	if err := p.world.discover(p.Release, p.settings.Surroundings, installs); err != nil {
		return nil, err
	}
	r := &renderer{
		Release:     p.Release,
		chart:       loaded,
		settings:    p.settings,
		world:       p.world,
		definitions: slices.Concat(p.world.definitions(), p.shipped),
		options: common.ReleaseOptions{
			Name:      p.Name,
			Namespace: p.Namespace,
			Revision:  p.nextRevision(),
			IsUpgrade: p.isUpgrade(),
			IsInstall: !p.isUpgrade(),
		},
	}
	if err := r.checkVersion(); err != nil {
		return nil, err
	}
	var result *rendering
	var vary variation
	var err error
	p.Provisional = p.Client == nil
	if p.Provisional {
		result, vary, err = r.renderAhead(ctx)
	} else {
		result, err = r.render(ctx, vary)
	}
	if err != nil && result != nil {
		return nil, redact.Containing(result.lookedUp...).Error(err)
	}
	if err != nil || result == nil {
		return nil, err
	}
	p.origin = p.settings.Origin
	p.origin.SecretPaths = slices.Sorted(maps.Keys(p.settings.Secret))
	p.Secrets = r.trace(ctx, result, vary, &p.origin)
	return result, nil
}

// PlanRepair returns the plan that brings the objects of a deployed release back to what its revision has.
// Nothing is rendered, so whatever the chart generated stays as it is, and no hook runs.
func (r Release) PlanRepair(ctx context.Context, settings Settings, installed *Installed) (*Plan, error) {
	p, err := r.newPlanner(ctx, settings, installed)
	if err != nil {
		return nil, err
	}
	return p.finish(p.planRepair(ctx))
}

func (p *planner) planRepair(ctx context.Context) error {
	p.Secrets = p.Secrets.With(p.Earlier)
	p.origin = p.installed.Origin
	p.origin.Needs = p.settings.Needs
	if err := p.reloadDefinitions(ctx); err != nil {
		return err
	}
	p.own = slices.Concat(p.shipped, p.installed.Objects).byKey()
	if err := p.planDefinitions(ctx, p.installed.Objects); err != nil {
		return err
	}
	members := make([]rendered, len(p.installed.Objects))
	for i, o := range p.installed.Objects {
		members[i] = rendered{Object: o}
	}
	return p.planObjects(ctx, members)
}

// PlanRemoval returns the plan that uninstalls the release.
func (r Release) PlanRemoval(ctx context.Context, installed *Installed) (*Plan, error) {
	p, err := r.newPlanner(ctx, Settings{}, installed)
	if err != nil {
		return nil, err
	}
	p.Secrets = p.Earlier
	if err := p.planDeleteHooks(ctx); err != nil {
		return nil, err
	}
	return p.Plan, p.planRemovals(ctx)
}
