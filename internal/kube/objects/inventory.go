package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/planner/planner/internal/kube/kubeapi"
)

// The formats cover the ConfigMap, and the labels and annotations that it leads to.
const (
	// anywhereFormat has only kinds, whose objects may be in any namespace.
	anywhereFormat = "1"
	// namespacesFormat has the namespaces too. A planner that did not add to those would write objects that are never pruned.
	namespacesFormat = "2"
)

// maxNamespaces is how many are listed one by one. Past that, one list of the whole cluster is likely to cost less.
const maxNamespaces = 3

var errFormat = errors.New("this planner reads format versions " + anywhereFormat + " and " + namespacesFormat)

// The inventory is a ConfigMap that names every kind that the cluster has ever owned an object of, and the namespaces of those
// objects while they are few. Only those need listing, so neither a broken API nor another team's objects hold up a plan.
type inventory struct {
	mutex sync.Mutex
	reach reach
	uid   types.UID
}

// A reach is where a cluster's objects may be. The zero one has none.
type reach struct {
	kinds, namespaces []string
	// anywhere takes the place of the namespaces.
	anywhere bool
}

func (r reach) has(key Key) bool {
	hasNamespace := r.anywhere || key.Namespace == "" || slices.Contains(r.namespaces, key.Namespace)
	return hasNamespace && slices.Contains(r.kinds, key.GroupKind.String())
}

func (r reach) with(key Key) reach {
	r.kinds = sets.List(sets.New(r.kinds...).Insert(key.GroupKind.String()))
	if !r.anywhere && key.Namespace != "" {
		r.namespaces = sets.List(sets.New(r.namespaces...).Insert(key.Namespace))
	}
	if len(r.namespaces) > maxNamespaces {
		r.anywhere = true
		r.namespaces = nil
	}
	return r
}

func (r reach) data() map[string]string {
	data := map[string]string{"formatVersion": anywhereFormat, "kinds": strings.Join(r.kinds, "\n")}
	if !r.anywhere {
		data["formatVersion"] = namespacesFormat
		data["namespaces"] = strings.Join(r.namespaces, "\n")
	}
	return data
}

func reachOf(data map[string]string) (reach, error) {
	version := data["formatVersion"]
	if version != anywhereFormat && version != namespacesFormat {
		return reach{}, fmt.Errorf("has format version %q, and %w", version, errFormat)
	}
	return reach{
		kinds:      strings.Fields(data["kinds"]),
		namespaces: strings.Fields(data["namespaces"]),
		anywhere:   version == anywhereFormat,
	}, nil
}

// Name returns the name of the cluster's inventory, which its lock has too.
func (h Home) Name() string { return "planner-" + h.Owner }

func (c *Client) readInventory(ctx context.Context) error {
	stored, err := c.Typed.CoreV1().ConfigMaps(c.Namespace).Get(ctx, c.Name(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if c.inventory.reach, err = reachOf(stored.Data); err != nil {
		return fmt.Errorf("the ConfigMap %s/%s %w", c.Namespace, c.Name(), err)
	}
	c.inventory.uid = stored.UID
	return nil
}

// InventoryUID returns that of the inventory as the client found it, or "" if there was none.
func (c *Client) InventoryUID() types.UID { return c.inventory.uid }

func (c *Client) reach() reach {
	c.inventory.mutex.Lock()
	defer c.inventory.mutex.Unlock()
	return c.inventory.reach
}

// Tracked returns the kinds in the inventory.
func (c *Client) Tracked() (kinds []schema.GroupKind) {
	for _, kind := range c.reach().kinds {
		kinds = append(kinds, schema.ParseGroupKind(kind))
	}
	return kinds
}

// Tracks reports whether the inventory leads to an object.
func (c *Client) Tracks(key Key) bool { return c.reach().has(key) }

// Track adds an object's kind and namespace to the inventory. It comes before the write, so that nothing is ever lost track of.
func (c *Client) Track(ctx context.Context, key Key) error {
	c.inventory.mutex.Lock()
	defer c.inventory.mutex.Unlock()
	if c.inventory.reach.has(key) {
		return nil
	}
	wider := c.inventory.reach.with(key)
	stored := corev1apply.ConfigMap(c.Name(), c.Namespace).WithData(wider.data())
	options := metav1.ApplyOptions{FieldManager: string(Planner), Force: true}
	if _, err := c.Typed.CoreV1().ConfigMaps(c.Namespace).Apply(ctx, stored, options); err != nil {
		return kubeapi.Classify(fmt.Errorf("writing the inventory: %w", err))
	}
	c.inventory.reach = wider
	return nil
}

// ListLabelled returns the objects of a kind that have the cluster's label, wherever the inventory says that they may be.
func (c *Client) ListLabelled(ctx context.Context, kind schema.GroupKind) (all []*Object, _ error) {
	namespaced, err := c.IsNamespaced(kind.WithVersion(""))
	if errors.Is(err, ErrNoKind) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	reach := c.reach()
	if reach.anywhere || !namespaced {
		return c.List(ctx, kind, c.Selector())
	}
	for _, namespace := range reach.namespaces {
		listed, err := c.ListIn(ctx, kind.WithVersion(""), namespace, c.Selector())
		if err != nil {
			return nil, err
		}
		all = append(all, listed...)
	}
	return all, nil
}

// DeleteInventory deletes the inventory of a cluster that no longer owns anything.
func (c *Client) DeleteInventory(ctx context.Context) error {
	if err := c.Typed.CoreV1().ConfigMaps(c.Namespace).Delete(ctx, c.Name(), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
