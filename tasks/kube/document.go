package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/kube/objects"
)

// A Document is an object of the input, applied server-side. Make one with NewDocument.
type Document struct {
	// Manifest, Schema and Data are the object's fields, split by how a plan shows them. Data has nearly all of a Secret.
	Manifest json.RawMessage `plan:"manifest,update,exact,inline,keys=name|mountPath|containerPort|port|ip|type|topologyKey"`
	Schema   json.RawMessage `plan:"schema,update,exact,inline,detail,keys=name"`
	Data     json.RawMessage `plan:"data,update,inline,secret"`
	// Late are more fields of its spec, by name, which come from other tasks.
	Late         map[string]engine.Value[json.RawMessage] `plan:"spec,update,exact,keys=name|mountPath|containerPort|port|ip|type|topologyKey"`
	LateMetadata LateMetadata                             `plan:"metadata,update"`

	Source Source `plan:"-"`
	// declared is not exported, so that the engine does not search and copy all of it for Values in each run.
	declared *objects.Object
}

// LateMetadata is the part of an object's metadata that comes from other tasks.
type LateMetadata struct {
	Annotations map[string]engine.Value[string] `plan:"annotations"`
}

// A Source is an object's place in the input.
type Source struct {
	// Position is file:line:column.
	Position string
	// Settled is unknown while anything that the object needs has a change pending.
	Settled engine.Value[struct{}]
	// Defined says that the input has the definition of its kind, which takes a moment to be served.
	Defined bool
	// InAddonNamespace says that its namespace is made on demand.
	InAddonNamespace bool
	// BringsNamespace says that no add-on's plan shows the namespace being made, so this object's plan must.
	BringsNamespace bool
}

// These conditions call for an update of an object, although its fields may all match.
const (
	unowned     = "not owned"
	terminating = "being deleted"
)

// inCondition returns the unfinished work of an object or a release that is in a condition.
func inCondition(condition string) []engine.Work {
	return []engine.Work{engine.NeedsUpdate("condition", condition)}
}

// Found is an object as it was read, and what a change to it would mean.
type Found struct {
	live    *objects.Object
	verdict engine.Verdict
	// unfinished is set for a live object that is not owned, or is being deleted.
	unfinished []engine.Work
	// write is the write that was rehearsed, if the object is declared.
	write *objects.Write
}

// NewDocument returns the fields of an object.
func NewDocument(declared *objects.Object, source Source) Document {
	d := split(declared)
	d.declared = declared
	d.Source = source
	return d
}

func split(o *objects.Object) Document {
	// The kind, the name and the namespace are in the address.
	rest := maps.Clone(o.Object)
	delete(rest, "kind")
	metadata := withoutMembers(rest["metadata"], "name", "namespace")
	rest["metadata"] = metadata
	if len(metadata) == 0 {
		delete(rest, "metadata")
	}
	var d Document
	switch objects.KeyOf(o).GroupKind {
	case objects.Secret: // A value may have strayed into any of its fields.
		d.Data = toJSON(withoutMembers(rest, "apiVersion"))
		rest = mapping{"apiVersion": o.GetAPIVersion()}
	case objects.Definition:
		if spec, _ := rest["spec"].(mapping); spec["versions"] != nil {
			d.Schema = toJSON(mapping{"spec": mapping{"versions": spec["versions"]}})
			rest["spec"] = withoutMembers(spec, "versions")
		}
	}
	d.Manifest = toJSON(rest)
	return d
}

// A mapping is a part of an object, whose kind is not known until run time.
type mapping = map[string]any

func withoutMembers(value any, names ...string) mapping {
	members, _ := value.(mapping)
	members = maps.Clone(members)
	for _, name := range names {
		delete(members, name)
	}
	return members
}

func toJSON(fields mapping) json.RawMessage {
	data, _ := json.Marshal(fields) // It was decoded from JSON.
	return data
}

// liveFields returns the fields of the live object that a write changes, in the terms of the wanted object.
func liveFields(write *objects.Write, wanted *objects.Object) Document {
	current := write.Current(wanted)
	current.SetKind(wanted.GetKind())
	return split(current)
}

// object returns the wanted object, with the Late fields that are known.
func (d Document) object() *objects.Object {
	if len(d.Late)+len(d.LateMetadata.Annotations) == 0 {
		return d.declared
	}
	whole := d.declared.DeepCopy()
	for name, late := range d.Late {
		var value any // whatever the field holds
		if late.IsKnown() && utiljson.Unmarshal(late.Get(), &value) == nil {
			_ = unstructured.SetNestedField(whole.Object, value, "spec", name) // a spec is a mapping
		}
	}
	for name, late := range d.LateMetadata.Annotations {
		if late.IsKnown() {
			_ = unstructured.SetNestedField(whole.Object, late.Get(), "metadata", "annotations", name) // so are these
		}
	}
	return whole
}

// observe returns the live object in the wanted one's terms. Found has no live object if there is none.
func (d Document) observe(ctx context.Context, c *Client) (Document, Found, error) {
	wanted := d.object()
	write := &objects.Write{Manager: objects.Planner, Wanted: c.Objects.Labelled(wanted), IsGoing: c.hasLeftTheInput}
	write.Live = c.listed(objects.KeyOf(wanted))
	if c.isInPlace(write) {
		return d.asWanted(wanted), Found{live: write.Live, write: write}, nil
	}
	// A write is never worked out from the listing, which may be older than its dry run.
	var err error
	if write.Live, err = c.Objects.Get(ctx, wanted); err != nil {
		return Document{}, Found{}, d.withPosition(err)
	}
	if c.isInPlace(write) {
		return d.asWanted(wanted), Found{live: write.Live, write: write}, nil
	}
	return d.rehearse(ctx, c, write, wanted)
}

// asWanted returns the fields of a live object that is as wanted.
func (d Document) asWanted(wanted *objects.Object) Document {
	if wanted != d.declared {
		return split(wanted)
	}
	return Document{Manifest: d.Manifest, Schema: d.Schema, Data: d.Data}
}

// rehearse is observe for an object that only a dry run can judge.
func (d Document) rehearse(ctx context.Context, c *Client, write *objects.Write, wanted *objects.Object) (Document, Found, error) {
	live := write.Live
	found := Found{live: live, write: write}
	found.verdict.Refusal = objects.RefuseNarrowing(live, wanted)
	err := c.Objects.Rehearse(ctx, write)
	if err != nil && found.verdict.Refusal == "" && !d.mayPass(c, err) {
		return Document{}, found, d.withPosition(objects.WithRemedy(err, live != nil))
	}
	if live == nil {
		return Document{}, found, nil
	}
	current := liveFields(write, wanted)
	isOwned := c.Objects.Owns(live)
	isTerminating := live.GetDeletionTimestamp() != nil
	switch {
	case isTerminating:
		found.unfinished = inCondition(terminating)
	case !c.isOwned(live):
		found.unfinished = inCondition(unowned)
	}
	rival := c.Objects.Rival(live)
	switch {
	case rival != "":
		found.verdict.Refusal = "it is managed by " + rival + "; drop it from the input, or take it from that owner and remove the mark"
	case !isTerminating && !isOwned && !c.Objects.OnceOwned(live):
		found.verdict = c.adoption()
	}
	next := write.Next()
	found.verdict.Losses = slices.Concat(loss.OfUpdate(live, next), c.machineLosses(ctx, live, next))
	return current, found, nil
}

func (c *Client) adoption() engine.Verdict {
	if c.Policy.Adopt {
		return engine.Verdict{Notes: []string{"it exists already, and planner takes it over"}}
	}
	return engine.Verdict{Refusal: "it exists already, and planner did not make it; set spec.objects.adopt to take it over"}
}

// mayPass reports whether an apply could succeed although its dry run failed.
func (d Document) mayPass(c *Client, err error) bool {
	switch {
	case objects.IsMalformed(err) && objects.IsBuiltIn(d.declared.GroupVersionKind().Group):
		return false // no other change can alter those rules
	case !d.Source.Settled.IsKnown():
		return true
	case errors.Is(err, objects.ErrNoKind):
		return d.Source.Defined || c.mayGainKinds.Load()
	case objects.IsMissingNamespace(err):
		return d.Source.InAddonNamespace
	}
	return objects.PassesByItself(err)
}

func (d Document) withPosition(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", d.Source.Position, err)
}

func (d Document) apply(ctx context.Context, c *Client, current Found) (Found, error) {
	c.hasWritten.Store(true)
	wanted := c.Objects.Labelled(d.object())
	write := current.write
	isGoing := current.live != nil && current.live.GetDeletionTimestamp() != nil
	if isGoing {
		if err := c.Objects.AwaitGone(ctx, current.live, c.Policy.Timeout); err != nil {
			return Found{}, err
		}
	}
	if write == nil || isGoing {
		write = &objects.Write{Manager: objects.Planner, Wanted: wanted}
	}
	if err := c.Objects.Track(ctx, objects.KeyOf(wanted)); err != nil {
		return Found{}, err
	}
	if d.Source.InAddonNamespace {
		if err := c.Objects.EnsureNamespace(ctx, wanted.GetNamespace()); err != nil {
			return Found{}, err
		}
	}
	live, err := c.Objects.Perform(ctx, write)
	if errors.Is(err, objects.ErrNoKind) || objects.PassesByItself(err) {
		err = engine.Transient(err) // observe has refused a kind that cannot follow.
	}
	return Found{live: live}, d.withPosition(err)
}

// reread returns the live form of an object that is to be removed, or nil if it has gone.
func (c *Client) reread(ctx context.Context, listed *objects.Object) (*objects.Object, error) {
	live, err := c.Objects.Get(ctx, listed)
	if err != nil || live == nil {
		return nil, err
	}
	if live.GetUID() != listed.GetUID() || !c.mayRemove(live) {
		return nil, errors.New("it has been replaced or has changed hands since it was listed, and was left alone; plan again")
	}
	return live, nil
}
