package objects

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// takeOver ends the share of kubectl, and of earlier ways of writing, in the fields that a manager is about to apply.
// While they are shared, one that is no longer wanted would stay in the object. No value changes.
func (c *Client) takeOver(ctx context.Context, manager Manager, wanted *Object) error {
	yields := func(entry metav1.ManagedFieldsEntry) bool {
		return byKubectl(entry) || manager.patched(entry) || entry.Manager == string(repairer)
	}
	live, err := c.Get(ctx, wanted)
	if err != nil || live == nil || !hasEntry(live, yields) {
		return err
	}
	applied, err := c.apply(ctx, manager, wanted, dryRun)
	if err != nil {
		return err
	}
	found := slices.IndexFunc(applied.GetManagedFields(), manager.applied)
	if found < 0 { // The object sets only its name.
		return nil
	}
	ours := applied.GetManagedFields()[found]
	entries := live.GetManagedFields()
	shared := false
	for i, entry := range entries {
		theirs := pathsOf(entry)
		if !yields(entry) || theirs.Intersection(pathsOf(ours)).Empty() {
			continue
		}
		rest, err := theirs.Difference(pathsOf(ours)).ToJSON()
		if err != nil {
			return err
		}
		entries[i].FieldsV1 = metav1.NewFieldsV1(string(rest))
		shared = true
	}
	if !shared {
		return nil
	}
	if !slices.ContainsFunc(entries, manager.applied) {
		entries = append(entries, ours) // With no manager left, the server would invent one.
	}
	metadata := metav1.ObjectMeta{ResourceVersion: live.GetResourceVersion(), ManagedFields: entries}
	data, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metadata})
	if err != nil {
		return err
	}
	_, err = c.patch(ctx, manager, live, patch{types.MergePatchType, data}, metav1.PatchOptions{})
	return err
}

func pathsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	paths := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = paths.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) // the server wrote it
	}
	return paths
}
