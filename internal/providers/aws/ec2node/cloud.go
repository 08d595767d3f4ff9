// Package ec2node is what a machine on EC2 asks of AWS, with its instance role.
package ec2node

import (
	"context"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/nodeup"
)

// Cloud is EC2, as nodeup sees it.
type Cloud struct{}

// Matches reports whether a boot config is that of an EC2 instance, which is the only kind that names a region.
func (Cloud) Matches(boot nodeconfig.Boot) bool { return boot.Region != "" }

// Open returns the instance that the process is on.
func (Cloud) Open(ctx context.Context, boot nodeconfig.Boot) (nodeup.Instance, error) {
	instance, err := Open(ctx, boot.Region, boot.Cluster)
	if err != nil {
		return nil, err
	}
	return instance, nil
}
