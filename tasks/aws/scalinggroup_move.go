package aws

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A machine whose subnet leaves its group is replaced like an outdated one. EC2 would otherwise terminate it undrained.

const (
	// rebalancing is the process by which EC2 moves machines between zones.
	rebalancing = "AZRebalance"
	// vacateLimit allows for the drain of a group that goes along with its subnet.
	vacateLimit = time.Hour
)

// isMisplaced reports whether a machine is in a subnet that its group is about to lose. One that is not known yet is a new one.
func (g AutoScalingGroup) isMisplaced(m member) bool {
	isIts := func(subnet engine.Value[engine.ID[Subnet]]) bool { return subnet.IsKnown() && subnet.Get() == m.subnet }
	return m.subnet != "" && !slices.ContainsFunc(g.Subnets, isIts)
}

func (g AutoScalingGroup) misplaced(members Members) (ids []string) {
	for _, m := range members.instances {
		if g.isMisplaced(m) {
			ids = append(ids, m.Name)
		}
	}
	return ids
}

// reviewMove blocks a change that would take a subnet from under machines which this run leaves alone.
func (g AutoScalingGroup) reviewMove(members Members, held []string, verdict *engine.Verdict) {
	misplaced := g.misplaced(members)
	if len(misplaced) == 0 {
		return
	}
	stuck := slices.DeleteFunc(slices.Clone(misplaced), func(id string) bool { return !slices.Contains(held, id) })
	if len(stuck) == 0 {
		verdict.Notes = append(verdict.Notes, "moves "+strings.Join(misplaced, ", ")+" out of the subnets that it loses")
		return
	}
	remedy := "apply without holding the group back, and with Launch not suspended"
	if members.cloudOnly {
		remedy = "--cloud-only cannot drain, so apply without it, or add --allow-delete --replace " + strings.Join(stuck, " --replace ")
	}
	verdict.Blocker = strings.Join(stuck, ", ") + " must first move out of the subnets that the group loses; " + remedy
}

// beginMove readies a pool to replace its misplaced machines, and returns the group as it is to be meanwhile.
// It marks them, since nothing else tells them apart once the group has its new subnets.
func (p *pool) beginMove(ctx context.Context) (AutoScalingGroup, error) {
	meanwhile := p.wanted
	misplaced := p.wanted.misplaced(p.current.Out)
	// A run that finishes an earlier one's move keeps EC2 out of it too.
	resumesMove := p.current.Out.surging && slices.Contains(p.current.Spec.SuspendedProcesses, rebalancing)
	if len(misplaced) == 0 && !resumesMove {
		return meanwhile, nil
	}
	if err := p.c.MarkForReplacement(ctx, misplaced); err != nil {
		return meanwhile, err
	}
	p.wanted.Replace = engine.Known(slices.Concat(p.wanted.Replace.Get(), misplaced))
	meanwhile.SuspendedProcesses = append(awsapi.Without(meanwhile.SuspendedProcesses, []string{rebalancing}), rebalancing)
	return meanwhile, p.c.setSuspended(ctx, new(string(p.current.ID)), nil, []string{rebalancing})
}

// awaitVacated waits until the cluster has no machine in some subnets. A removed group's machines, a managed group's and
// Karpenter's may still be draining there when the prune comes to the subnets' routes.
func (c *Client) awaitVacated(ctx context.Context, subnets []string) error {
	if c.Destroying || len(subnets) == 0 {
		return nil
	}
	return engine.Wait(ctx, "the machines to leave "+strings.Join(subnets, ", "), vacateLimit, func(ctx context.Context) error {
		machines, err := c.Machines(ctx)
		var left []string
		for _, machine := range machines {
			if slices.Contains(subnets, awsapi.OrZero(machine.SubnetId)) {
				left = append(left, *machine.InstanceId)
			}
		}
		if len(left) > 0 {
			return engine.Transient(errors.New("it still has " + strings.Join(left, ", ")))
		}
		return err
	})
}
