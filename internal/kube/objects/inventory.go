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
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/planner/planner/internal/kube/kubeapi"
)

// inventoryFormat covers the ConfigMap, and the labels and annotations that it leads to.
const inventoryFormat = "1"

var errFormat = errors.New("this planner reads format version " + inventoryFormat)

// The inventory is a ConfigMap that names every kind that the cluster has ever
// owned an object of. Only those need listing, so a broken API elsewhere stops no plan.
type inventory struct {
	mutex sync.Mutex
	kinds []string
	uid   types.UID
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
	if version := stored.Data["formatVersion"]; version != inventoryFormat {
		return fmt.Errorf("the ConfigMap %s/%s has format version %q, and %w", c.Namespace, c.Name(), version, errFormat)
	}
	c.inventory.kinds = strings.Fields(stored.Data["kinds"])
	c.inventory.uid = stored.UID
	return nil
}

// InventoryUID returns that of the inventory as the client found it, or "" if there was none.
func (c *Client) InventoryUID() types.UID { return c.inventory.uid }

// Tracked returns the kinds in the inventory.
func (c *Client) Tracked() (kinds []schema.GroupKind) {
	c.inventory.mutex.Lock()
	defer c.inventory.mutex.Unlock()
	for _, kind := range c.inventory.kinds {
		kinds = append(kinds, schema.ParseGroupKind(kind))
	}
	return kinds
}

// Tracks reports whether the inventory has a kind.
func (c *Client) Tracks(kind schema.GroupKind) bool {
	c.inventory.mutex.Lock()
	defer c.inventory.mutex.Unlock()
	return slices.Contains(c.inventory.kinds, kind.String())
}

// Track adds a kind to the inventory. It comes before any write of that kind, so that nothing is ever lost track of.
func (c *Client) Track(ctx context.Context, kind schema.GroupKind) error {
	c.inventory.mutex.Lock()
	defer c.inventory.mutex.Unlock()
	if slices.Contains(c.inventory.kinds, kind.String()) {
		return nil
	}
	kinds := slices.Sorted(slices.Values(append(slices.Clone(c.inventory.kinds), kind.String())))
	data := map[string]string{"formatVersion": inventoryFormat, "kinds": strings.Join(kinds, "\n")}
	stored := corev1apply.ConfigMap(c.Name(), c.Namespace).WithData(data)
	options := metav1.ApplyOptions{FieldManager: string(Planner), Force: true}
	if _, err := c.Typed.CoreV1().ConfigMaps(c.Namespace).Apply(ctx, stored, options); err != nil {
		return kubeapi.Classify(fmt.Errorf("writing the inventory: %w", err))
	}
	c.inventory.kinds = kinds
	return nil
}

// DeleteInventory deletes the inventory of a cluster that no longer owns anything.
func (c *Client) DeleteInventory(ctx context.Context) error {
	if err := c.Typed.CoreV1().ConfigMaps(c.Namespace).Delete(ctx, c.Name(), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
