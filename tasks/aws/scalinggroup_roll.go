package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// surveyPause keeps a rollout's polling within EC2's rate limits.
const surveyPause = time.Second

// roll is an Update that replaces machines. The group's own size is on record before it gets spares, and until they are gone.
func (g AutoScalingGroup) roll(ctx context.Context, c *Client, current groupObject) (groupObject, error) {
	// The listing may be as old as the control planes' rollout, and an autoscaler has not stood still.
	p := &pool{c: c, wanted: g, current: current}
	if err := p.read(ctx); err != nil {
		return current, err
	}
	current, size := p.current, g.size(p.current)
	mark := AllTags{surgeTag: strconv.Itoa(int(size))}
	var raised *int32
	if size > current.Out.desired {
		raised = &size
	}
	for _, step := range []func() error{
		func() error { return c.tagGroup(ctx, current.ID, mark) },
		func() error { return g.configure(ctx, c, current, raised, max(current.Out.desired, g.MaxSize)) },
		func() error { return p.replace(ctx, &size) },
		func() error { return p.await(ctx) },
		func() error { return g.shrink(ctx, c, p.current, size) },
		func() error { return p.resize(ctx, size) },
		func() error { return c.untagGroup(ctx, current.ID, mark) },
	} {
		if err := step(); err != nil {
			return current, err
		}
	}
	p.current.Spec = g
	return p.current, nil
}

// MarkForReplacement has machines replaced by whichever apply comes next.
func (c *Client) MarkForReplacement(ctx context.Context, instances []string) (err error) {
	for _, id := range instances {
		err = errors.Join(err, awsapi.UnlessMissing(c.tagEC2(ctx, id, AllTags{replaceTag: "true"})))
	}
	return err
}

// A pool implements rollout.Pool.
type pool struct {
	c      *Client
	wanted AutoScalingGroup
	// current is the group as last seen.
	current groupObject
	// drained is the last batch.
	drained, terminated []string
}

// replace raises size by what an autoscaler adds meanwhile.
func (p *pool) replace(ctx context.Context, size *int32) error {
	c, g := p.c, p.wanted
	going, _ := g.outdated(p.current.Out)
	serving, err := c.initialised(ctx)
	if err != nil || len(going) == 0 {
		return err
	} else if c.CloudOnly || (!serving && g.Role != nodeconfig.Bastion) {
		for _, id := range going {
			err = errors.Join(err, p.Terminate(ctx, id, false))
		}
		return err
	} else if err := c.MarkForReplacement(ctx, g.Replace.Get()); err != nil {
		return err
	}
	refresh := &rollout.Refresh{Policy: g.GroupSettings.Policy, Pool: p, Size: int(*size), Run: c.Run}
	if g.Role != nodeconfig.ControlPlane {
		err := refresh.Workers(ctx)
		*size = min(int32(refresh.Size), g.MaxSize)
		return err
	} else if err := refresh.ControlPlane(ctx, c.Etcd(), p.current.Name); err != nil {
		command := "planner apply --cloud-only --allow-delete --replace " + cmp.Or(strings.Join(p.current.Out.ids(), " --replace "), "INSTANCE")
		return fmt.Errorf("%w; if the API server is beyond reach, `%s` replaces the machine without it", err, command)
	}
	return c.awaitAddons(ctx, g.GroupSettings.Version)
}

// await reads the group until it shows what has been terminated.
func (p *pool) await(ctx context.Context) error {
	return engine.Wait(ctx, "EC2 to list the change", goneLimit, func(ctx context.Context) error {
		if err := p.read(ctx); err != nil || len(awsapi.Without(p.terminated, p.current.Out.ids())) == len(p.terminated) {
			return err
		}
		return engine.Transient(errors.New("a terminated machine is still listed"))
	})
}

func (p *pool) read(ctx context.Context) error {
	found, err := p.c.scalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{string(p.current.ID)}})
	groups, err := p.c.readGroups(ctx, found, err)
	if len(groups) == 0 {
		return cmp.Or(err, fmt.Errorf("%s has been deleted", p.current.ID))
	}
	groups[0].Out.survey = p.current.Out.survey
	p.current = groups[0]
	return nil
}

func (p *pool) Survey(ctx context.Context) (members []rollout.Member, size int, err error) {
	time.Sleep(surveyPause)
	if err := p.read(ctx); err != nil {
		return nil, 0, err
	}
	var nodes map[string]kubeapi.Node
	if p.wanted.Role != nodeconfig.Bastion {
		api, err := p.c.api(ctx)
		if err != nil {
			return nil, 0, err
		} else if nodes, err = nodesByInstance(ctx, api); err != nil {
			return nil, 0, err
		}
	}
	going, _ := p.wanted.outdated(p.current.Out)
	for _, m := range p.current.Out.instances {
		node, joined := nodes[m.Name]
		member := rollout.Member{Instance: m.Name, Zone: m.zone, Outdated: slices.Contains(going, m.Name), Joined: joined, Working: joined && p.wanted.works(node)}
		if p.wanted.Role == nodeconfig.Bastion {
			member.Joined, member.Working = m.Running, m.Running
		} else if member.Outdated && strings.HasSuffix(node.Status, "SchedulingDisabled") {
			member.Working = false
		}
		members = append(members, member)
	}
	return members, int(p.current.Out.desired), nil
}

func (p *pool) Grow(ctx context.Context, size int) error { return p.resize(ctx, int32(size)) }

func (p *pool) resize(ctx context.Context, size int32) error {
	_, err := p.c.scaling().UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: new(string(p.current.ID)), DesiredCapacity: &size, MaxSize: new(max(size, p.wanted.MaxSize)),
	})
	return err
}

func (p *pool) Drain(ctx context.Context, instances []string) (err error) {
	p.drained = instances
	p.current.Spec.Draining, err = p.c.drain(ctx, p.current, instances, p.wanted.DrainTimeout)
	if err == nil && p.wanted.Role == nodeconfig.ControlPlane {
		p.c.Etcd().StepDown(ctx, p.current.Name)
	}
	return err
}

func (p *pool) Terminate(ctx context.Context, instance string, shrink bool) error {
	p.terminated = append(p.terminated, instance)
	if err := p.c.terminate(ctx, instance, shrink); err != nil || len(awsapi.Without(p.drained, p.terminated)) > 0 {
		return err
	}
	return p.c.endDrain(ctx, p.current, p.terminated)
}
