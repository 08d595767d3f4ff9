package local

import "github.com/planner/planner/internal/cluster"

var _ cluster.Locator = (*backend)(nil)

// Places has the host, where machines go by their cluster's name, whichever store that has.
func (*backend) Places() []string { return []string{"this host"} }
