package local

import (
	"context"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/local/machines"
)

// A Provisioner is the process on this host that makes and deletes the folders in a cluster's Volumes.
type Provisioner struct {
	Volumes engine.Value[engine.ID[Volumes]] `plan:"volumes,update"`
	// Trust identifies the CAs that its login is made from, so that it follows a rotation.
	Trust engine.Value[string] `plan:"trust,update,detail"`
	State State                `plan:"state,update"`
}

type provisionerObject = engine.Object[Provisioner, struct{}]

func toProvisionerObject(login machines.LoginFacts, running bool) provisionerObject {
	object := provisionerObject{ID: VolumesName, Name: VolumesName, Uses: []engine.Reference{engine.ID[Network](NetworkName)}}
	object.Spec = Provisioner{
		Volumes: engine.Known[engine.ID[Volumes]](VolumesName),
		Trust:   engine.Known(login.Trust),
		State:   stateOf(running),
	}
	return object
}

// Kind implements engine.Kind.
func (Provisioner) Kind() string { return "local.Provisioner" }

// List implements engine.Kind.
func (Provisioner) List(ctx context.Context, c *Client) ([]provisionerObject, error) {
	login, found, running, err := c.Host.Provisioner(ctx)
	if !found {
		return nil, err
	}
	object := toProvisionerObject(login, running)
	if login.Expiring() {
		object.Unfinished = []engine.Work{engine.NeedsUpdate("login", "expiring")}
	}
	return []provisionerObject{object}, err
}

// Create implements engine.Kind.
func (p Provisioner) Create(ctx context.Context, c *Client, _ engine.Request) (provisionerObject, error) {
	return p.Update(ctx, c, provisionerObject{})
}

// Update implements engine.Updater.
func (Provisioner) Update(ctx context.Context, c *Client, _ provisionerObject) (provisionerObject, error) {
	login, err := machines.Access{Host: c.Host, Store: c.Store}.StartProvisioner(ctx)
	return toProvisionerObject(login, true), err
}

// Delete implements engine.Kind.
func (Provisioner) Delete(ctx context.Context, c *Client, _ provisionerObject) error {
	return c.Host.DeleteProvisioner(ctx)
}
