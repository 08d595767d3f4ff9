package cluster

import (
	"path/filepath"
	"strings"

	"github.com/planner/planner/internal/state/store"
)

// A Locator is a [Backend] whose cluster takes up more than its name in a store. Places is called without Connect.
type Locator interface {
	// Places are as in [Cluster.Places].
	Places() []string
}

// Places name where the cluster is. Two specs with one name and a place in common are of the same cluster.
// It asks no server, and leaves out what it cannot tell, which a plan then reports.
func (c *Cluster) Places() (places []string) {
	r := c.newRun()
	if locator, ok := r.backend.(Locator); ok {
		places = locator.Places()
	}
	if _, hasStore := r.backend.(StoreOwner); !hasStore {
		return places
	}
	location, err := r.StoreOrDefault()
	if err != nil {
		return places
	}
	return append(places, Location{Store: oneSpelling(location)}.String())
}

// String names the store, or else the API server.
func (l Location) String() string {
	if l.Store != "" {
		return "the store " + l.Store
	}
	return "the API server " + l.Server
}

// oneSpelling gives the same text for each way to write a store's folder or URL.
func oneSpelling(location string) string {
	if store.IsURL(location) {
		return strings.TrimRight(location, "/")
	}
	if resolved, err := filepath.EvalSymlinks(location); err == nil {
		return resolved
	}
	return location
}
