// Package local is the provider whose machines are Linux namespaces on this host.
package local

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/node/schedule"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	localmodel "github.com/planner/planner/models/local"
	"github.com/planner/planner/tasks"
	localtasks "github.com/planner/planner/tasks/local"
)

// Provider is this host.
type Provider struct{ localmodel.Rules }

// NewBackend implements cluster.Provider.
func (Provider) NewBackend(request *cluster.Request) cluster.Backend {
	return &backend{request: request}
}

// Advise implements cluster.Advisor.
func (Provider) Advise(err error) string {
	if errors.Is(err, fs.ErrPermission) && runtime.GOOS == "linux" && os.Geteuid() != 0 {
		return "A local cluster's files belong to root: use sudo, or `planner plan --offline`."
	}
	return ""
}

// BuildImages implements cluster.ImageBuilder. It makes the machine image, in the assets folder.
func (Provider) BuildImages(ctx context.Context, request *cluster.Request, log io.Writer, built func(image string)) error {
	if err := machines.CheckPrivileges(); err != nil {
		return err
	}
	path := imagePath(request)
	if err := machines.BuildImage(ctx, request.FS, path, log); err != nil {
		return err
	}
	built(path)
	return nil
}

func imagePath(request *cluster.Request) string {
	folder, _ := request.AssetsFolder()
	return filepath.Join(folder, assets.MachineImageKey(runtime.GOARCH))
}

type backend struct {
	request *cluster.Request
	// access is zero until the backend is connected.
	access machines.Access
}

var (
	_ cluster.ControlPlaneOwner = (*backend)(nil)
	_ cluster.StoreChecker      = (*backend)(nil)
	_ cluster.KubeconfigIssuer  = (*backend)(nil)
	_ cluster.MachineReplacer   = (*backend)(nil)
	_ cluster.MachineAccessor   = (*backend)(nil)
	_ cluster.SnapshotKeeper    = (*backend)(nil)
	_ cluster.Checker           = (*backend)(nil)
)

func (b *backend) Connect(context.Context) (found cluster.Location, err error) {
	if runtime.GOOS != "linux" {
		return found, machines.ErrUnsupported
	}
	if found.Store, err = b.request.StoreOrDefault(); err != nil {
		return found, err
	}
	if b.access.Store, err = b.request.StoreAt(found.Store); err != nil {
		return found, err
	}
	dir, err := filepath.Abs(filepath.Join(machines.Dir(b.request.Environment), b.request.Spec.Metadata.Name))
	if err != nil {
		return found, err
	}
	b.access.Host = machines.Open(b.request.FS, dir)
	return found, b.access.CheckFolders()
}

func (b *backend) Store() *store.Store { return b.access.Store }

func (b *backend) CheckStore(candidate *store.Store) error {
	return machines.Access{Host: b.access.Host, Store: candidate}.CheckFolders()
}

// newClient returns nil offline.
func (b *backend) newClient() *localtasks.Client {
	if b.request.Offline {
		return nil
	}
	return &localtasks.Client{
		Host:  b.access.Host,
		Store: b.access.Store,
		Nodes: b.access,
		Login: b.request.LoginConfig(),
		Run:   rollout.Run{RunOptions: b.request.Spec.RunOptions},
	}
}

func (b *backend) Model() (models.Model, error) {
	if err := b.request.CheckAssetsFolder(); err != nil {
		return models.Model{}, err
	}
	folder, _ := b.request.AssetsFolder()
	return localmodel.Build(b.request.Spec, localmodel.Options{
		Client:       b.newClient(),
		FS:           b.request.FS,
		AssetsFolder: folder,
		Nodeup:       cmp.Or(b.request.Nodeup, cluster.ThisProgram),
		Arch:         runtime.GOARCH,
		Upgrade:      b.request.Upgrade,
		Login:        b.request.LoginConfig(),
	})
}

func (b *backend) CheckClaim(ctx context.Context) error {
	if b.request.LostStore {
		return nil
	}
	if err := tasks.CheckProvider(ctx, b.access.Store, b.request.Spec.Metadata.Name, Provider{}.Name()); err != nil {
		return err
	}
	return b.request.UnlessMachinesAreLost(b.access.CheckClaim(ctx))
}

func (b *backend) Claim(ctx context.Context) error { return b.access.Claim(ctx) }

func (*backend) FinishApply(context.Context) error { return nil }

func (b *backend) PrepareDestroy(context.Context) (cluster.Destruction, error) {
	client := b.newClient()
	client.Destroying = true
	return cluster.Destruction{Graph: localmodel.Empty(b.request.Spec, client).Graph, Finish: b.access.ReleaseClaim}, nil
}

func (b *backend) ControlPlane(context.Context) (cluster.ControlPlane, error) {
	return cluster.ControlPlane{Etcd: b.access.ControlPlane(), Config: b.access.Config}, nil
}

func (b *backend) ScheduledSnapshots() schedule.Source { return b.access.Host.Snapshots() }

func (b *backend) Kubeconfig(ctx context.Context, login kubeapi.Login) ([]byte, error) {
	server, _, err := b.access.Server(ctx)
	if err != nil {
		return nil, err
	}
	return b.request.IssueKubeconfig(ctx, b.access.Store, server, "", login)
}
