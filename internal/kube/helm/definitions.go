package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/state/files"
)

// A definitionRecord is an object of a chart's crds/ folders, which a revision does not store for subcharts. It is a stored format.
type definitionRecord struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Digest is the live object's digest when it last matched the chart. While that is unchanged, a plan need not fetch the chart.
	Digest string `json:"digest,omitempty"`
}

func (d definitionRecord) object() *objects.Object {
	return objects.Named(schema.FromAPIVersionAndKind(d.APIVersion, d.Kind), d.Namespace, d.Name)
}

func digestOf(live *objects.Object) string {
	fields := mapping{"labels": live.GetLabels(), "annotations": live.GetAnnotations()}
	for name, value := range live.Object {
		if name != "metadata" && name != "status" {
			fields[name] = value
		}
	}
	data, _ := json.Marshal(fields) // It was decoded from JSON.
	return files.Hash(data)
}

// shippedBy returns the objects in a chart's crds/ folders. Of two with one key, the last counts, as with Helm.
func (r Release) shippedBy(loaded *chart.Chart) (Manifest, error) {
	crds := loaded.CRDObjects()
	slices.SortStableFunc(crds, func(a, b chart.CRD) int { return strings.Compare(a.Filename, b.Filename) })
	parsed := make([]Manifest, len(crds))
	err := inParallel(crds, func(i int, file chart.CRD) (err error) {
		if parsed[i], err = parse(string(file.File.Data)); err != nil {
			return fmt.Errorf("%s: %w", filepath.ToSlash(file.Filename), err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	all := slices.Concat(parsed...)
	if err := r.place(all, objects.NewSet(all)); err != nil {
		return nil, err
	}
	last := all.byKey()
	distinct := slices.DeleteFunc(all, func(o *objects.Object) bool { return last[objects.KeyOf(o)] != o })
	return append(Manifest{}, distinct...), nil
}

// reloadDefinitions reads the crds/ folders of a deployed release's chart, unless its definitions are known to be as they were.
func (p *planner) reloadDefinitions(ctx context.Context) error {
	records := p.installed.Definitions
	if records != nil {
		changed := make([]bool, len(records))
		err := inParallel(records, func(i int, record definitionRecord) error {
			if !p.manages(objects.KeyOf(record.object())) {
				return nil
			}
			live, err := p.Client.Get(ctx, record.object())
			changed[i] = live == nil || (digestOf(live) != record.Digest && (record.Digest != "" || p.isMarkedOurs(live)))
			return err
		})
		if err != nil || !slices.Contains(changed, true) {
			return err
		}
	}
	var err error
	stored := p.installed.revisions[0].Chart
	if p.shipped, err = p.shippedBy(stored); err != nil {
		return err
	}
	// A revision stores no subchart.
	lacksSome := len(p.shipped) != len(records)
	if records == nil {
		lacksSome = len(stored.Metadata.Dependencies) > 0 || p.settings.Source.Digest != ""
	}
	if lacksSome {
		_, err = p.loadChart()
	}
	return err
}

// manages is false for an object of crds/ that the spec skips, or that the input declares itself.
func (p *Plan) manages(key objects.Key) bool {
	return !p.settings.skips(key) && !p.settings.Input.Has(key)
}

// planDefinitions compares the objects of crds/ with the cluster's. members are the release's other objects.
func (p *planner) planDefinitions(ctx context.Context, members Manifest) error {
	managed := slices.DeleteFunc(p.shipped.Without(members), func(o *objects.Object) bool { return !p.manages(objects.KeyOf(o)) })
	var err error
	p.definitions, err = planEach(managed, func(o *objects.Object) (*Step, error) {
		step, err := p.planDefinition(ctx, o)
		return step, withSource(rendered{Object: o, template: "crds/"}, err)
	})
	for _, step := range p.definitions {
		p.changingDefinitions = append(p.changingDefinitions, step.Wanted)
	}
	for _, o := range members { // A template may have a definition too.
		if key := objects.KeyOf(o); key.GroupKind == objects.Definition && !reflect.DeepEqual(o, p.previous[key]) {
			p.changingDefinitions = append(p.changingDefinitions, o)
		}
	}
	return err
}

func (p *planner) planDefinition(ctx context.Context, o *objects.Object) (*Step, error) {
	step := newStep(rendered{Object: o}, o.DeepCopy())
	if p.Client == nil {
		return step, nil
	}
	objects.SetMark(step.Wanted, "annotations", objects.DefinitionOwner, p.mark())
	var err error
	if step.Live, err = p.Client.Get(ctx, o); err != nil {
		return nil, err
	}
	if step.Live == nil {
		return p.compare(ctx, step)
	}
	isOurs, err := p.ownsDefinition(ctx, step.Live)
	if err != nil {
		return nil, err
	}
	if isOurs {
		return p.compare(ctx, step)
	}
	if p.keepsItsChart() { // Its owner may have moved it on since the release began to use it.
		return nil, nil
	}
	if same, err := p.isIdentical(ctx, o, step.Live); same || err != nil {
		return nil, err
	}
	step.Action = engine.Update
	step.Wanted = o
	const differs = "it belongs to %s, and the chart's differs; to use it as it is, list its name in the add-on's skipCRDNames. " +
		"To give it to this add-on, annotate it with %s=%s"
	step.Refusal = fmt.Sprintf(differs, p.ownerOf(step.Live), objects.DefinitionOwner, p.mark())
	return step, nil
}

func (p *planner) keepsItsChart() bool {
	if !p.isUpgrade() || p.installed.Owner != p.Client.Owner {
		return false
	}
	was := p.installed.Origin
	return p.revision == nil || (was.Chart == p.settings.Chart && was.Version == p.settings.Version && was.Digest == p.settings.Digest)
}

// recordDefinitions notes how each object of crds/ stands, once the plan's have been written.
func (p *Plan) recordDefinitions(ctx context.Context) error {
	if p.shipped == nil {
		return nil
	}
	records := make([]definitionRecord, len(p.shipped))
	p.origin.Definitions = records
	return inParallel(p.shipped, func(i int, o *objects.Object) error {
		records[i] = definitionRecord{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
		if !p.manages(objects.KeyOf(o)) {
			return nil
		}
		live, err := p.release.Client.Get(ctx, o)
		if live != nil && p.release.isMarkedOurs(live) {
			records[i].Digest = digestOf(live)
		}
		return err
	})
}
