package machines

import (
	"context"

	"github.com/planner/planner/internal/providers/local/provisioner"
	"github.com/planner/planner/internal/state/store"
)

const provisionerRecord store.Record[LoginFacts] = "provisioner"

const provisionerProcess = "provisioner"

// Provisioner returns the login of the process that makes and deletes the cluster's volumes, if the cluster has that process.
func (h *Host) Provisioner(ctx context.Context) (login LoginFacts, found, running bool, err error) {
	login, found, err = provisionerRecord.Read(ctx, h.Records)
	if err != nil || !found {
		return login, found, false, err
	}
	running, err = h.running(ctx, provisionerProcess)
	return login, true, running, err
}

// StartProvisioner starts, or restarts, the provisioner with a new login.
func (a Access) StartProvisioner(ctx context.Context) (LoginFacts, error) {
	login, err := a.IssueHelperLogin(ctx, provisioner.User)
	if err != nil {
		return LoginFacts{}, err
	}
	// The old process goes first, or the record could describe a login that the running one does not have.
	if err := a.Host.stop(ctx, provisionerProcess); err != nil {
		return LoginFacts{}, err
	}
	if err := provisionerRecord.Write(ctx, a.Host.Records, login.Facts()); err != nil {
		return LoginFacts{}, err
	}
	return login.Facts(), a.Host.startProvisioner(ctx, login)
}

// DeleteProvisioner stops and forgets the provisioner. The volumes stay.
func (h *Host) DeleteProvisioner(ctx context.Context) error {
	if err := h.stop(ctx, provisionerProcess); err != nil {
		return err
	}
	return provisionerRecord.Delete(ctx, h.Records)
}
