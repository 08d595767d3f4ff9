package cluster_test

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/lease"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
)

// A toyCloud has an account for each token, and holds boxes. It is all that the toy provider talks to.
type toyCloud struct {
	mutex    sync.Mutex
	accounts map[string]map[string]box
}

// A toyClient is one account.
type toyClient struct {
	cloud *toyCloud
	token string
}

func (c *toyClient) edit(change func(boxes map[string]box)) error {
	c.cloud.mutex.Lock()
	defer c.cloud.mutex.Unlock()
	boxes, known := c.cloud.accounts[c.token]
	if !known {
		return fmt.Errorf("the token %q is refused", c.token)
	}
	change(boxes)
	return nil
}

// A box is the toy provider's one kind.
type box struct {
	Owner string `plan:"owner,replace"`
}

type boxObject = engine.Object[box, struct{}]

func (box) Kind() string { return "toy.Box" }

func (box) List(_ context.Context, c *toyClient) (all []boxObject, _ error) {
	err := c.edit(func(boxes map[string]box) {
		for name, b := range boxes {
			all = append(all, boxObject{ID: engine.ID[box](name), Name: name, Spec: b})
		}
	})
	return all, err
}

func (b box) Create(_ context.Context, c *toyClient, request engine.Request) (boxObject, error) {
	err := c.edit(func(boxes map[string]box) { boxes[request.Name] = b })
	return boxObject{ID: engine.ID[box](request.Name), Name: request.Name, Spec: b}, err
}

func (box) Delete(_ context.Context, c *toyClient, object boxObject) error {
	return c.edit(func(boxes map[string]box) { delete(boxes, object.Name) })
}

func (box) Review(proposal engine.Proposal[box, struct{}]) engine.Verdict {
	return engine.Verdict{Destructive: proposal.Action == engine.Delete}
}

type toySettings struct {
	Boxes int `json:"boxes"`
}

type toyProvider struct{ cloud *toyCloud }

func (toyProvider) Name() string          { return "toy" }
func (toyProvider) Traits() models.Traits { return models.Traits{} }
func (toyProvider) NewSettings() any      { return &toySettings{} }

func (toyProvider) SetDefaults(spec *models.Spec) {
	settings := spec.Provider.Settings.(*toySettings)
	settings.Boxes = cmp.Or(settings.Boxes, 1)
}

func (toyProvider) Validate(v models.Validator) {
	if v.Cluster.Spec.Provider.Settings.(*toySettings).Boxes < 0 {
		v.Errorf("spec.provider.toy.boxes", "there cannot be fewer than none")
	}
}

func (p toyProvider) NewBackend(request *cluster.Request) cluster.Backend {
	return &toyBackend{request: request, cloud: p.cloud, client: engine.Unknown[*toyClient]()}
}

type toyBackend struct {
	request *cluster.Request
	cloud   *toyCloud
	client  engine.Value[*toyClient]
	store   *store.Store
}

func (b *toyBackend) Connect(context.Context) (found cluster.Location, err error) {
	b.client = engine.Known(&toyClient{cloud: b.cloud, token: b.request.Environment.Get("TOY_TOKEN")})
	if found.Store, err = b.request.StoreOrDefault(); err != nil {
		return found, err
	}
	b.store, err = b.request.StoreAt(found.Store)
	return found, err
}

func (b *toyBackend) graph(boxes int) *engine.Graph {
	name := b.request.Spec.Metadata.Name
	g := engine.NewGraph(name)
	scope := engine.NewScope(g, "toy", b.client)
	engine.Manage(scope, box{})
	for i := range boxes {
		engine.Add(scope, strconv.Itoa(i+1), box{Owner: name})
	}
	return g
}

func (b *toyBackend) Model() (models.Model, error) {
	b.request.Warn("a toy is no cluster")
	return models.Model{Graph: b.graph(b.request.Spec.Spec.Provider.Settings.(*toySettings).Boxes)}, nil
}

func (b *toyBackend) PrepareDestroy(context.Context) (cluster.Destruction, error) {
	return cluster.Destruction{Graph: b.graph(0), Finish: b.store.DeleteID}, nil
}

func (b *toyBackend) Lock(ctx context.Context, operation cluster.Operation) (store.Lock, error) {
	return b.store.Lock(ctx, string(operation), b.request.WaitingForLock)
}

func (b *toyBackend) Claim(ctx context.Context) error {
	_, err := b.store.EnsureID(ctx)
	return err
}

func (b *toyBackend) Lease() (lease.Medium, error)                 { return b.store.Lease(), nil }
func (*toyBackend) CheckClaim(context.Context) error               { return nil }
func (*toyBackend) FinishApply(context.Context) error              { return nil }
func (*toyBackend) Status(context.Context) (cluster.Status, error) { return cluster.Status{}, nil }
