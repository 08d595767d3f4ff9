package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
)

// A tenant is one cluster of the toy provider, with an account and a store of its own.
type tenant struct {
	t       *testing.T
	name    string
	cloud   *toyCloud
	options cluster.Options
	// outcomes are those of the plans that it has applied.
	outcomes []string
}

func newCloud() *toyCloud { return &toyCloud{accounts: map[string]map[string]box{}} }

func newTenant(t *testing.T, cloud *toyCloud, name string) *tenant {
	cloud.accounts["token of "+name] = map[string]box{}
	tenant := &tenant{t: t, name: name, cloud: cloud}
	tenant.options = cluster.Options{
		Providers:   []cluster.Provider{toyProvider{cloud}},
		FS:          afero.NewOsFs(),
		Environment: environment.Of(map[string]string{"TOY_TOKEN": "token of " + name, "PLANNER_STORE": t.TempDir()}),
		OnEvent: func(event cluster.Event) {
			if ended, ok := event.(cluster.Ended); ok {
				tenant.outcomes = append(tenant.outcomes, ended.Outcome)
			}
		},
	}
	return tenant
}

func (n *tenant) sources(settings string) []models.Source {
	const spec = "apiVersion: planner/v1\nkind: Cluster\nmetadata: {name: %s}\nspec:\n  provider:\n    toy: {%s}\n"
	return []models.Source{{Name: "toy.yaml", Dir: ".", Data: fmt.Appendf(nil, spec, n.name, settings)}}
}

func (n *tenant) open(boxes int) *cluster.Cluster {
	c, err := cluster.Open(n.sources(fmt.Sprint("boxes: ", boxes)), n.options)
	testrig.Must(n.t, err)
	return c
}

func (n *tenant) plan(boxes int) *cluster.Plan {
	plan, err := n.open(boxes).Plan(n.t.Context())
	testrig.Must(n.t, err)
	return plan
}

// expectBoxes looks in the tenant's account, and not through planner.
func (n *tenant) expectBoxes(count int) {
	n.t.Helper()
	want := map[string]box{}
	for i := range count {
		want[strconv.Itoa(i+1)] = box{Owner: n.name}
	}
	n.cloud.mutex.Lock()
	defer n.cloud.mutex.Unlock()
	testrig.Equal(n.t, "the boxes of "+n.name, n.cloud.accounts["token of "+n.name], want)
}

func TestTwentyClustersAtOnce(t *testing.T) {
	const count = 20
	t.Setenv("TOY_TOKEN", "the process's, which no cluster may use")
	cloud := newCloud()
	var tenants []*tenant
	for i := range count {
		tenants = append(tenants, newTenant(t, cloud, fmt.Sprint("c", i)))
	}
	// No apply goes on until all twenty hold their locks, so they are seen to overlap.
	var applying, running sync.WaitGroup
	applying.Add(count)
	for i, n := range tenants {
		arrive := sync.OnceFunc(applying.Done)
		together := func(context.Context, *cluster.Plan) error {
			arrive()
			applying.Wait()
			return nil
		}
		running.Go(func() {
			defer arrive()
			t.Run(n.name, func(t *testing.T) {
				n.t = t
				n.lifecycle(i+1, cluster.Approval{Confirm: together})
			})
		})
	}
	running.Wait()
}

func (n *tenant) lifecycle(boxes int, approval cluster.Approval) {
	t, ctx := n.t, n.t.Context()
	c := n.open(boxes)
	testrig.Equal(t, "the first plan's changes", len(n.plan(boxes).Plan.Changes), boxes)
	n.expectBoxes(0)

	testrig.Must(t, c.Apply(ctx, approval))
	n.expectBoxes(boxes)
	again, err := c.Plan(ctx)
	testrig.Must(t, err)
	testrig.Equal(t, "the second plan's changes", len(again.Plan.Changes), 0)
	testrig.Equal(t, "the warnings of a cluster that is used again", again.Warnings, []string{"a toy is no cluster"})

	testrig.Must(t, c.Destroy(ctx, cluster.Approval{}))
	n.expectBoxes(0)
	testrig.Equal(t, "the outcomes", n.outcomes, []string{"The plan is applied to " + n.name, "The cluster " + n.name + " is gone"})
	left, err := os.ReadDir(n.options.Environment.Get("PLANNER_STORE"))
	testrig.Must(t, err)
	testrig.Equal(t, "what is left of the store", len(left), 0)
}

func TestNothingIsChangedWithoutApproval(t *testing.T) {
	no := errors.New("the answer is no")
	refuse := func(context.Context, *cluster.Plan) error { return no }
	agree := func(context.Context, *cluster.Plan) error { return nil }
	for name, test := range map[string]struct {
		approval cluster.Approval
		boxes    int
		want     string
	}{
		"a plan that cannot be shown":        {cluster.Approval{Show: func(*cluster.Plan) error { return no }}, 3, no.Error()},
		"a plan that is declined":            {cluster.Approval{Confirm: refuse}, 3, no.Error()},
		"a loss with no consent":             {cluster.Approval{}, 1, "--allow-delete"},
		"a loss with only a confirmation":    {cluster.Approval{Confirm: agree}, 1, "--allow-delete"},
		"a loss that is allowed but refused": {cluster.Approval{Confirm: refuse, AllowDestructive: true}, 1, no.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			n := newTenant(t, newCloud(), "shop")
			testrig.Must(t, n.open(2).Apply(t.Context(), cluster.Approval{}))
			testrig.Fails(t, n.open(test.boxes).Apply(t.Context(), test.approval), test.want)
			n.expectBoxes(2)
			testrig.Must(t, n.open(test.boxes).Apply(t.Context(), cluster.Approval{AllowDestructive: true}))
			n.expectBoxes(test.boxes)
		})
	}
}

func TestOneClusterHasOneWriter(t *testing.T) {
	n := newTenant(t, newCloud(), "shop")
	c := n.open(1)
	rival := func(ctx context.Context, _ *cluster.Plan) error {
		testrig.Fails(t, c.Destroy(ctx, cluster.Approval{}), "apply")
		return nil
	}
	testrig.Must(t, c.Apply(t.Context(), cluster.Approval{Confirm: rival}))
	n.expectBoxes(1)
}

func TestASavedPlanIsAppliedOnceAndWhereItWasMade(t *testing.T) {
	n := newTenant(t, newCloud(), "shop")
	file, err := n.plan(2).Save(t.Context())
	testrig.Must(t, err)
	testrig.Equal(t, "its store", file.Input.Store, n.options.Environment.Get("PLANNER_STORE"))

	n.options.Environment = environment.Of(map[string]string{"TOY_TOKEN": "token of shop"})
	saved, err := cluster.OpenSaved(file, n.options)
	testrig.Must(t, err)
	testrig.Must(t, saved.Apply(t.Context(), cluster.Approval{}))
	n.expectBoxes(2)
	testrig.Fails(t, saved.Apply(t.Context(), cluster.Approval{}), "stale")
}

func TestWhatAProviderLacksIsRefusedByName(t *testing.T) {
	n := newTenant(t, newCloud(), "shop")
	_, err := n.open(1).Snapshot(t.Context())
	testrig.Fails(t, err, "planner cannot rotate keys or take snapshots with the provider toy")
	_, err = n.open(1).Machine(t.Context(), "1")
	testrig.Fails(t, err, "planner cannot log in to machines with the provider toy")
	_, _, err = n.open(1).Render(t.Context(), "UserData/web")
	testrig.Fails(t, err, "planner cannot make machines with the provider toy")

	_, err = cluster.Open(n.sources("boxes: -1"), n.options)
	testrig.Fails(t, err, "toy.yaml:6:")
	_, err = cluster.Open(n.sources("boxs: 1"), n.options)
	testrig.Fails(t, err, `did you mean "boxes"`)
	n.options.Rollout.NoRollout = true
	_, err = cluster.Open(n.sources(""), n.options)
	testrig.Fails(t, err, "whose machines planner makes")
}

func TestAnOfflineClusterIsNeverWrittenTo(t *testing.T) {
	n := newTenant(t, newCloud(), "shop")
	n.options.Offline = true
	testrig.Equal(t, "the changes", len(n.plan(2).Plan.Changes), 2)
	testrig.Fails(t, n.open(2).Apply(t.Context(), cluster.Approval{}), "offline")
	_, err := n.plan(2).Save(t.Context())
	testrig.Fails(t, err, "offline")
	n.expectBoxes(0)
}
