// Package loss holds the one rule for what is destructive.
//
// A change is destructive if it ends something that applying the earlier spec
// again would not bring back: an object in the cluster, stored data, a pod that
// nothing would start again, or the capacity that every workload needs. How the
// loss comes about makes no difference.
//
// A kind only reports what its change does, and this package says which of that
// is a loss. The plan counts and shows the losses, and apply asks consent for them.
package loss
