package contents

import (
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks/kube"
)

// AddManifest adds an object that a provider makes for the setting at a path. It adds it to the cluster, which must be
// the provider's own copy. If the input has that object too, it adds nothing and returns where the input has it.
func (o *Options) AddManifest(cluster *models.Cluster, object *objects.Object, path string) (conflict string) {
	key := objects.KeyOf(object)
	for _, m := range cluster.Manifests {
		if objects.KeyOf(m.Object) == key {
			return m.Position
		}
	}
	// The list is clipped so that the original cluster's stays as it is.
	cluster.Manifests = append(slices.Clip(cluster.Manifests), models.Manifest{Object: object, Position: cluster.Locate(path)})
	if o.Origins == nil {
		o.Origins = map[objects.Key]engine.Origin{}
	}
	o.Origins[key] = engine.At(path)
	return ""
}

// object declares an object once. The result is unknown while the object has a change pending.
func (b *builder) object(key objects.Key) engine.Value[struct{}] {
	if settled, added := b.objects[key]; added {
		return settled
	}
	document := b.document(key)
	origin, isProviders := b.Origins[key]
	if !isProviders {
		origin = engine.Described(b.manifests[key].Position + ": the " + key.Kind + " " + key.Name)
	}
	if key.GroupKind == objects.Kustomization {
		wanted := kube.Kustomization{Document: document, Wait: b.cluster.Spec.Kustomizations.Wait}
		b.objects[key] = Settled(engine.Add(b.scope, key.Path(), wanted).From(origin))
		return b.objects[key]
	}
	task := engine.Add(b.scope, key.String(), kube.Object{Document: document}).From(origin)
	if b.cluster.Spec.Objects.Wait && isWorkload(key.GroupKind) {
		engine.Await(b.scope, task, kube.AwaitObject)
	}
	b.objects[key] = Settled(task)
	return b.objects[key]
}

func (b *builder) document(key objects.Key) kube.Document {
	m := b.manifests[key]
	annotations, isAccount := b.Accounts[key]
	hasAddon := slices.ContainsFunc(b.cluster.Spec.Addons, func(a models.Addon) bool { return a.Namespace == key.Namespace })
	onDemand := (isAccount || hasAddon || m.BringsNamespace) && !b.set.Has(objects.Key{GroupKind: objects.Namespace, Name: key.Namespace})
	document := kube.NewDocument(m.Object, kube.Source{
		Position:         m.Position,
		Settled:          allOf(b.needsOf(key)),
		Defined:          b.set.Defines(key.GroupKind),
		InAddonNamespace: onDemand,
		BringsNamespace:  onDemand && !hasAddon && !objects.IsBuiltInNamespace(key.Namespace),
	})
	document.Late = b.Late[key]
	document.LateMetadata.Annotations = annotations
	return document
}

// needsOf declares whatever must come before an object, and returns it.
func (b *builder) needsOf(key objects.Key) (needs []engine.Value[struct{}]) {
	for _, need := range b.set.Needs(b.manifests[key].Object) {
		needs = append(needs, b.object(need))
	}
	addons := b.cluster.Spec.Addons
	if !b.set.Defines(key.GroupKind) && !objects.IsBuiltIn(key.Group) && len(addons) > 0 {
		// Only installing a chart tells which kinds it brings, and its operator needs somewhere to run.
		needs = append(needs, b.Workers...)
		for _, addon := range addons {
			needs = append(needs, Settled(b.addon(addon).task))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.Late[key])) {
		needs = append(needs, engine.Map(b.Late[key][name], func(json.RawMessage) (struct{}, error) { return struct{}{}, nil }))
	}
	return needs
}

// isWorkload is true of a kind that runs pods, and of a custom one, which may report that it is ready.
func isWorkload(kind schema.GroupKind) bool {
	return !objects.IsBuiltIn(kind.Group) || kind.Group == "apps" || kind.Kind == "Pod" || kind.Kind == "Job"
}
