package aws

import (
	"context"

	"github.com/planner/planner/internal/state/outputs"
	awsmodel "github.com/planner/planner/models/aws"
	awstasks "github.com/planner/planner/tasks/aws"
)

// ReadOutputs implements cluster.OutputReader.
func (b *backend) ReadOutputs(ctx context.Context, to outputs.Set) error {
	server, err := b.serverURL(ctx)
	if err != nil {
		return err
	}
	to.Add(outputs.APIServer, server)
	to.Add(outputs.APIServerName, awstasks.ServerName)
	return b.Client.ReadOutputs(ctx, to, awsmodel.NetworkOutputs(b.Request.Spec))
}
