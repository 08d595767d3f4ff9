package objects

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/planner/planner/internal/kube/kubeapi"
)

const pageSize = 500

// List returns the objects of a kind that match a label selector, in every namespace.
func (c *Client) List(ctx context.Context, kind schema.GroupKind, selector string) ([]*Object, error) {
	return c.ListIn(ctx, kind.WithVersion(""), metav1.NamespaceAll, selector)
}

// ListIn is List for one namespace, and one version unless that is empty.
func (c *Client) ListIn(ctx context.Context, kind schema.GroupVersionKind, namespace, selector string) (all []*Object, err error) {
	r, err := c.resource(kind)
	if errors.Is(err, ErrNoKind) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	options := metav1.ListOptions{LabelSelector: selector, Limit: pageSize}
	for {
		listed, err := c.readPage(ctx, r, namespace, options)
		if err != nil {
			return nil, kubeapi.Classify(fmt.Errorf("listing %s: %w", kind.GroupKind(), err))
		}
		for _, item := range listed.Items {
			o := &Object{Object: item}
			o.SetGroupVersionKind(r.name.GroupVersion().WithKind(kind.Kind)) // The items of a built-in kind do not name it.
			all = append(all, o)
		}
		options.Continue = listed.Metadata.Continue
		if options.Continue == "" {
			return all, nil
		}
	}
}

// A page is a part of a list.
type page struct {
	Kind     string          `json:"kind"`
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []mapping       `json:"items"`
}

// readPage does not use the dynamic client, which parses a list four times over.
func (c *Client) readPage(ctx context.Context, r resource, namespace string, options metav1.ListOptions) (page, error) {
	prefix := "/apis"
	if r.name.Group == "" {
		prefix = "/api"
	}
	result := c.Typed.Discovery().RESTClient().Get().
		AbsPath(prefix, r.name.Group, r.name.Version).
		NamespaceIfScoped(namespace, namespace != metav1.NamespaceAll).
		Resource(r.name.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		Do(ctx)
	if err := result.Error(); err != nil {
		return page{}, err
	}
	data, _ := result.Raw() // Its error is the one above.
	var listed page
	if err := utiljson.Unmarshal(data, &listed); err != nil {
		return page{}, err
	}
	// Any other JSON, as from a proxy, would pass for an empty list.
	if listed.Kind == "" || listed.Kind == "Status" {
		return page{}, errors.New("the answer is not a list")
	}
	return listed, nil
}
