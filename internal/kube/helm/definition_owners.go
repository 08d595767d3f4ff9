package helm

import (
	"bytes"
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/internal/kube/objects"
)

func (r Release) mark() string { return r.Client.Owner + "/" + r.Path() }

func (r Release) isMarkedOurs(live *objects.Object) bool {
	return live.GetAnnotations()[objects.DefinitionOwner] == r.mark()
}

// isIdentical compares what a definition means, and not its labels and annotations.
func (r Release) isIdentical(ctx context.Context, shipped, live *objects.Object) (bool, error) {
	bare := shipped.DeepCopy()
	bare.SetLabels(nil)
	bare.SetAnnotations(nil)
	if objects.Includes(live, bare) && objects.Narrows(live, bare).IsNone() {
		return true, nil
	}
	// The server may only have spelt it in another way.
	bare.SetAnnotations(shipped.GetAnnotations())
	write := objects.Write{Manager: objects.Helm, Wanted: bare, Live: live}
	if err := r.Client.Rehearse(ctx, &write); err != nil {
		if objects.IsMalformed(err) {
			return false, nil
		}
		return false, err
	}
	return reflect.DeepEqual(write.Current(bare).Object["spec"], bare.Object["spec"]), nil
}

func (p *planner) ownerOf(live *objects.Object) string {
	if mark := live.GetAnnotations()[objects.DefinitionOwner]; mark != "" {
		return "the add-on " + mark
	}
	if rival := p.Client.Rival(live); rival != "" {
		return rival
	}
	var managers []string
	for _, entry := range authorsOf(live) {
		managers = append(managers, entry.Manager)
	}
	return "someone else (written by " + strings.Join(managers, ", ") + ")"
}

// authorsOf returns the managers of a definition's schema, or of the whole of another kind.
func authorsOf(live *objects.Object) []metav1.ManagedFieldsEntry {
	return slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		hasSchema := entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:versions"`))
		return entry.Subresource != "" || (objects.KeyOf(live).GroupKind == objects.Definition && !hasSchema)
	})
}

func isWrittenOnlyBy(live *objects.Object, managers ...objects.Manager) bool {
	return !slices.ContainsFunc(authorsOf(live), func(entry metav1.ManagedFieldsEntry) bool {
		return !slices.Contains(managers, objects.Manager(entry.Manager))
	})
}

// installWindow is how long before a release's first revision Helm may have installed its crds/, with room for two clocks to differ.
const installWindow = 2 * time.Minute

// ownsDefinition reports whether an object of crds/ is the release's. Helm leaves no mark on one, so without
// planner's it takes evidence: only Helm has written it, it came when the release did, and it is the copy that the release had.
func (p *planner) ownsDefinition(ctx context.Context, live *objects.Object) (bool, error) {
	if mark := live.GetAnnotations()[objects.DefinitionOwner]; mark != "" {
		return mark == p.mark() || p.isAbandoned(mark), nil
	}
	if objects.ReleaseOf(live) == p.Path() {
		return true, nil
	}
	if p.Client.IsOrphan(live) {
		return isWrittenOnlyBy(live, objects.Helm, objects.Planner), nil
	}
	isHelms := isWrittenOnlyBy(live, objects.Helm)
	if p.installed == nil || p.installed.Definitions != nil || !isHelms || p.Client.Rival(live) != "" || p.Client.Owns(live) {
		return false, nil
	}
	firstDeployed := p.installed.revisions[0].Info.FirstDeployed
	if firstDeployed.Sub(live.GetCreationTimestamp().Time).Abs() > installWindow {
		return false, nil
	}
	first, err := p.firstShipped()
	if err != nil {
		return false, err
	}
	if original := first[objects.KeyOf(live)]; original != nil {
		return p.isIdentical(ctx, original, live)
	}
	return true, nil
}

// isAbandoned reports whether a mark names an add-on that this spec no longer has.
func (p *planner) isAbandoned(mark string) bool {
	name, isThisSpec := strings.CutPrefix(mark, p.Client.Owner+"/")
	return isThisSpec && !slices.Contains(p.settings.Releases, name)
}

// readFirstShipped returns what the release's first revision had in crds/, if that revision is still kept.
func (p *planner) readFirstShipped(ctx context.Context) (map[objects.Key]*objects.Object, error) {
	first, err := p.readHistory(ctx, ",version=1")
	if err != nil || len(first) == 0 {
		return nil, err
	}
	shipped, err := p.shippedBy(first[0].Chart)
	return shipped.byKey(), err
}
