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
func (g AutoScalingGroup) roll(ctx context.Context, c *Client, listed groupObject) (groupObject, error) {
	// The listing may be as old as the control planes' rollout, and an autoscaler has not stood still.
	p := &pool{c: c, wanted: g, current: listed}
	if err := p.read(ctx); err != nil {
		return listed, err
	}
	size := g.size(p.current)
	surge := AllTags{surgeTag: strconv.Itoa(int(size))}
	if err := c.tagGroup(ctx, listed.ID, surge); err != nil {
		return listed, err
	}
	var raised *int32
	if size > p.current.Out.desired {
		raised = new(size)
	}
	meanwhile, err := p.beginMove(ctx)
	if err != nil {
		return listed, err
	}
	if err := meanwhile.configure(ctx, c, p.current, raised, max(p.current.Out.desired, g.MaxSize)); err != nil {
		return listed, err
	}
	size, err = p.replace(ctx, size)
	if err != nil {
		return listed, err
	}
	if err := p.awaitTerminations(ctx); err != nil {
		return listed, err
	}
	if err := g.shrink(ctx, c, p.current, size); err != nil {
		return listed, err
	}
	if err := p.resize(ctx, size); err != nil {
		return listed, err
	}
	if err := c.setSuspended(ctx, new(string(listed.ID)), meanwhile.SuspendedProcesses, g.SuspendedProcesses); err != nil {
		return listed, err
	}
	return g.updated(p.current), c.untagGroup(ctx, listed.ID, surge)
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
	// drained is the last batch of machines, and terminated has all that this run has terminated.
	drained, terminated []string
	boots               bootWatch
}

// replace replaces the outdated machines. It returns the group's size, raised by what an autoscaler has added meanwhile.
func (p *pool) replace(ctx context.Context, size int32) (int32, error) {
	c, g := p.c, p.wanted
	going, _ := g.outdated(p.current.Out)
	serving, err := c.initialised(ctx)
	if err == nil && serving {
		err = p.steerPods(ctx, going)
	}
	if err != nil || len(going) == 0 {
		return size, err
	}
	if c.CloudOnly || (!serving && g.Role != nodeconfig.Bastion) { // There is no API server to drain them with.
		for _, id := range going {
			err = errors.Join(err, p.Terminate(ctx, id, false))
		}
		return size, err
	}
	if err := c.MarkForReplacement(ctx, g.Replace.Get()); err != nil {
		return size, err
	}
	refresh := &rollout.Refresh{Policy: g.GroupSettings.Policy, Pool: p, Size: int(size), Run: c.Run}
	if g.Role == nodeconfig.ControlPlane {
		return size, p.replaceControlPlane(ctx, refresh)
	}
	err = refresh.Workers(ctx)
	return min(int32(refresh.Size), g.MaxSize), err
}

// steerPods also runs when no machine is going, since the change that an earlier run tainted Nodes for may have been reverted.
func (p *pool) steerPods(ctx context.Context, going []string) error {
	steering := rollout.Steering{Policy: p.wanted.GroupSettings.Policy, Survey: p.current.Out.survey}
	if p.c.CloudOnly || p.wanted.Role != nodeconfig.Worker || !steering.IsNeeded() {
		return nil
	}
	api, err := p.c.API(ctx)
	if err != nil {
		return err
	}
	nodes, err := nodesOf(ctx, api, p.current.Out.ids())
	if err != nil {
		return err
	}
	outdated, err := nodesOf(ctx, api, going)
	if err != nil {
		return err
	}
	steering.API = api
	return steering.Apply(ctx, nodes, outdated)
}

func (p *pool) replaceControlPlane(ctx context.Context, refresh *rollout.Refresh) error {
	err := p.prepareUpgrade(ctx)
	if err == nil {
		err = refresh.ControlPlane(ctx, p.c.Etcd(), p.current.Name)
	}
	if err != nil {
		instances := cmp.Or(strings.Join(p.current.Out.ids(), " --replace "), "INSTANCE")
		command := "planner apply --cloud-only --allow-delete --replace " + instances
		return fmt.Errorf("%w; if the API server is beyond reach, `%s` replaces the machine without it", err, command)
	}
	return p.c.awaitAddons(ctx, p.wanted.GroupSettings.Version)
}

// prepareUpgrade grants what a newer API server needs. Its machine would too, unless its group's pinned nodeup is an older one.
func (p *pool) prepareUpgrade(ctx context.Context) error {
	isBehind := func(m rollout.Machine) bool { return m.Version != p.wanted.GroupSettings.Version }
	if !slices.ContainsFunc(p.current.Out.Machines(), isBehind) {
		return nil
	}
	api, err := p.c.API(ctx)
	if err != nil {
		return err
	}
	return engine.Wait(ctx, "the API server", joinLimit, api.AllowKubeletAccess)
}

// awaitTerminations reads the group until it no longer lists what has been terminated.
func (p *pool) awaitTerminations(ctx context.Context) error {
	return engine.Wait(ctx, "EC2 to list the change", goneLimit, func(ctx context.Context) error {
		if err := p.read(ctx); err != nil {
			return err
		}
		if slices.ContainsFunc(p.current.Out.ids(), func(id string) bool { return slices.Contains(p.terminated, id) }) {
			return engine.Transient(errors.New("a terminated machine is still listed"))
		}
		return nil
	})
}

func (p *pool) read(ctx context.Context) error {
	found, err := p.c.describeGroup(ctx, string(p.current.ID))
	if err != nil {
		return err
	}
	groups, err := p.c.readGroups(ctx, found)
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
	going, _ := p.wanted.outdated(p.current.Out)
	nodes, err := p.nodes(ctx)
	// The API server may be away because its own new machine cannot boot, so the consoles are read even then.
	if err := cmp.Or(p.checkBoots(ctx, nodes), err); err != nil {
		return nil, 0, err
	}
	for _, m := range p.current.Out.instances {
		member := rollout.Member{Instance: m.Name, Zone: m.zone, Outdated: slices.Contains(going, m.Name)}
		node, joined := nodes[m.Name]
		switch {
		case p.wanted.Role == nodeconfig.Bastion: // A bastion has no Node.
			member.Joined, member.Working = m.Running, m.Running
		case joined:
			beingDrained := member.Outdated && strings.HasSuffix(node.Status, "SchedulingDisabled")
			member.Joined = true
			member.Working = p.wanted.works(node) && !beingDrained
		}
		members = append(members, member)
	}
	return members, int(p.current.Out.desired), nil
}

// checkBoots returns an error if a machine that is up to date, and has no Node, keeps failing to boot.
func (p *pool) checkBoots(ctx context.Context, nodes map[string]kubeapi.Node) error {
	if p.c.OnEKS() || p.wanted.Role == nodeconfig.Bastion || !p.boots.isDue() {
		return nil
	}
	going, held := p.wanted.outdated(p.current.Out)
	booting := slices.DeleteFunc(awsapi.Without(p.current.Out.ids(), slices.Concat(going, held)), func(id string) bool {
		_, joined := nodes[id]
		return joined
	})
	if failures := p.boots.read(ctx, p.c, booting); len(failures) > 0 {
		return failures[0]
	}
	return nil
}

func (p *pool) nodes(ctx context.Context) (map[string]kubeapi.Node, error) {
	if p.wanted.Role == nodeconfig.Bastion {
		return nil, nil
	}
	api, err := p.c.API(ctx)
	if err != nil {
		return nil, err
	}
	return nodesByInstance(ctx, api)
}

func (p *pool) Grow(ctx context.Context, size int) error { return p.resize(ctx, int32(size)) }

func (p *pool) resize(ctx context.Context, size int32) error {
	_, err := p.c.scaling().UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: new(string(p.current.ID)), DesiredCapacity: &size, MaxSize: new(max(size, p.wanted.MaxSize)),
	})
	return err
}

func (p *pool) Drain(ctx context.Context, instances []string) error {
	p.drained = instances
	if err := p.c.drain(ctx, &p.current, instances, p.wanted.DrainTimeout); err != nil {
		return err
	}
	if p.wanted.Role == nodeconfig.ControlPlane {
		p.c.Etcd().StepDown(ctx, p.current.Name)
	}
	return nil
}

func (p *pool) Terminate(ctx context.Context, instance string, shrink bool) error {
	p.terminated = append(p.terminated, instance)
	if err := p.c.terminate(ctx, instance, shrink); err != nil {
		return err
	}
	if left := awsapi.Without(p.drained, p.terminated); len(left) > 0 {
		return nil
	}
	return p.c.endDrain(ctx, p.current, p.terminated)
}
