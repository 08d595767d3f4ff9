package tasks

import (
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
)

// A Service is something that machines must be able to find.
type Service string

// APIServer is the Kubernetes API.
const APIServer Service = "API server"

// HasAddress is the output of a task that serves a well-known service.
type HasAddress interface {
	// Address returns host:port, or "" if the task has none for the service.
	Address(Service) string
	// LongestAddress returns a stand-in for previews. It is called on the zero value.
	LongestAddress() string
}

// Addresses returns where a service is, sorted. They are unknown until their tasks exist, and one that is missing then is an error.
func Addresses[R any, O HasAddress](service Service, first engine.Ref[R, O], others ...engine.Ref[R, O]) engine.Value[[]string] {
	var addresses []engine.Value[string]
	for _, ref := range append(others, first) {
		var zero O
		addresses = append(addresses, engine.StandIn(engine.Map(ref.Out(), func(out O) (string, error) {
			address := out.Address(service)
			if address == "" {
				return "", fmt.Errorf("%s has no address for the %s", ref.Address(), service)
			}
			return address, nil
		}), zero.LongestAddress()))
	}
	return engine.Map(engine.All(addresses), func(all []string) ([]string, error) {
		return slices.Compact(slices.Sorted(slices.Values(all))), nil
	})
}
