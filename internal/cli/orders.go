package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

// checkOrders refuses a flag that names nothing, or that would do nothing.
func checkRunOptions(cluster *models.Cluster) error {
	runOptions, provider := cluster.RunOptions, cluster.Spec.Provider
	if provider.Existing != nil {
		if runOptions.NoRollout || runOptions.ForceDrain || len(runOptions.Only)+len(runOptions.Replace) > 0 {
			return errors.New("--only, --no-rollout, --replace and --force-drain are for a cluster whose machines planner makes")
		}
		return nil
	}
	var groups []string
	groupOf := map[string]string{}
	for _, group := range cluster.Spec.NodeGroups {
		prefix := group.Name
		if provider.Hetzner != nil {
			prefix = hetznerapi.FullName(cluster.Metadata.Name, group.Name)
		}
		groups = append(groups, group.Name)
		names := rollout.Names(prefix, *group.Count)
		if provider.AWSSettings() != nil {
			if names = nil; group.ReplacesItself() && slices.Contains(runOptions.Replace, group.Name) {
				return fmt.Errorf("--replace: the manager of %s, and not planner, replaces its machines", group.Name)
			}
		}
		for _, name := range append(names, group.Name) {
			groupOf[name] = group.Name
		}
	}
	for _, name := range runOptions.Only {
		if !slices.Contains(groups, name) {
			return fmt.Errorf("--only: there is no group %q; %s", name, decode.Suggest(name, groups...))
		}
	}
	for _, name := range runOptions.Replace {
		switch {
		case provider.AWSSettings() != nil && awsapi.IsInstanceID(name): // the plan looks it up
		case groupOf[name] == "":
			return fmt.Errorf("--replace: there is no group or machine %q; %s", name, decode.Suggest(name, slices.Sorted(maps.Keys(groupOf))...))
		case runOptions.Holds(groupOf[name]):
			return fmt.Errorf("--replace: %s is held back by --only or --no-rollout; drop one of them", name)
		}
	}
	return nil
}
