package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/lease"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/cni"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	localmodel "github.com/planner/planner/models/local"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/local"
)

// A localProvider is a cluster's store and its machines. Offline, it has neither.
type localProvider struct {
	machines.Access
	*app
	spec  *models.Cluster
	input *input
}

func (a *app) openLocal(spec *models.Cluster, in *input) (p *localProvider, err error) {
	p = &localProvider{app: a, spec: spec, input: in}
	if in.offline {
		return p, nil
	} else if runtime.GOOS != "linux" {
		return nil, machines.ErrUnsupported
	} else if in.Store, err = in.storeLocation(spec); err != nil {
		return nil, err
	}
	a.usesHost = true
	if p.Store, err = store.At(a.fs, spec.Environment, in.Store, spec.Metadata.Name); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Join(machines.Dir(spec.Environment), spec.Metadata.Name))
	p.Host = machines.Open(a.fs, dir)
	return p, cmp.Or(err, p.CheckFolders())
}

func (p *localProvider) hosts(ctx context.Context) ([]controlplane.Host, error) { return p.Hosts(ctx) }

func (p *localProvider) controlPlane(context.Context) (controlPlane, error) {
	return controlPlane{etcd: p.ControlPlane(), config: p.Config}, nil
}

func (p *localProvider) login(ctx context.Context, machine string) (*remote.Client, error) {
	if err := machines.CheckPrivileges(); err != nil {
		return nil, err
	}
	return p.Login(ctx, machine)
}

func (p *localProvider) bootLog(_ context.Context, machine string) (string, error) {
	return p.Host.BootLog(machine)
}

func (p *localProvider) client() *local.Client {
	if p.input.offline {
		return nil
	}
	return &local.Client{Host: p.Host, Store: p.Store, Nodes: p.Access, Login: p.input.login, Run: rollout.Run{RunOptions: p.spec.RunOptions}}
}

func (p *localProvider) model() (models.Model, error) {
	folder, chosen := p.input.assetsFolder(p.fs, p.spec)
	if exists, _ := afero.DirExists(p.fs, folder); chosen && !exists && !p.input.offline {
		return models.Model{}, fmt.Errorf("the assets folder %s does not exist", folder)
	}
	return localmodel.Build(p.spec, localmodel.Options{
		Client: p.client(), FS: p.fs, AssetsFolder: folder, Arch: runtime.GOARCH, Upgrade: p.input.Upgrade, Login: p.input.login,
		Nodeup: cmp.Or(p.input.Nodeup, thisProgram),
	})
}

func (p *localProvider) checkClaim(ctx context.Context) error {
	if p.input.lostStore {
		return nil
	} else if err := tasks.CheckProvider(ctx, p.Store, p.spec.Metadata.Name, "local"); err != nil {
		return err
	}
	return p.input.unlessLost(p.CheckClaim(ctx))
}

func (p *localProvider) claim(ctx context.Context) error { return p.Claim(ctx) }

func (*localProvider) settle(context.Context) error { return nil }

// localLocks are the store's and the host's. The second keeps out a run that has another store.
type localLocks struct {
	host *machines.Host
	held []store.Lock
}

func (p *localProvider) lock(ctx context.Context, operation string) (store.Lock, error) {
	if err := machines.CheckPrivileges(); err != nil {
		return nil, err
	}
	stores := []*store.Store{p.Store, p.Host.Records}
	if p.input.lostStore {
		if err := p.CheckStoreIsLost(ctx, p.spec.Environment); err != nil {
			return nil, err
		}
		p.Store, stores = nil, stores[1:]
	} else if err := p.checkClaim(ctx); err != nil { // ahead of the lock, which tidies the folder
		return nil, err
	}
	locks := localLocks{host: p.Host}
	for _, s := range stores {
		held, err := s.Lock(ctx, operation, p.awaitHolder)
		if err != nil {
			return nil, errors.Join(err, locks.Release(ctx))
		}
		locks.held = append(locks.held, held)
	}
	return locks, nil
}

func (p *localProvider) lease() (lease.Medium, error) { return p.Store.Lease(), nil }

func (l localLocks) Held() (err error) {
	for _, lock := range l.held {
		err = errors.Join(err, lock.Held())
	}
	return err
}

func (l localLocks) Release(ctx context.Context) (err error) {
	for _, lock := range l.held {
		err = errors.Join(err, lock.Release(ctx))
	}
	if len(l.held) > 0 {
		l.host.Tidy()
	}
	return err
}

func (p *localProvider) demolition(context.Context) (demolition, error) {
	client := p.client()
	client.Destroying = true
	return wholeDemolition(localmodel.Empty(p.spec, client), p.spec, p.ReleaseClaim), nil
}

func (p *localProvider) keys() *store.Store { return p.Store }

func (p *localProvider) kubeconfig(ctx context.Context, login kubeapi.Login) ([]byte, error) {
	server, _, err := p.Server(ctx)
	if err != nil {
		return nil, err
	}
	return issueKubeconfig(ctx, p.spec, p.Store, server, "", login)
}

func (p *localProvider) status(ctx context.Context) (clusterStatus, error) {
	config, err := p.Config(ctx)
	if err != nil {
		return clusterStatus{}, err
	}
	status, nodes := askServer(ctx, p.spec, config)
	all, err := p.Host.Machines(ctx)
	status.Store, status.Machines = p.Store.String(), make([]machineStatus, len(all))
	var probes sync.WaitGroup
	for i, m := range all {
		row := &status.Machines[i]
		*row = machineStatus{
			Name: m.Name, Group: m.Group, Role: m.Role, State: stateOf(m.Phase, m.Running), Address: m.Address, PID: m.PID, CertificatesExpire: expiryOf(m.Role, m.Created),
			Node: nodes[m.Name].Status, Version: nodes[m.Name].Version,
		}
		if m.Running && m.Phase.MayBeNode() {
			probes.Go(func() {
				var err error
				if row.CNI, err = p.fingerprint(ctx, m.Name); err != nil {
					row.CNIError = err.Error()
				}
			})
		}
	}
	probes.Wait()
	return status, err
}

func (p *localProvider) fingerprint(ctx context.Context, machine string) (found *cni.Fingerprint, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*statusLimit)
	defer cancel()
	client, err := p.Login(ctx, machine)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var stdout, stderr bytes.Buffer
	// Whatever its status: with a bad file it still lists the others.
	if _, err := client.Run(ctx, nodeconfig.ProgramPath+" fingerprint -o json", nil, &stdout, &stderr); err != nil {
		return nil, err
	} else if err := json.Unmarshal(stdout.Bytes(), &found); err != nil {
		return nil, fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return found, nil
}
