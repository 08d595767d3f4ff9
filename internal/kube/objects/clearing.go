package objects

import (
	"context"
	"encoding/json"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// clearsTheWay looks for a patch that does what an apply could not, because a field that it does not own clashes with
// one that it sets. First it tries removing only defaults, such as a rollingUpdate beside type: Recreate. Then it tries
// removing what was added with kubectl too, such as a Service's port under a new number and its old name.
func (c *Client) clearsTheWay(ctx context.Context, w *Write) bool {
	oursOrKubectls := func(entry metav1.ManagedFieldsEntry) bool { return w.Manager.wrote(entry) || byKubectl(entry) }
	for _, managers := range []managerFilter{w.Manager.wrote, oursOrKubectls} {
		removable := fieldsOf(w.Live, managers)
		if len(removable) > 0 && c.rehearseClearing(ctx, w, removable.extract(w.Live.Object)) == nil {
			return true
		}
	}
	return false
}

// rehearseClearing tries the patch that sets the wanted fields, and removes those of the removable ones that are not wanted.
// Unlike an apply, it can remove the fields of other managers, and one request can be tried in one dry run.
func (c *Client) rehearseClearing(ctx context.Context, w *Write, removable tree) error {
	clearing, err := threeWayPatch(removable, w.sent, w.Live)
	if err != nil {
		return withoutSecrets(err, w.sent)
	}
	result, err := c.patch(ctx, repairer, w.sent, clearing, metav1.PatchOptions{DryRun: dryRun})
	if err != nil {
		return err
	}
	w.clearing = &clearing
	w.result = result
	return nil
}

func threeWayPatch(removable tree, wanted, live *Object) (patch, error) {
	original, originalErr := json.Marshal(removable)
	modified, modifiedErr := json.Marshal(wanted.Object)
	current, currentErr := json.Marshal(live.Object)
	if err := errors.Join(originalErr, modifiedErr, currentErr); err != nil {
		return patch{}, err
	}
	typed, err := scheme.Scheme.New(wanted.GroupVersionKind())
	if err != nil { // Only the built-in kinds take a strategic merge.
		data, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, current)
		return patch{types.MergePatchType, data}, err
	}
	mergeKeys, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return patch{}, err
	}
	data, err := strategicpatch.CreateThreeWayMergePatch(original, modified, current, mergeKeys, true)
	return patch{types.StrategicMergePatchType, data}, err
}
