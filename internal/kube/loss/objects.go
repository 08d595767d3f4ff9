package loss

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
)

// maxNamed is how many dropped fields a reason lists.
const maxNamed = 8

func ofObject(live *objects.Object, reason string) []engine.Loss {
	return []engine.Loss{{Subject: objects.KeyOf(live).String(), Reason: reason}}
}

// OfDeletion returns what is lost with an object, whether the input or a chart has dropped it.
// claims are the volume claims that Kubernetes deletes along with it.
func OfDeletion(live *objects.Object, claims []objects.Key) []engine.Loss {
	losses := ofObject(live, "is deleted")
	if objects.HoldsData(objects.KeyOf(live).GroupKind) {
		losses = ofObject(live, "is deleted, with all that it holds")
	}
	for _, claim := range claims {
		reason := "is deleted with its data, since it belongs to " + objects.KeyOf(live).String()
		losses = append(losses, engine.Loss{Subject: claim.String(), Reason: reason})
	}
	return losses
}

// OfSuperseding is OfDeletion for a generated ConfigMap or Secret whose next version, under a new name, is in the input.
// That is how kustomize edits one. So it loses what an edit in place does, which is nothing.
func OfSuperseding() []engine.Loss { return nil }

// OfOrphaning is OfDeletion for an object that stays and is no longer managed.
// Whatever used it starts again without it. A definition is no loss, since it goes on serving everyone.
func OfOrphaning(live *objects.Object) []engine.Loss {
	if objects.KeyOf(live).GroupKind == objects.Definition {
		return nil
	}
	return ofObject(live, "stays, but is no longer managed")
}

// OfKustomization is OfDeletion for a Flux Kustomization, whose workloads may go with it.
func OfKustomization(live *objects.Object, withWorkloads bool) []engine.Loss {
	if withWorkloads {
		return ofObject(live, "is deleted, with its workloads")
	}
	return ofObject(live, "is deleted")
}

// OfRelease returns the loss of a release's history. Each of its objects is a loss of its own.
func OfRelease(address engine.Address) []engine.Loss {
	return []engine.Loss{{Subject: string(address), Reason: "is uninstalled"}}
}

// OfRemaking returns what is lost when an object is deleted and made again, as a chart's hook is.
// disposable says that the object was meant to be replaced, such as what an earlier run of the hook has left.
func OfRemaking(live *objects.Object, disposable bool) []engine.Loss {
	if disposable && !objects.HoldsData(objects.KeyOf(live).GroupKind) {
		return nil
	}
	return ofObject(live, "is deleted with all that it holds, and made anew")
}

// OfUpdate returns what is lost when an object is changed in place. next is the object as that leaves it.
func OfUpdate(live, next *objects.Object) []engine.Loss {
	if objects.KeyOf(live).GroupKind == objects.Definition {
		return ofNarrowing(live, objects.Narrows(live, next))
	}
	if objects.Text(next, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") != "Delete" {
		return nil
	}
	first, end := ordinalsOf(live)
	nextFirst, nextEnd := ordinalsOf(next)
	staying := max(0, min(end, nextEnd)-max(first, nextFirst))
	if going := end - first - staying; going > 0 {
		return ofObject(live, fmt.Sprintf("loses the volume claims of %d replicas, with their data", going))
	}
	return nil
}

// ordinalsOf returns the number of a StatefulSet's first replica, and the number after its last.
func ordinalsOf(set *objects.Object) (first, end int64) {
	first, _, _ = unstructured.NestedInt64(set.Object, "spec", "ordinals", "start")
	replicas, isSet, _ := unstructured.NestedInt64(set.Object, "spec", "replicas")
	if !isSet {
		replicas = 1
	}
	return first, first + replicas
}

// OfChartsUpdate is OfUpdate for an object of a chart. The chart may have generated what it drops from a Secret.
func OfChartsUpdate(live, next *objects.Object) []engine.Loss {
	if objects.KeyOf(live).GroupKind != objects.Secret {
		return OfUpdate(live, next)
	}
	had, _, _ := unstructured.NestedStringMap(live.Object, "data")
	kept, _, _ := unstructured.NestedStringMap(next.Object, "data")
	maps.DeleteFunc(had, func(key, value string) bool {
		_, stays := kept[key]
		return stays || value == ""
	})
	if len(had) == 0 {
		return nil
	}
	return ofObject(live, "loses its key "+strings.Join(slices.Sorted(maps.Keys(had)), ", "))
}

func ofNarrowing(live *objects.Object, dropped objects.Narrowing) []engine.Loss {
	var reasons []string
	if len(dropped.Stored) > 0 {
		reasons = append(reasons, "drops the stored version "+strings.Join(dropped.Stored, ", "))
	}
	if len(dropped.Versions) > 0 {
		reasons = append(reasons, "no longer serves "+strings.Join(dropped.Versions, ", "))
	}
	if fields := dropped.Fields; len(fields) > 0 {
		named := strings.Join(fields[:min(len(fields), maxNamed)], ", ")
		if len(fields) > maxNamed {
			named += fmt.Sprintf(" and %d more", len(fields)-maxNamed)
		}
		reasons = append(reasons, "drops "+named+" from its schema, and so from every stored object")
	}
	if len(reasons) == 0 {
		return nil
	}
	return ofObject(live, strings.Join(reasons, "; "))
}
