package tasks_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
	"github.com/planner/planner/tasks"
)

type scope = *engine.Scope[*store.Store]

type rig struct {
	t       *testing.T
	store   *store.Store
	options engine.Options
}

func newRig(t *testing.T) *rig { return &rig{t: t, store: store.Open(afero.NewMemMapFs(), "/store")} }

func (*rig) Held() error { return nil }

func (r *rig) graph(declare func(scope)) *engine.Graph {
	g := engine.NewGraph("test")
	s := engine.NewScope(g, "store", engine.Known(r.store))
	tasks.Manage(s)
	declare(s)
	return g
}

func (r *rig) plan(declare func(scope)) (engine.Plan, error) {
	plan, _, err := dryrun.Plan(r.t.Context(), r.graph(declare), r.options)
	return plan, err
}

func (r *rig) apply(declare func(scope)) error {
	plan, err := r.plan(declare)
	if err == nil {
		_, err = cloud.Apply(r.t.Context(), r.graph(declare), cloud.Approval{Plan: plan}, r, r.options)
	}
	return err
}

func (r *rig) planText(declare func(scope)) string {
	plan, err := r.plan(declare)
	testrig.Must(r.t, err)
	var text strings.Builder
	testrig.Must(r.t, dryrun.Report{Plan: plan}.WriteText(&text, dryrun.TextOptions{}))
	return text.String()
}

func TestKeypairsWithoutACertificateAreLeftOutOfTheBundle(t *testing.T) {
	r := newRig(t)
	keyset := pki.Keyset{Type: pki.Signing}
	for i := range 7 {
		pair, key, err := pki.Generate(pki.Signing, "sa", time.Now())
		testrig.Must(t, err)
		if i < 5 {
			pair.Public = ""
		}
		keyset.Primary, keyset.Keypairs = pair.ID, append(keyset.Keypairs, pair)
		testrig.Must(t, pki.PrivateKeys.Row(pki.KeyName("sa", pair.ID)).Write(t.Context(), r.store, key))
	}
	testrig.Must(t, pki.Keysets.Row("sa").Write(t.Context(), r.store, keyset))

	listed, err := tasks.Keyset{}.List(t.Context(), r.store)
	testrig.Must(t, err)
	testrig.Equal(t, "the bundle, primary first", listed[0].Out, keyset.Keypairs[6].Public+keyset.Keypairs[5].Public)
	testrig.Contains(t, r.planText(func(s scope) { engine.Add(s, "sa", tasks.Keyset{Type: pki.Signing}) }), "No changes")
}

func TestAnExistingClusterNeverGetsANewCA(t *testing.T) {
	ca := func(inUse bool) func(scope) {
		return func(s scope) { engine.Add(s, "ca", tasks.Keyset{Type: pki.Authority, InUse: engine.Known(inUse)}) }
	}
	const key = "keysets/ca.json"
	for want, damage := range map[string]func(context.Context, *store.Store) error{
		"is corrupt": func(ctx context.Context, s *store.Store) error { return s.Put(ctx, key, nil) },
		"is missing or distrusted": func(ctx context.Context, s *store.Store) error {
			return pki.Keysets.Row("ca").Write(ctx, s, pki.Keyset{})
		},
		"would not trust a new one": func(ctx context.Context, s *store.Store) error { return s.Delete(ctx, key) },
		"private key of its primary": func(ctx context.Context, s *store.Store) error {
			keys, _ := s.List(ctx, "secrets")
			return s.Delete(ctx, "secrets/"+keys[0])
		},
	} {
		r := newRig(t)
		testrig.Must(t, r.apply(ca(false)))
		testrig.Must(t, damage(t.Context(), r.store))
		testrig.Fails(t, r.apply(ca(true)), want, "restore")
	}
}

func TestWhatGoesOnlyWithDestroy(t *testing.T) {
	r := newRig(t)
	cluster := func(protected bool) func(scope) {
		return func(s scope) {
			engine.Add(s, "demo", tasks.Cluster{DeletionProtection: protected})
			engine.Add(s, "ca", tasks.Keyset{Type: pki.Authority})
		}
	}
	nothing := func(scope) {}
	testrig.Must(t, r.apply(cluster(true)))
	testrig.Fails(t, r.apply(nothing), "Cluster/demo: this store belongs", "Keyset/ca: a keyset goes only with `planner destroy`")
	r.options.Destroy = true
	testrig.Fails(t, r.apply(nothing), "deletionProtection is on")
	testrig.Must(t, r.apply(cluster(false)))
	testrig.Must(t, r.apply(nothing))
}

// addressless is a balancer whose address never comes.
type addressless struct{}

func (addressless) Kind() string                 { return "Balancer" }
func (addressless) Address(tasks.Service) string { return "" }
func (addressless) LongestAddress() string       { return "stand-in:443" }

type addresslessObject = engine.Object[addressless, addressless]

func (addressless) List(context.Context, *store.Store) ([]addresslessObject, error) { return nil, nil }
func (addressless) Delete(context.Context, *store.Store, addresslessObject) error   { return nil }
func (addressless) Create(context.Context, *store.Store, engine.Request) (addresslessObject, error) {
	return addresslessObject{ID: "1"}, nil
}

func TestAnAddressThatIsMissingAtApplyIsAnError(t *testing.T) {
	r := newRig(t)
	declare := func(s scope) {
		servers := tasks.Addresses(tasks.APIServer, engine.Add(s, "api", addressless{}))
		tasks.AddNodeupConfig(s, tasks.NodeupConfig{Settings: nodeconfig.Settings{Group: "workers"}, APIServers: servers}, engine.Origin{})
	}
	testrig.Contains(t, r.planText(declare), "apiServers = (known after apply) from Balancer/api")
	testrig.Fails(t, r.apply(declare), "NodeupConfig/workers: Balancer/api has no address for the API server")
}

func group(settings nodeconfig.Settings, parts []userdata.Part) func(scope) {
	return func(s scope) {
		settings.Group = "workers"
		servers := engine.Known([]string{"api:443"})
		config := tasks.AddNodeupConfig(s, tasks.NodeupConfig{Settings: settings, APIServers: servers}, engine.Origin{})
		tasks.AddUserData(s, tasks.UserData{Boot: nodeconfig.Boot{Group: "workers"}, Config: config.ID, Parts: parts}, engine.Origin{})
	}
}

func TestEmptyAndAbsentAreEqual(t *testing.T) {
	r := newRig(t)
	testrig.Must(t, r.apply(group(nodeconfig.Settings{}, nil)))
	empty := nodeconfig.Settings{Labels: map[string]string{}, Taints: []string{}}
	testrig.Contains(t, r.planText(group(empty, []userdata.Part{})), "No changes")
}

func TestADamagedNodeConfigIsNamedAndWrittenAgain(t *testing.T) {
	r, declare := newRig(t), group(nodeconfig.Settings{}, nil)
	testrig.Must(t, r.apply(declare))
	keys, err := r.store.List(t.Context(), "nodeconfigs")
	testrig.Must(t, err)
	intact, err := r.store.Get(t.Context(), "nodeconfigs/"+keys[0])
	testrig.Must(t, err)
	testrig.Must(t, r.store.Put(t.Context(), "nodeconfigs/"+keys[0], []byte(strings.Replace(string(intact), "api:443", "evil:443", 1))))

	testrig.Contains(t, r.planText(declare), "tampered with or damaged", `["evil:443"] -> ["api:443"]`)
	testrig.Must(t, r.apply(declare))
	repaired, err := r.store.Get(t.Context(), "nodeconfigs/"+keys[0])
	testrig.Must(t, err)
	testrig.Equal(t, "the config", string(repaired), string(intact))
}
