package eks

import (
	"context"

	"github.com/planner/planner/internal/state/outputs"
	awsmodel "github.com/planner/planner/models/aws"
	ekstasks "github.com/planner/planner/tasks/eks"
)

// ReadOutputs implements cluster.OutputReader.
func (b *backend) ReadOutputs(ctx context.Context, to outputs.Set) error {
	return b.Client.ReadOutputs(ctx, to, ekstasks.ReadOutputs, awsmodel.NetworkOutputs(b.Request.Spec))
}
