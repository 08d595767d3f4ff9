// Package eks turns a spec into the tasks of the eks provider.
package eks

import (
	"github.com/planner/planner/models"
	awsmodel "github.com/planner/planner/models/aws"
	"github.com/planner/planner/tasks/aws"
)

// Empty returns the model in which nothing is wanted, whose plan destroys the cluster.
func Empty(cluster *models.Cluster, client *aws.Client) models.Model {
	return awsmodel.Empty(cluster, client)
}

// Build returns the model of a spec whose provider is eks.
func Build(cluster *models.Cluster, options awsmodel.Options) (models.Model, error) {
	return awsmodel.Build(cluster, options)
}
