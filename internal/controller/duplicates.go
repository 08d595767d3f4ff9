package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/internal/cluster"
	v1 "github.com/planner/planner/internal/controller/api/v1"
)

// noteClusterKeys records which cluster a plan is of.
//
// Anyone can write another's address into a spec, and would then hold up that cluster's applies. So an address counts only within
// a namespace. Between namespaces it takes the cluster's identity, which only someone with its credentials can read.
func noteClusterKeys(ctx context.Context, resource *v1.PlannedCluster, plan *cluster.Plan) error {
	identity, err := plan.Identity(ctx)
	if err != nil {
		return err
	}
	location := plan.Location()
	address := strings.TrimRight(cmp.Or(location.Store, location.Server), "/")
	keys := []string{clusterKey(resource.Namespace, address, plan.Cluster)}
	switch {
	case identity != "":
		keys = append(keys, clusterKey(identity))
	case plan.Plan.Incomplete() && len(resource.Status.ClusterKeys) > 0:
		// A cluster that does not answer stays this resource's.
		return nil
	}
	resource.Status.ClusterKeys = keys
	return nil
}

func clusterKey(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

// findRival returns the one resource that may apply this one's cluster, or nil if that is this one.
func (s *shard) findRival(ctx context.Context, resource *v1.PlannedCluster) *v1.PlannedCluster {
	first := resource
	for _, key := range resource.Status.ClusterKeys {
		for _, other := range s.lookUp(ctx, metav1.NamespaceAll, byCluster, key) {
			if other.DeletionTimestamp == nil && comesFirst(&other, first) {
				first = &other
			}
		}
	}
	if first == resource {
		return nil
	}
	return first
}

// comesFirst prefers a resource that has applied the cluster, since one that has not may only be able to read it.
func comesFirst(a, b *v1.PlannedCluster) bool {
	if hasApplied := a.Status.LastAppliedAt != nil; hasApplied != (b.Status.LastAppliedAt != nil) {
		return hasApplied
	}
	byAge := a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	return cmp.Or(byAge, cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) < 0
}
