package loss

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/objects"
)

// maxNamed is how many dropped fields a reason lists.
const maxNamed = 8

func ofObject(live *objects.Object, reason string) []engine.Loss {
	return []engine.Loss{{Subject: objects.KeyOf(live).String(), Reason: reason}}
}

// OfDeletion returns what is lost with an object, whether the input or a chart has dropped it.
func OfDeletion(live *objects.Object) []engine.Loss {
	switch {
	case objects.HoldsData(objects.KeyOf(live).GroupKind):
		return ofObject(live, "is deleted, with all that it holds")
	case claimPolicy(live, "whenDeleted") == "Delete":
		return ofObject(live, "is deleted, with its volume claims and their data")
	}
	return ofObject(live, "is deleted")
}

// OfOrphaning is OfDeletion for an object that stays. Whatever used it starts again without its data.
func OfOrphaning(live *objects.Object) []engine.Loss {
	return ofObject(live, "stays, but is no longer managed")
}

// OfKustomization is OfDeletion for Flux's, whose workloads may go with it.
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
func OfRemaking(live *objects.Object) []engine.Loss {
	if !objects.HoldsData(objects.KeyOf(live).GroupKind) {
		return nil
	}
	return ofObject(live, "is deleted with all that it holds, and made anew")
}

// OfUpdate returns what is lost when an object is changed in place.
func OfUpdate(live, wanted *objects.Object) []engine.Loss {
	if objects.KeyOf(live).GroupKind == objects.Definition {
		return ofNarrowing(live, objects.Narrows(live, wanted))
	}
	had, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	next, isSet, _ := unstructured.NestedInt64(wanted.Object, "spec", "replicas")
	if isSet && next < had && claimPolicy(wanted, "whenScaled") == "Delete" {
		return ofObject(live, fmt.Sprintf("loses the volume claims of %d replicas, with their data", had-next))
	}
	return nil
}

func claimPolicy(o *objects.Object, when string) string {
	return objects.Text(o, "spec", "persistentVolumeClaimRetentionPolicy", when)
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
