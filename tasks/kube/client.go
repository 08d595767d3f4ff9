// Package kube holds the kinds that live inside a cluster: objects, Flux Kustomizations and Helm releases.
package kube

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/kube/objects"
)

// listsAtOnce bounds the lists that are in flight.
const listsAtOnce = 16

// A Policy is what the spec says about objects beyond those that it declares.
type Policy struct {
	// Adopt takes over a declared object or release that exists, and that nothing else manages.
	Adopt bool
	// Cascade names what takes its data or workloads with it when it goes.
	Cascade []engine.Address
	// Exclusive also removes the Kustomizations that nothing manages, except for those in Needed.
	Exclusive bool
	// Needed are the declared objects and releases, and the Kustomizations that they depend on.
	Needed map[objects.Key]bool
	// Generated has the names of the input's generated ConfigMaps and Secrets, by their keys without the hash.
	Generated map[objects.Key]string
	// Timeout bounds each wait.
	Timeout time.Duration
}

// A Client is what the kinds act through. It serves one run.
type Client struct {
	Objects *objects.Client
	Policy  Policy

	// mayGainKinds is set once this run has written an add-on, whose operator may define kinds as it starts.
	mayGainKinds atomic.Bool
	// hasWritten is set once this run has written anything, since the listing may then be out of date.
	hasWritten atomic.Bool
	releases   helm.Run

	mutex   sync.Mutex
	listing *listing
}

// Manage has every kind of this package listed, and so pruned.
func Manage(scope *engine.Scope[*Client]) {
	engine.Manage(scope, Object{})
	engine.Manage(scope, Kustomization{})
	engine.Manage(scope, Addon{})
}

// AddressOf returns the address of an object's task.
func AddressOf(key objects.Key) engine.Address {
	if key.GroupKind == objects.Kustomization {
		return engine.Address(Kustomization{}.Kind() + "/" + key.Path())
	}
	return engine.Address(Object{}.Kind() + "/" + key.String())
}

func (c *Client) cascades(address engine.Address) bool {
	return slices.Contains(c.Policy.Cascade, address)
}

// cascadeHint says how to ask for more than the safe removal.
func cascadeHint(what string, address engine.Address) string {
	return "to delete " + what + ", list " + string(address) + " in spec.objects.cascade"
}

// A listing is everything that the cluster may remove. The kinds share it, because the order of each kind's deletes depends on the others.
type listing struct {
	objects  []*objects.Object
	set      objects.Set
	releases []helm.Release
}

func (c *Client) listRemovable(ctx context.Context) (*listing, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.listing != nil {
		return c.listing, nil
	}
	kinds := slices.DeleteFunc(c.Objects.Tracked(), func(kind schema.GroupKind) bool { return kind == helm.Kind })
	if c.Policy.Exclusive && !slices.Contains(kinds, objects.Kustomization) {
		kinds = append(kinds, objects.Kustomization)
	}
	var releases []helm.Release
	byKind := make([][]*objects.Object, len(kinds))
	// The errors are kept by kind, so that each run reports the same one.
	errs := make([]error, len(kinds)+1)
	var lists errgroup.Group
	lists.SetLimit(listsAtOnce)
	lists.Go(func() error {
		releases, errs[len(kinds)] = helm.Owned(ctx, c.Objects)
		return nil
	})
	for i, kind := range kinds {
		lists.Go(func() error {
			byKind[i], errs[i] = c.listKind(ctx, kind)
			return nil
		})
	}
	_ = lists.Wait() // The errors are in errs.
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	all := slices.Concat(byKind...)
	c.listing = &listing{all, objects.NewSet(all), releases}
	return c.listing, nil
}

func (c *Client) listKind(ctx context.Context, kind schema.GroupKind) ([]*objects.Object, error) {
	if c.Policy.Exclusive && kind == objects.Kustomization {
		listed, err := c.Objects.List(ctx, kind, "")
		return c.removable(listed), err
	}
	listed, err := c.Objects.ListLabelled(ctx, kind)
	return c.removable(listed), err
}

// listed returns an object as this run has listed it, or nil. It is also nil once the run has written, since that may have changed it.
func (c *Client) listed(key objects.Key) *objects.Object {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.listing == nil || c.hasWritten.Load() {
		return nil
	}
	return c.listing.set.Get(key)
}

// isInPlace reports whether an object is the cluster's, and is certain to be as it is wanted.
func (c *Client) isInPlace(write *objects.Write) bool {
	live := write.Live
	return live != nil && c.isOwned(live) && c.Objects.Rival(live) == "" && write.ChangesNothing()
}

// isOwned also asks the inventory, since an object that it does not lead to would never be pruned.
func (c *Client) isOwned(live *objects.Object) bool {
	return c.Objects.Owns(live) && c.Objects.Tracks(objects.KeyOf(live))
}

// removable returns the listed objects that may be removed. It spares an unmanaged Kustomization if one that stays depends on it.
func (c *Client) removable(listed []*objects.Object) []*objects.Object {
	unmanaged := map[objects.Key]*objects.Object{}
	for _, live := range listed {
		if key := objects.KeyOf(live); key.GroupKind == objects.Kustomization && !c.Objects.Owns(live) {
			unmanaged[key] = live
		}
	}
	spared := map[objects.Key]bool{}
	var spare func(objects.Key)
	spare = func(key objects.Key) {
		if live := unmanaged[key]; live != nil && !spared[key] {
			spared[key] = true
			dependencies, _ := objects.KustomizationNeeds(live)
			for _, dependency := range dependencies {
				spare(dependency)
			}
		}
	}
	for key, live := range unmanaged {
		if !c.mayRemove(live) {
			spare(key)
		}
	}
	return slices.DeleteFunc(listed, func(live *objects.Object) bool { return spared[objects.KeyOf(live)] || !c.mayRemove(live) })
}

// mayRemove is asked when an object is listed, and again just before it is deleted.
func (c *Client) mayRemove(live *objects.Object) bool {
	key := objects.KeyOf(live)
	switch {
	case c.Objects.Rival(live) != "":
		return false
	case c.Objects.Owns(live):
		return true
	}
	return c.Policy.Exclusive && key.GroupKind == objects.Kustomization && !isFluxsOwn(live) && !c.Policy.Needed[key]
}

// hasLeftTheInput reports whether an object is one that the prune removes.
func (c *Client) hasLeftTheInput(live *objects.Object) bool {
	return c.Objects.Owns(live) && !c.Policy.Needed[objects.KeyOf(live)]
}

// uses returns what must outlive an object.
func (c *listing) uses(live *objects.Object) (uses []engine.Reference) {
	for _, key := range c.set.Needs(live) {
		uses = append(uses, referenceTo(key))
	}
	// Any add-on may be the controller that has to finalize it.
	if !objects.IsBuiltIn(live.GroupVersionKind().Group) {
		for _, release := range c.releases {
			uses = append(uses, engine.ID[Addon](release.Namespace+"/"+release.Name))
		}
	}
	return uses
}

func referenceTo(key objects.Key) engine.Reference {
	if key.GroupKind == objects.Kustomization {
		return engine.ID[Kustomization](key.Path())
	}
	return engine.ID[Object](key.String())
}
