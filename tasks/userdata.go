package tasks

import (
	"context"
	"encoding/json"
	"path"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/store"
)

// UserData is the MIME document that a group's machines boot from. Its output is that document.
//
// Its ID is the hash of what it is made from and not of the document, so that a
// planner whose bootstrap script is worded differently replaces no machine.
type UserData struct {
	Boot   nodeconfig.Boot                           `plan:"boot,replace,detail"`
	Config engine.Value[engine.ID[NodeupConfig]]     `plan:"nodeupConfig,replace"`
	Nodeup engine.Value[map[string]nodeconfig.Asset] `plan:"nodeup,replace,detail"` // by architecture
	Parts  []userdata.Part                           `plan:"parts,replace"`
	// Content is set by AddUserData.
	Content engine.Value[string] `plan:"content,writeonly,detail"`
	// Check, if set, judges the document, and its preview.
	Check func(document string) error `plan:"-"`
}

type userDataObject = engine.Object[UserData, string]

type userDataInputs struct {
	Boot   nodeconfig.Boot             `json:"boot"`
	Nodeup map[string]nodeconfig.Asset `json:"nodeup"`
	Parts  []userdata.Part             `json:"parts,omitempty"`
}

type userDataRecord struct {
	userDataInputs
	Content string `json:"content"`
	// NetworkPolicy says that this user data's nodeup enforces NetworkPolicy. It is copied from the pins, since machines outlast those.
	NetworkPolicy bool `json:"networkPolicy,omitempty"`
}

const userDataRecords store.Table[userDataRecord] = "userdata"

// AddUserData declares a group's user data. Unlike the document's Contents, the preview can be peeked at before it is stored.
func AddUserData(scope *engine.Scope[*store.Store], data UserData, origin engine.Origin) (Document[UserData], engine.Value[string]) {
	whole := engine.Whole(data)
	preview := engine.Map(whole, UserData.render)
	data.Content = engine.Preview(preview)
	task := engine.Add(scope, data.Boot.Group, data).From(origin)
	return Document[UserData]{ID: engine.After(engine.Map(whole, UserData.id), task), Contents: task.Out()}, preview
}

func (u UserData) inputs() userDataInputs {
	u.Boot.SHA256 = string(u.Config.Get())
	return userDataInputs{u.Boot, u.Nodeup.Get(), u.Parts}
}

func (u UserData) id() (engine.ID[UserData], error) {
	data, err := json.Marshal(u.inputs())
	return engine.ID[UserData](files.Hash(data)), err
}

func (u UserData) render() (string, error) {
	inputs := u.inputs()
	bootstrap, err := userdata.Bootstrap(inputs.Boot, inputs.Nodeup)
	if err != nil {
		return "", err
	}
	document, err := userdata.Render(append(bootstrap, u.Parts...))
	if err == nil && u.Check != nil {
		err = u.Check(document)
	}
	return document, err
}

// Kind implements engine.Kind.
func (UserData) Kind() string { return "UserData" }

// List implements engine.Kind.
func (UserData) List(ctx context.Context, s *store.Store) ([]userDataObject, error) {
	records, err := userDataRecords.ReadAll(ctx, s)
	var objects []userDataObject
	for key, r := range records {
		objects = append(objects, userDataObject{
			ID:   engine.ID[UserData](path.Base(key)),
			Name: path.Dir(key),
			Spec: UserData{
				Boot:   r.Boot,
				Config: engine.Known(engine.ID[NodeupConfig](r.Boot.SHA256)),
				Nodeup: engine.Known(r.Nodeup),
				Parts:  r.Parts,
			},
			Out:  r.Content,
			Uses: uploadsOf(r.Nodeup),
		})
	}
	return objects, err
}

// Create implements engine.Kind.
func (u UserData) Create(ctx context.Context, s *store.Store, request engine.Request) (userDataObject, error) {
	id, err := u.id()
	if err != nil {
		return userDataObject{}, err
	}
	pins, err := Pinned(ctx, s)
	if err != nil {
		return userDataObject{}, err
	}
	record := userDataRecord{userDataInputs: u.inputs(), Content: u.Content.Get(), NetworkPolicy: true}
	for arch := range record.Nodeup {
		record.NetworkPolicy = record.NetworkPolicy && pins[assets.NodeupKey(request.Name, arch)].NetworkPolicy
	}
	err = userDataRecords.Row(path.Join(request.Name, string(id))).Write(ctx, s, record)
	return userDataObject{ID: id, Name: request.Name, Spec: u, Out: u.Content.Get()}, err
}

// BuildsWithoutPolicy returns, by group, the hashes of the builds of nodeup that enforce no NetworkPolicy and that machines may have.
// User data is kept for as long as a machine has it.
func BuildsWithoutPolicy(ctx context.Context, s *store.Store) (map[string][]string, error) {
	records, err := userDataRecords.ReadAll(ctx, s)
	builds := map[string][]string{}
	for _, record := range records {
		if record.NetworkPolicy {
			continue
		}
		for _, build := range record.Nodeup {
			builds[record.Boot.Group] = append(builds[record.Boot.Group], build.SHA256)
		}
	}
	return builds, err
}

// Delete implements engine.Kind.
func (UserData) Delete(ctx context.Context, s *store.Store, object userDataObject) error {
	return userDataRecords.Row(path.Join(object.Name, string(object.ID))).Delete(ctx, s)
}
