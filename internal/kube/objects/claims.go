package objects

import (
	"context"
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// A claimIndex has the volume claims that belong to each object, directly or through others. It is read once in a run.
type claimIndex struct {
	mutex   sync.Mutex
	byOwner map[types.UID][]Key
}

// ClaimsOf returns the volume claims that the garbage collector deletes with an object.
func (c *Client) ClaimsOf(ctx context.Context, owner *Object) ([]Key, error) {
	c.claims.mutex.Lock()
	defer c.claims.mutex.Unlock()
	if c.claims.byOwner == nil {
		byOwner, err := c.indexClaims(ctx)
		if err != nil {
			return nil, err
		}
		c.claims.byOwner = byOwner
	}
	return c.claims.byOwner[owner.GetUID()], nil
}

func (c *Client) indexClaims(ctx context.Context) (map[types.UID][]Key, error) {
	claims, err := c.List(ctx, Claim, "")
	if err != nil && !apierrors.IsForbidden(err) { // A spec that may not read claims can still remove its own objects.
		return nil, err
	}
	byOwner := map[types.UID][]Key{}
	ownersOf := map[types.UID][]metav1.OwnerReference{}
	for _, claim := range claims {
		key := KeyOf(claim)
		for owners := claim.GetOwnerReferences(); len(owners) > 0; owners = owners[1:] {
			uid := owners[0].UID
			if slices.Contains(byOwner[uid], key) {
				continue
			}
			byOwner[uid] = append(byOwner[uid], key)
			if _, known := ownersOf[uid]; !known {
				if ownersOf[uid], err = c.ownersOf(ctx, key.Namespace, owners[0]); err != nil {
					return nil, err
				}
			}
			owners = append(owners, ownersOf[uid]...)
		}
	}
	return byOwner, nil
}

// ownersOf stops at an object that this user may not read.
func (c *Client) ownersOf(ctx context.Context, namespace string, reference metav1.OwnerReference) ([]metav1.OwnerReference, error) {
	kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
	namespaced, err := c.IsNamespaced(kind)
	if errors.Is(err, ErrNoKind) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if !namespaced {
		namespace = ""
	}
	live, err := c.Get(ctx, Named(kind, namespace, reference.Name))
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	if err != nil || live == nil {
		return nil, err
	}
	return live.GetOwnerReferences(), nil
}
