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
}

// Name is that of the cluster's inventory, and of its lock.
func (h Home) Name() string { return "planner-" + h.Owner }

func (c *Client) readInventory(ctx context.Context) error {
	stored, err := c.Typed.CoreV1().ConfigMaps(c.Namespace).Get(ctx, c.Name(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	} else if version := stored.Data["formatVersion"]; version != inventoryFormat {
		return fmt.Errorf("the ConfigMap %s/%s has format version %q, and %w", c.Namespace, c.Name(), version, errFormat)
	}
	c.inventory.kinds = strings.Fields(stored.Data["kinds"])
	return nil
}

// Tracked returns the kinds in the inventory.
func (c *Client) Tracked() (kinds []schema.GroupKind) {
	c.inventory.mutex.Lock()
	defer c.inventory.mutex.Unlock()
	for _, kind := range c.inventory.kinds {
		kinds = append(kinds, schema.ParseGroupKind(kind))
	}
	return kinds
}

// Track adds a kind to the inventory. It comes before any write of that kind, so that nothing is ever lost track of.
func (c *Client) Track(ctx context.Context, kind schema.GroupKind) error {
	c.inventory.mutex.Lock()
	defer c.inventory.mutex.Unlock()
	if slices.Contains(c.inventory.kinds, kind.String()) {
		return nil
	}
	kinds := slices.Sorted(slices.Values(append(slices.Clone(c.inventory.kinds), kind.String())))
	stored := corev1apply.ConfigMap(c.Name(), c.Namespace).WithData(map[string]string{"formatVersion": inventoryFormat, "kinds": strings.Join(kinds, "\n")})
	if _, err := c.Typed.CoreV1().ConfigMaps(c.Namespace).Apply(ctx, stored, metav1.ApplyOptions{FieldManager: string(Planner), Force: true}); err != nil {
		return kubeapi.Classify(fmt.Errorf("writing the inventory: %w", err))
	}
	c.inventory.kinds = kinds
	return nil
}

// DeleteInventory is for a cluster that owns nothing any more.
func (c *Client) DeleteInventory(ctx context.Context) error {
	if err := c.Typed.CoreV1().ConfigMaps(c.Namespace).Delete(ctx, c.Name(), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
