package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// Twins are objects that have the tags of one task, as a backup does that was restored with its tags.
// The engine would keep whichever fits the spec and delete the other, so a kind that holds data must not list twins.

// duplicatesWork is the work of deleting the blank volumes that a create which was cut short has left.
const duplicatesWork = "duplicates"

// byName groups objects by their task, in the order of the names and then of the IDs. Paging can return an object twice.
func byName[R, O any](objects []engine.Object[R, O]) (groups [][]engine.Object[R, O]) {
	named := map[string][]engine.Object[R, O]{}
	for _, object := range objects {
		named[object.Name] = append(named[object.Name], object)
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		slices.SortFunc(named[name], func(a, b engine.Object[R, O]) int { return cmp.Compare(a.ID, b.ID) })
		groups = append(groups, slices.CompactFunc(named[name], func(a, b engine.Object[R, O]) bool { return a.ID == b.ID }))
	}
	return groups
}

// oneVolumeEach returns a volume for each member. A destroy gets the blank duplicates too.
func (c *Client) oneVolumeEach(ctx context.Context, volumes []volumeObject) ([]volumeObject, error) {
	var chosen []volumeObject
	var errs []error
	for _, twins := range byName(volumes) {
		if len(twins) == 1 {
			chosen = append(chosen, twins[0])
			continue
		}
		blank, err := c.areBlank(ctx, twins)
		switch {
		case err != nil:
			return nil, err
		case !blank:
			errs = append(errs, c.twinVolumesError(twins))
		case c.Destroying:
			chosen = append(chosen, twins...)
		default:
			chosen = append(chosen, withDuplicates(twins))
		}
	}
	return chosen, errors.Join(errs...)
}

// areBlank reports whether planner made all the twins, for a cluster that has no data on them yet.
func (c *Client) areBlank(ctx context.Context, twins []volumeObject) (bool, error) {
	attached := 0
	for _, volume := range twins {
		if volume.Out.source != "" {
			return false, nil
		}
		if volume.Out.instance != "" {
			attached++
		}
	}
	if attached > 1 || c.Store == nil {
		return false, nil
	}
	serving, err := rollout.Serving(ctx, c.Store)
	return !serving, err
}

// withDuplicates returns the blank twin that a machine has, or else the one made from the latest spec, with the others to delete.
func withDuplicates(twins []volumeObject) volumeObject {
	kept := slices.MaxFunc(twins, func(a, b volumeObject) int {
		return cmp.Or(cmp.Compare(a.Out.instance, b.Out.instance), a.Out.created.Compare(b.Out.created))
	})
	for _, volume := range twins {
		if volume.ID != kept.ID {
			kept.Out.duplicates = append(kept.Out.duplicates, string(volume.ID))
		}
	}
	kept.Unfinished = append(kept.Unfinished, engine.NeedsUpdate(duplicatesWork, kept.Out.duplicates))
	return kept
}

// refuseTwinVolumes returns an error for each member that has more than one of the volumes.
func (c *Client) refuseTwinVolumes(volumes []volumeObject) error {
	var errs []error
	for _, twins := range byName(volumes) {
		if len(twins) > 1 {
			errs = append(errs, c.twinVolumesError(twins))
		}
	}
	return errors.Join(errs...)
}

func (c *Client) twinVolumesError(twins []volumeObject) error {
	var described []string
	for _, volume := range twins {
		facts := "made " + volume.Out.created.UTC().Format(time.RFC3339)
		if volume.Out.source != "" {
			facts += " from " + volume.Out.source
		}
		facts += ", attached to " + cmp.Or(volume.Out.instance, "nothing")
		described = append(described, fmt.Sprintf("%s (%s)", volume.ID, facts))
	}
	return c.twinsError("the etcd volume "+twins[0].Name, described)
}

func (c *Client) twinsError(task string, described []string) error {
	const message = "%s have the tags of %s, and planner does not guess which is the cluster's. " +
		"Delete the one that is not, or keep it and take its tags off: %s"
	return fmt.Errorf(message, strings.Join(described, " and "), task, c.disownCommand("ID"))
}

// settleTwinVPCs has the engine keep the twin that has subnets. An empty one is what a create that was cut short leaves.
func (c *Client) settleTwinVPCs(ctx context.Context, vpcs []vpcObject) ([]vpcObject, error) {
	var settled []vpcObject
	for _, twins := range byName(vpcs) {
		if len(twins) > 1 {
			if err := c.markEmptyVPCs(ctx, twins); err != nil {
				return nil, err
			}
		}
		settled = append(settled, twins...)
	}
	return settled, nil
}

func (c *Client) markEmptyVPCs(ctx context.Context, twins []vpcObject) error {
	var used []string
	var empty []*vpcObject
	for i, vpc := range twins {
		subnets, err := c.subnets(ctx, awsapi.Filter("vpc-id", string(vpc.ID)))
		if err != nil {
			return err
		}
		if len(subnets) == 0 {
			empty = append(empty, &twins[i])
			continue
		}
		used = append(used, fmt.Sprintf("%s (%s, with subnets such as %s)", vpc.ID, vpc.Spec.CIDR, *subnets[0].SubnetId))
	}
	if len(used) > 1 {
		return c.twinsError("the VPC "+twins[0].Name, used)
	}
	if len(used) == 0 {
		return nil
	}
	for _, vpc := range empty {
		vpc.Unfinished = append(vpc.Unfinished, engine.NeedsReplacement("empty", true))
	}
	return nil
}
