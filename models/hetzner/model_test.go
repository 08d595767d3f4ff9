package hetzner_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/providers/hetzner/hetznerrig"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
	hetznermodel "github.com/planner/planner/models/hetzner"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
	"github.com/planner/planner/tasks/hetzner"
)

// A world is a project whose servers do not run, and a spec for it.
type world struct {
	*hetznerrig.Project
	t          *testing.T
	spec       string
	fs         afero.Fs
	store      *store.Store
	fuse       testrig.Fuse
	nodes      hetznerrig.Nodes
	pause      time.Duration
	runOptions rollout.RunOptions
}

func newWorld(t *testing.T, provider, groups string) *world {
	t.Parallel()
	w := &world{Project: hetznerrig.New(t), t: t, fs: afero.NewMemMapFs(), pause: time.Millisecond, spec: `
apiVersion: planner/v1
kind: Cluster
metadata: {name: edge}
spec:
  provider: {hetzner: {location: fsn1, cloudController: false, csiDriver: false, ` + provider + `}}
  network: {apiAccess: [203.0.113.0/24], sshAccess: [203.0.113.0/24]}
  kubernetes: {version: 1.34.3}
  nodeGroups: [{name: control, role: control-plane, count: 3, machineType: cx23}, ` + groups + `]`}
	w.store = store.Open(w.fs, "/store")
	w.nodes.Cluster = testrig.NewCluster(&w.fuse)
	w.nodes.Cluster.Exists = func(name string) bool { return w.Servers()[name].ID != 0 }
	for arch, machine := range map[string]string{"amd64": "\x3e", "arm64": "\xb7"} {
		elfHeader := "\x7fELF\x02\x01\x01" + strings.Repeat("\x00", 11) + machine + "\x00\x01" + strings.Repeat("\x00", 43)
		testrig.Must(t, afero.WriteFile(w.fs, arch, []byte(elfHeader), 0o755))
		for i, version := range []string{"1.34.3", "1.34.3", "1.34.2", "1.35.0", "1.36.0"} {
			for _, download := range (assets.Release{Version: version, Arch: arch, K3s: i == 0}).Downloads(nodeconfig.ControlPlane) {
				testrig.Must(t, afero.WriteFile(w.fs, "/assets/"+download.Key, []byte(download.Key), 0o755))
			}
		}
	}
	return w
}

func (w *world) edit(from, to string) {
	testrig.Contains(w.t, w.spec, from)
	w.spec = strings.Replace(w.spec, from, to, 1)
}

func (*world) Held() error { return nil }

// noAPIServer leaves the cluster's inside out of every plan.
func noAPIServer(context.Context) (*rest.Config, error) { return nil, engine.ErrNotYet }

func (w *world) load() *models.Cluster {
	loader := models.Loader{Providers: []models.Rules{hetznermodel.Rules{}}}
	cluster, err := loader.Load([]models.Source{{Name: "c.yaml", Data: []byte(w.spec)}})
	testrig.Must(w.t, err)
	return cluster
}

// start does what the command line does ahead of a plan.
func (w *world) start() (*hetzner.Client, models.Model) {
	cluster := w.load()
	client := w.newClient(cluster)
	testrig.Must(w.t, client.CheckClaim(w.t.Context()))
	return client, w.build(cluster, client)
}

func (w *world) newClient(cluster *models.Cluster) *hetzner.Client {
	return &hetzner.Client{
		Project: w.Open("edge", &w.fuse, w.pause),
		Store:   w.store,
		Layout:  hetznermodel.Layout(cluster.Spec),
		Nodes:   &w.nodes,
		Run:     rollout.Run{RunOptions: w.runOptions},
	}
}

func (w *world) build(cluster *models.Cluster, client *hetzner.Client) models.Model {
	cluster.RunOptions = w.runOptions
	host := nodes.Host{FS: w.fs, AssetsFolder: "/assets", Nodeup: func(arch string) string { return arch }}
	model, err := hetznermodel.Build(cluster, hetznermodel.Options{Client: client, APIConfig: noAPIServer, Host: host})
	testrig.Must(w.t, err)
	return model
}

// checkedPlan plans as the lifecycle does.
func checkedPlan(ctx context.Context, client *hetzner.Client, model models.Model) (engine.Plan, error) {
	plan, _, err := dryrun.Plan(ctx, model.Graph, engine.Options{Concurrency: 16})
	if err != nil {
		return plan, client.ExplainFailure(ctx, err)
	}
	return plan, client.CheckPlan(ctx, plan)
}

func (w *world) plan() string {
	client, model := w.start()
	plan, err := checkedPlan(w.t.Context(), client, model)
	testrig.Must(w.t, err)
	rollout.NameGroupsThatRollTogether(plan.Changes, w.load().Spec.Rollout.MaxGroups)
	var text strings.Builder
	testrig.Must(w.t, dryrun.Report{Cluster: "edge", Plan: plan}.WriteText(&text, dryrun.TextOptions{}))
	return text.String()
}

func (w *world) apply() error {
	ctx, options := w.t.Context(), engine.Options{Concurrency: 16}
	client, model := w.start()
	testrig.Must(w.t, client.CheckClaim(ctx)) // again, with the lock
	plan, err := checkedPlan(ctx, client, model)
	if err == nil {
		client.StoreID, err = w.store.EnsureID(ctx)
	}
	if err == nil {
		_, err = cloud.Apply(ctx, model.Graph, cloud.Approval{Plan: plan, Destructive: true}, w, options)
	}
	return err
}

func (w *world) converge() {
	w.t.Helper()
	testrig.Must(w.t, w.apply())
	w.runOptions.Replace, w.runOptions.Rotation = nil, pki.Rotation{}
	testrig.Equal(w.t, "the violations", w.nodes.Cluster.Violations, nil)
	testrig.Equal(w.t, "the next plan", w.plan(), "No changes for edge.\n")
}

func (w *world) deleteServer(name string) {
	testrig.Must(w.t, w.Open("edge", &w.fuse, w.pause).DeleteServer(w.t.Context(), hetznerapi.Server{ID: w.Servers()[name].ID}))
}

func TestFiftyServersKeepWithinTheRateLimit(t *testing.T) {
	for _, mode := range []string{"internal", "public"} {
		t.Run(mode, func(t *testing.T) {
			const groups = "{name: web, count: 35, machineType: cx33}, {name: arm, count: 12, machineType: cax21}"
			w := newWorld(t, "communication: "+mode, groups)
			w.pause, w.Delay = 100*time.Millisecond, 150*time.Millisecond // so that each action takes two polls
			testrig.Must(t, w.apply())
			creating, _ := w.Requests()
			testrig.Contains(t, w.plan(), "No changes")
			planning, _ := w.Requests()
			w.edit("count: 35", "count: 34")
			testrig.Lacks(t, w.plan(), "No changes")
			changing, _ := w.Requests()
			t.Logf("%d requests to create, %d to plan nothing, and %d to plan a change", len(creating), len(planning), len(changing))
			if len(creating) > 300 || len(planning) > 20 || len(changing) > 30 || len(w.Servers()) != 50 {
				t.Fatal(creating, planning, changing)
			}
		})
	}
}

func TestGrowingPastAPlacementGroupMovesNoServer(t *testing.T) {
	w := newWorld(t, "", "{name: web, count: 10, machineType: cx33}")
	w.converge()
	before := w.Servers()
	w.edit("count: 10", "count: 60") // and past a page of servers
	w.converge()
	for name, server := range before {
		testrig.Equal(t, name, w.Servers()[name].ID, server.ID)
	}
	testrig.Equal(t, "the peers of a control plane", len(w.nodes.Peers["edge-control-1"]), 63+2) // and a spare for each group
	w.edit("count: 60", "count: 2")
	w.converge()
	testrig.Equal(t, "the peers of a control plane", len(w.nodes.Peers["edge-control-1"]), 5+2)
	testrig.Lacks(t, strings.Join(w.Inventory(), " ")+" ", "edge-web-3 ")
}

func TestAServerIsLetInUntilItHasGone(t *testing.T) {
	w := newWorld(t, "communication: public", "{name: web, count: 3, machineType: cx33}")
	w.converge()
	rules := func() string { return fmt.Sprint(w.Servers()["edge-control-1"].Rules) }
	leaver := w.Servers()["edge-web-3"].PublicNet.IPv4.IP + "/32"
	w.edit("count: 3, machineType: cx33", "count: 1, machineType: cx33")
	w.Fail("DELETE /servers/{id}", "protected")
	testrig.Fails(t, w.apply(), "protected")
	testrig.Contains(t, rules(), leaver)
	w.converge()
	testrig.Lacks(t, rules(), leaver)
}

func TestARenamedGroupNeedsRoomBesideTheOldOne(t *testing.T) {
	w := newWorld(t, "", "{name: web, count: 2, addressBlock: 7, machineType: cx33}")
	w.converge()
	w.edit("name: web", "name: shop")
	testrig.Fails(t, w.apply(), "edge-web-1 has 10.0.7.1")
	w.edit("count: 2, addressBlock: 7", "count: 95, addressBlock: 8")
	testrig.Fails(t, w.apply(), "lacks room for 1 of them")
}

func TestTheOrderOfGroupsMeansNothing(t *testing.T) {
	const web, batch = "{name: web, machineType: cx33}", "{name: batch, machineType: cx43}"
	w := newWorld(t, "", web+", "+batch)
	w.converge()
	w.edit(web+", "+batch, batch+", "+web)
	testrig.Contains(t, w.plan(), "No changes")
}

func TestWhatMayPassIsRetriedAndAQuotaIsNot(t *testing.T) {
	w := newWorld(t, "", "{name: web, machineType: cx33}")
	w.Fail("POST /servers", "resource_limit_exceeded")
	testrig.Fails(t, w.apply(), "edge-control-1", "raise the project's limit")
	for _, create := range []string{"networks", "firewalls", "servers", "servers/{id}/actions/attach_to_network"} {
		w.Fail("POST /"+create, "locked", "conflict", hetznerrig.LostAnswer)
	}
	w.converge()
	testrig.Equal(t, "the servers", len(w.Servers()), 4)
	testrig.Equal(t, "the initialisations", len(w.nodes.Cluster.Initialisers), 1)
}

func TestALostAnswerMakesNoSecondObject(t *testing.T) {
	w := newWorld(t, "", "{name: web, machineType: cx33}")
	for _, sort := range []string{"networks", "firewalls", "ssh_keys", "placement_groups", "primary_ips", "load_balancers"} {
		w.Fail("POST /"+sort, hetznerrig.LostAnswer)
	}
	w.converge()
}

func TestTheLimiterGoesByWhatOthersHaveSpent(t *testing.T) {
	w := newWorld(t, "", "")
	project := w.Open("edge", &w.fuse, w.pause)
	w.Spend(2)
	for range 4 {
		_, err := project.Networks(t.Context())
		testrig.Must(t, err)
	}
	_, throttled := w.Requests()
	testrig.Equal(t, "the requests over the limit", throttled, 0)
}

func TestWhatHetznerLacksIsRefusedInThePlan(t *testing.T) {
	for want, edits := range map[string][]string{
		`there is no server type cx32; did you mean`:                 {"cx33", "cx32"},
		"cx23 is not to be had in ash":                               {"fsn1", "ash"},
		"no image debian-9 for amd64":                                {"cx33", "cx33, image: debian-9"},
		"no MicroOS snapshot for amd64; `planner image build` makes": {"fsn1", "fsn1, os: microos", "1.34.3", "1.34.3, distribution: k3s"},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, "", "{name: web, machineType: cx33}")
			w.spec = strings.NewReplacer(edits...).Replace(w.spec)
			testrig.Fails(t, w.apply(), "c.yaml:9:", want)
			testrig.Equal(t, "the project", w.Inventory(), nil)
		})
	}
}

func TestChangesBehindPlannersBack(t *testing.T) {
	w := newWorld(t, "", "{name: web, machineType: cx33}")
	w.converge()
	w.Edit("edge-web-1", func(s *hetznerrig.Server) { s.Location.Name = "" })
	testrig.Contains(t, w.plan(), "No changes")
	w.Edit("edge-web-1", func(s *hetznerrig.Server) { s.ServerType.Name = "cx43" })
	testrig.Contains(t, w.plan(), `"of the type cx43" -> "running"`, "replaces 1 of 1 machines")
	w.edit("cx33", "cx43")
	w.converge()

	w.deleteServer("edge-control-1")
	w.converge()
	testrig.Equal(t, "the initialisations", len(w.nodes.Cluster.Initialisers), 1)
	w.deleteServer("edge-control-1")
	w.deleteServer("edge-control-2")
	testrig.Fails(t, w.apply(), "etcd has no quorum with 1 of its 3")
	w.deleteServer("edge-control-3")
	testrig.Fails(t, w.apply(), "an empty cluster is never started")
}

func TestATokenOfAnotherProjectIsRefused(t *testing.T) {
	w := newWorld(t, "", "")
	w.converge()
	client := &hetzner.Client{Project: hetznerrig.New(t).Open("edge", &w.fuse, w.pause), Store: w.store}
	testrig.Fails(t, client.CheckClaim(t.Context()), "is not in the project that HCLOUD_TOKEN is for")
}
