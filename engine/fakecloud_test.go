package engine_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

var errKilled = errors.New("killed")

// fakeCloud has the habits of a real API: idempotency tokens that replay and
// outlive their objects, lists that lag, and deletes refused while in use.
type fakeCloud struct {
	mutex   sync.Mutex
	objects map[string]row
	listed  map[string]row // what List shows while it lags
	tokens  map[string]string
	log     []string
	// killAt counts down half-writes: one before a write lands and one before its reply.
	killAt int
	dead   bool
	// fail, if set, may fail a call before it has any effect.
	fail func(call string) error
}

type row struct {
	kind, id, name, parent, shape, label string
	version                              int
}

func newFakeCloud() *fakeCloud {
	return &fakeCloud{objects: map[string]row{}, tokens: map[string]string{}}
}

func (c *fakeCloud) lag()    { c.listed = maps.Clone(c.objects) }
func (c *fakeCloud) settle() { c.listed, c.killAt, c.dead = nil, 0, false }

func (c *fakeCloud) survives() bool {
	c.killAt--
	c.dead = c.dead || c.killAt == 0
	return !c.dead
}

func (c *fakeCloud) write(call string, effect func() (row, error)) (row, error) {
	if c.fail != nil {
		if err := c.fail(call); err != nil {
			return row{}, err
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.survives() {
		return row{}, errKilled
	}
	r, err := effect()
	if err == nil {
		c.log = append(c.log, call)
	}
	if !c.survives() {
		return row{}, errKilled
	}
	return r, err
}

func (c *fakeCloud) create(r row, request engine.Request) (row, error) {
	return c.write("create "+request.Name, func() (row, error) {
		if id, used := c.tokens[request.Token]; used {
			if earlier, alive := c.objects[id]; alive {
				return earlier, nil
			}
			return row{}, engine.ErrTokenSpent
		}
		if _, ok := c.objects[r.parent]; r.parent != "" && !ok {
			return row{}, engine.NotVisible(fmt.Errorf("no such network %s", r.parent))
		}
		r.id, r.name = fmt.Sprintf("%s-%03d", r.kind, len(c.tokens)), request.Name
		c.objects[r.id], c.tokens[request.Token] = r, r.id
		return r, nil
	})
}

func (c *fakeCloud) relabel(id, name, label string) (row, error) {
	return c.write("update "+name, func() (row, error) {
		r, ok := c.objects[id]
		if !ok {
			return row{}, engine.NotVisible(fmt.Errorf("no such object %s", id))
		}
		r.label, r.version = label, r.version+1
		c.objects[id] = r
		return r, nil
	})
}

func (c *fakeCloud) remove(id, name string) error {
	_, err := c.write("delete "+name, func() (row, error) {
		for _, other := range c.objects {
			if other.parent == id {
				return row{}, engine.InUse(fmt.Errorf("in use by %s", other.id))
			}
		}
		delete(c.objects, id)
		return row{}, nil
	})
	return err
}

func list[T any](c *fakeCloud, kind string, convert func(row) T) ([]T, error) {
	if c.fail != nil {
		if err := c.fail("list " + kind); err != nil {
			return nil, err
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	visible := c.objects
	if c.listed != nil {
		visible = c.listed
	}
	var objects []T
	for _, r := range visible {
		if r.kind == kind {
			objects = append(objects, convert(r))
		}
	}
	return objects, nil
}

// describe returns each object as "name shape label parent's-name", sorted.
func (c *fakeCloud) describe() []string {
	var lines []string
	for _, r := range c.objects {
		lines = append(lines, fmt.Sprint(r.name, " ", r.shape, " ", r.label, " ", c.objects[r.parent].name))
	}
	slices.Sort(lines)
	return lines
}

type network struct {
	CIDR  string               `plan:"cidr,replace"`
	Label engine.Value[string] `plan:"label,update"`
}

type networkObject = engine.Object[network, int]

func toNetwork(r row) networkObject {
	return networkObject{ID: engine.ID[network](r.id), Name: r.name, Out: r.version, Spec: network{r.shape, engine.Known(r.label)}}
}

func (network) Kind() string { return "Network" }

func (network) List(_ context.Context, c *fakeCloud) ([]networkObject, error) {
	return list(c, "net", toNetwork)
}

func (n network) Create(_ context.Context, c *fakeCloud, request engine.Request) (networkObject, error) {
	r, err := c.create(row{kind: "net", shape: n.CIDR, label: n.Label.Get()}, request)
	return toNetwork(r), err
}

func (n network) Update(_ context.Context, c *fakeCloud, o networkObject) (networkObject, error) {
	r, err := c.relabel(string(o.ID), o.Name, n.Label.Get())
	return toNetwork(r), err
}

func (network) Delete(_ context.Context, c *fakeCloud, o networkObject) error {
	return c.remove(string(o.ID), o.Name)
}

type server struct {
	Network engine.Value[engine.ID[network]] `plan:"network,replace"`
	Size    string                           `plan:"size,replace"`
	Label   engine.Value[string]             `plan:"label,update"`
	Verdict engine.Verdict                   `plan:"-"`
	OnReady func(context.Context) error      `plan:"-"`
}

type serverObject = engine.Object[server, *fakeCloud]

func (c *fakeCloud) toServer(r row) serverObject {
	return serverObject{ID: engine.ID[server](r.id), Name: r.name, Out: c, Spec: server{
		Network: engine.Known(engine.ID[network](r.parent)), Size: r.shape, Label: engine.Known(r.label),
	}}
}

func (server) Kind() string { return "Server" }

func (server) List(_ context.Context, c *fakeCloud) ([]serverObject, error) {
	return list(c, "srv", c.toServer)
}

func (s server) Create(_ context.Context, c *fakeCloud, request engine.Request) (serverObject, error) {
	r, err := c.create(row{kind: "srv", parent: string(s.Network.Get()), shape: s.Size, label: s.Label.Get()}, request)
	return c.toServer(r), err
}

func (s server) Update(_ context.Context, c *fakeCloud, o serverObject) (serverObject, error) {
	r, err := c.relabel(string(o.ID), o.Name, s.Label.Get())
	return c.toServer(r), err
}

func (server) Delete(_ context.Context, c *fakeCloud, o serverObject) error {
	return c.remove(string(o.ID), o.Name)
}

func (s server) Ready(ctx context.Context, _ *fakeCloud, _ serverObject) error {
	if s.OnReady == nil {
		return nil
	}
	return s.OnReady(ctx)
}

func (s server) Review(engine.Proposal[server, *fakeCloud]) engine.Verdict { return s.Verdict }

type scope = *engine.Scope[*fakeCloud]

func (c *fakeCloud) graph(declare func(scope)) *engine.Graph {
	g := engine.NewGraph("test")
	s := engine.NewScope(g, "cloud", engine.Known(c))
	engine.Manage(s, network{})
	engine.Manage(s, server{})
	declare(s)
	return g
}

type heldLock struct{}

func (heldLock) Held() error { return nil }

var quick = engine.Options{RetryFor: 2 * time.Millisecond}

func apply(ctx context.Context, g *engine.Graph, options engine.Options) error {
	plan, _, err := dryrun.Plan(ctx, g, options)
	if err == nil {
		_, err = cloud.Apply(ctx, g, cloud.Approval{Plan: plan}, heldLock{}, options)
	}
	return err
}
