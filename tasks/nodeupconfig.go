package tasks

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/store"
)

// A NodeupConfig is what a group's machines are configured from. It is stored
// under its SHA-256, which is its ID, and kept while anything refers to it.
type NodeupConfig struct {
	nodeconfig.Settings `plan:",replace"`

	APIServers engine.Value[[]string]                    `plan:"apiServers,replace"`
	Trust      map[string]engine.Value[string]           `plan:"trust,replace,detail"`
	Assets     engine.Value[map[string]nodeconfig.Asset] `plan:"assets,replace,detail"`
	Rotating   engine.Value[string]                      `plan:"rotating,replace,detail"`
	// SHA256 is set by AddNodeupConfig. Comparing it finds a stored config that has been tampered with.
	SHA256 engine.Value[string] `plan:"sha256,replace"`
}

type nodeupConfigObject = engine.Object[NodeupConfig, struct{}]

// A Document is something that a machine reads, and the ID that it is stored under.
type Document[R any] struct {
	// ID is known in a plan whenever the contents are, so a plan shows exactly which machines they affect.
	ID       engine.Value[engine.ID[R]]
	Contents engine.Value[string]
}

// AddNodeupConfig declares a group's config.
func AddNodeupConfig(scope *engine.Scope[*store.Store], config NodeupConfig, origin engine.Origin) Document[NodeupConfig] {
	contents := engine.Map(engine.Whole(config), NodeupConfig.marshal)
	config.SHA256 = hashOf[string](contents)
	task := engine.Add(scope, config.Group, config).From(origin)
	return Document[NodeupConfig]{
		ID:       engine.After(hashOf[engine.ID[NodeupConfig]](contents), task),
		Contents: engine.After(contents, task),
	}
}

// hashOf has a stand-in of its own, so that a preview is never hashed.
func hashOf[T ~string](contents engine.Value[string]) engine.Value[T] {
	hash := engine.Map(contents, func(text string) (T, error) { return T(files.Hash([]byte(text))), nil })
	return engine.StandIn(hash, T(strings.Repeat("0", 64)))
}

func (c NodeupConfig) marshal() (string, error) {
	config := nodeconfig.Config{
		Settings:   c.Settings,
		APIServers: c.APIServers.Get(),
		Trust:      map[string]string{},
		Assets:     c.Assets.Get(),
		Rotating:   c.Rotating.Get(),
	}
	if len(config.APIServers) == 0 {
		return "", errors.New("the API server has no address")
	}
	for name, bundle := range c.Trust {
		if bundle.Get() == "" {
			return "", fmt.Errorf("the trust bundle of %s is empty", name)
		}
		config.Trust[name] = bundle.Get()
	}
	data, err := config.Marshal()
	return string(data), err
}

// Kind implements engine.Kind.
func (NodeupConfig) Kind() string { return "NodeupConfig" }

// List implements engine.Kind.
func (NodeupConfig) List(ctx context.Context, s *store.Store) ([]nodeupConfigObject, error) {
	keys, err := s.List(ctx, nodeconfig.Folder)
	if err != nil {
		return nil, err
	}
	var objects []nodeupConfigObject
	for _, key := range keys {
		group := path.Dir(key)
		hash, isConfig := strings.CutSuffix(path.Base(key), ".json")
		if !isConfig {
			continue
		}
		data, err := s.Get(ctx, nodeconfig.Key(group, hash))
		if err != nil {
			return nil, err
		}
		// A damaged file shows as a difference, and is written again. An intact one that does not parse is a newer planner's.
		config, err := nodeconfig.Parse[nodeconfig.Config](data)
		if err != nil && files.Hash(data) == hash {
			return nil, fmt.Errorf("%s: %w; use a newer planner", s.Locate(nodeconfig.Key(group, hash)), err)
		}
		object := nodeupConfigObject{ID: engine.ID[NodeupConfig](hash), Name: group, Uses: uploadsOf(config.Assets)}
		object.Spec = NodeupConfig{
			Settings:   config.Settings,
			APIServers: engine.Known(config.APIServers),
			Trust:      map[string]engine.Value[string]{},
			Assets:     engine.Known(config.Assets),
			Rotating:   engine.Known(config.Rotating),
			SHA256:     engine.Known(files.Hash(data)),
		}
		for name, bundle := range config.Trust {
			object.Spec.Trust[name] = engine.Known(bundle)
			object.Uses = append(object.Uses, engine.ID[Keyset](name))
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// Create implements engine.Kind.
func (c NodeupConfig) Create(ctx context.Context, s *store.Store, request engine.Request) (nodeupConfigObject, error) {
	contents, err := c.marshal()
	if err != nil {
		return nodeupConfigObject{}, err
	}
	hash := files.Hash([]byte(contents))
	object := nodeupConfigObject{ID: engine.ID[NodeupConfig](hash), Name: request.Name, Spec: c}
	return object, s.Put(ctx, nodeconfig.Key(request.Name, hash), []byte(contents))
}

// Delete implements engine.Kind.
func (NodeupConfig) Delete(ctx context.Context, s *store.Store, object nodeupConfigObject) error {
	return s.Delete(ctx, nodeconfig.Key(object.Name, string(object.ID)))
}

// Review implements engine.Reviewer.
func (c NodeupConfig) Review(p engine.Proposal[NodeupConfig, struct{}]) (verdict engine.Verdict) {
	if p.Action == engine.Replace && p.Current.Spec.SHA256.Get() != string(p.Current.ID) {
		verdict.Notes = []string{"the stored file does not match the hash in its name: it has been tampered with or damaged"}
		return verdict
	}
	had := p.Current.Spec
	// k3s's servers must agree on whether its own cloud controller runs, or a new one exits as it joins.
	if p.Action == engine.Replace && had.K3s && had.Role == nodeconfig.ControlPlane && had.Cloud != c.Cloud {
		verdict.Refusal = "on k3s, cloudController cannot change, since a new control plane could not join the others; put it back"
	}
	return verdict
}
