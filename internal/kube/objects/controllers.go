package objects

import (
	"context"
	"reflect"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const controllerManager = "kube-controller-manager"

var (
	autoscaler = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	// A server records only a manager's name. Any name that is not like a controller's is taken for a person's tool.
	controllerName = regexp.MustCompile(
		`controller|operator|autoscaler|injector|webhook|certgen|^(manager|keda|pilot-discovery|admissionsenforcer)$`)
	// These deploy objects, so they are rivals, and have no right to a field that planner declares.
	deployerName = regexp.MustCompile(`^(kubectl|(kustomize|helm)-controller$|argocd)`)
)

// A contestedField is a wanted one that another manager has set to something else.
type contestedField struct {
	path             []string
	wanted, previous tree
	// drop takes it out of what is applied.
	drop func()
}

// withoutControllersFields returns the wanted object, less the fields that another manager has changed and has a right to.
func (c *Client) withoutControllersFields(ctx context.Context, w *Write) (*Object, error) {
	if w.Manager.Alone(w.Live) {
		return w.Wanted, nil
	}
	sent := w.Wanted.DeepCopy()
	var previous tree
	if w.Previous != nil {
		previous = w.Previous.Object
	}
	for entry, theirs := range entriesOf(w.Live) {
		if !outsideStatus(entry) || w.Manager.wrote(entry) {
			continue
		}
		for _, field := range contested(nil, asFieldSet(theirs), sent.Object, previous, w.Live.Object) {
			rightful, err := c.isRightful(ctx, w, entry, field)
			if err != nil {
				return nil, err
			}
			if rightful {
				field.drop()
			}
		}
	}
	return sent, nil
}

// contested returns the fields of a set in which the live value is not the wanted one.
func contested(path []string, theirs fieldSet, wanted, previous, live tree) []contestedField {
	var fields []contestedField
	switch live := live.(type) {
	case mapping:
		wanted, _ := wanted.(mapping)
		previous, _ := previous.(mapping)
		for name, value := range wanted {
			inner, owned := theirs["f:"+name]
			if !owned || reflect.DeepEqual(cropped(value, live[name]), value) && !isEmpty(value) {
				continue
			}
			memberPath := append(slices.Clone(path), name)
			if len(inner) > 0 && !isEmpty(value) {
				fields = append(fields, contested(memberPath, inner, value, previous[name], live[name])...)
				continue
			}
			fields = append(fields, contestedField{memberPath, value, previous[name], func() { delete(wanted, name) }})
		}
	case list:
		wanted, _ := wanted.(list)
		previous, _ := previous.(list)
		for _, item := range live {
			if name, key := itemName(theirs, item); name != "" {
				fields = append(fields, contested(path, theirs[name], findItem(wanted, key), findItem(previous, key), item)...)
			}
		}
	}
	return fields
}

// isRightful is the rule for which changes by others are no drift. docs/objects.md states it.
func (c *Client) isRightful(ctx context.Context, w *Write, by metav1.ManagedFieldsEntry, field contestedField) (bool, error) {
	if slices.Contains(c.Controllers, by.Manager) {
		return true, nil
	}
	isController := controllerName.MatchString(by.Manager) && !deployerName.MatchString(by.Manager)
	if slices.Equal(field.path, []string{"spec", "replicas"}) {
		// Kubernetes scales only for an autoscaler, and that may have been deleted since.
		if isController && by.Manager != controllerManager {
			return true, nil
		}
		return c.isAutoscaled(ctx, w)
	}
	if !isController {
		return false, nil
	}
	if isEmpty(field.wanted) || field.path[len(field.path)-1] == "caBundle" {
		return true, nil
	}
	// What runs, and what it may do, stay as declared. So does a value that the user has just changed.
	kind := KeyOf(w.Live).GroupKind
	definesPods := slices.Contains(field.path, "template") || kind.Kind == "Pod"
	isGuarded := definesPods || strings.HasPrefix(kind.Group, "rbac.") || kind == Definition
	return !isGuarded && w.Previous != nil && reflect.DeepEqual(field.previous, field.wanted), nil
}

func (c *Client) isAutoscaled(ctx context.Context, w *Write) (bool, error) {
	autoscalers, err := c.ListIn(ctx, autoscaler.WithVersion("v2"), w.Live.GetNamespace(), "")
	if w.IsGoing != nil {
		autoscalers = slices.DeleteFunc(autoscalers, w.IsGoing)
	}
	return slices.ContainsFunc(autoscalers, func(o *Object) bool {
		kind, name := Text(o, "spec", "scaleTargetRef", "kind"), Text(o, "spec", "scaleTargetRef", "name")
		return kind == w.Live.GetKind() && name == w.Live.GetName()
	}), err
}
