package objects

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
)

// A Home is a cluster's identity within Kubernetes.
type Home struct {
	// Owner is the cluster's name, which its objects carry in a label.
	Owner string
	// Namespace holds the inventory.
	Namespace string
}

// A Client serves one run. An error that may pass is Transient.
type Client struct {
	Home
	Config  *rest.Config
	Typed   kubernetes.Interface
	dynamic dynamic.Interface
	// Controllers are field managers that the spec names, whose changes are no drift.
	Controllers []string

	catalogue catalogue
	inventory inventory
	claims    claimIndex
}

// Connect returns an Unreachable error if the server does not answer.
func Connect(ctx context.Context, config *rest.Config, home Home) (*Client, error) {
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	typed.UseLegacyDiscovery = true // the aggregated form leaves out a group whose server is down
	c := &Client{Home: home, Config: config, Typed: typed}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	probe, cancel := context.WithTimeout(ctx, kubeapi.ProbeLimit)
	defer cancel()
	err = c.readInventory(probe)
	if err != nil && !kubeapi.IsRefusal(err) && !errors.Is(err, errFormat) && ctx.Err() == nil {
		err = engine.Unreachable(err)
	}
	return c, err
}

func (c *Client) endpoint(o *Object) (dynamic.ResourceInterface, error) {
	r, err := c.resource(o.GroupVersionKind())
	switch {
	case err != nil:
		return nil, err
	case r.namespaced && o.GetNamespace() == "":
		return nil, fmt.Errorf("a %s belongs to a namespace; set metadata.namespace", o.GetKind())
	case !r.namespaced && o.GetNamespace() != "":
		return nil, fmt.Errorf("a %s has no namespace; remove metadata.namespace", o.GetKind())
	}
	return r.Namespace(o.GetNamespace()), nil
}

// Get returns the live form of an object, or nil if there is none.
func (c *Client) Get(ctx context.Context, o *Object) (*Object, error) {
	endpoint, err := c.endpoint(o)
	if errors.Is(err, ErrNoKind) && o.GroupVersionKind().Version != "" {
		// It may exist in another version than the one that a pending change will add.
		o = o.DeepCopy()
		o.SetAPIVersion(o.GroupVersionKind().Group + "/")
		endpoint, err = c.endpoint(o)
	}
	if errors.Is(err, ErrNoKind) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	live, err := endpoint.Get(ctx, o.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, kubeapi.Classify(err)
}

// Apply sets an object's fields server-side as planner's, taking them from any other manager.
func (c *Client) Apply(ctx context.Context, o *Object) (*Object, error) {
	return c.apply(ctx, Planner, o, nil)
}

// A patch is the body of a request that changes an object.
type patch struct {
	kind types.PatchType
	data []byte
}

var dryRun = []string{metav1.DryRunAll}

func (c *Client) apply(ctx context.Context, manager Manager, o *Object, dryRun []string) (*Object, error) {
	data, err := o.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return c.patch(ctx, manager, o, patch{types.ApplyPatchType, data}, metav1.PatchOptions{Force: new(true), DryRun: dryRun})
}

func (c *Client) patch(ctx context.Context, manager Manager, o *Object, change patch, options metav1.PatchOptions) (*Object, error) {
	endpoint, err := c.endpoint(o)
	if err != nil {
		return nil, err
	}
	options.FieldManager = string(manager)
	options.FieldValidation = metav1.FieldValidationStrict
	patched, err := endpoint.Patch(ctx, o.GetName(), change.kind, change.data, options)
	return patched, kubeapi.Classify(withoutSecrets(err, o))
}

// Delete deletes an object only if it is still as it was read. If not, the error is Transient.
func (c *Client) Delete(ctx context.Context, live *Object) error {
	endpoint, err := c.endpoint(live)
	if err != nil {
		return err
	}
	err = endpoint.Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return kubeapi.Classify(err)
}

// EnsureNamespace makes a namespace that nothing owns, as `helm --create-namespace` does.
func (c *Client) EnsureNamespace(ctx context.Context, name string) error {
	namespaces := c.Typed.CoreV1().Namespaces()
	_, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// Marked as let go, so that the input can take it over later.
		meta := metav1.ObjectMeta{Name: name, Annotations: map[string]string{orphanedBy: c.Owner}}
		_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{FieldManager: string(Planner)})
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return kubeapi.Classify(err)
}
