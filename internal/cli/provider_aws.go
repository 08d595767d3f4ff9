package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	awsmodel "github.com/planner/planner/models/aws"
	eksmodel "github.com/planner/planner/models/eks"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/eks"
)

// An awsProvider is a cluster's store and its account. Offline, it has no client.
type awsProvider struct {
	cloudProvider
	client *aws.Client
	// shared is where machines find the store, and is nil if that is not known.
	shared *store.Address
}

func (a *app) openAWS(ctx context.Context, spec *models.Cluster, in *input) (p *awsProvider, err error) {
	p = &awsProvider{cloudProvider: cloudProvider{app: a, spec: spec, input: in}}
	location, err := in.chosenStore(spec)
	if p.isEKS() && location == "" && err == nil && !in.offline {
		location, err = in.storeLocation(spec)
	}
	switch {
	case err != nil:
		return nil, err
	case location == "" && in.offline:
		return p, nil
	case location == "":
		return nil, errors.New("a cluster on AWS needs a store: pass --store s3://BUCKET/PREFIX, or set spec.store or $PLANNER_STORE; `planner store create` makes a bucket")
	case in.offline:
		if address, err := store.ParseURL(location); err == nil {
			address.Prefix, address.Region = strings.TrimPrefix(address.Prefix+"/"+spec.Metadata.Name, "/"), cmp.Or(address.Region, spec.Spec.Provider.AWSSettings().Region)
			p.shared = &address
		}
		return p, nil
	}
	in.Store = location
	if p.store, err = store.At(a.fs, spec.Environment, location, spec.Metadata.Name); err != nil {
		return nil, err
	}
	var snapshot *store.Store
	var reading errgroup.Group
	if !in.lostStore {
		reading.Go(func() (err error) {
			snapshot, err = p.readStore(ctx)
			return err
		})
	}
	p.client, err = aws.Connect(ctx, spec.Environment, awsmodel.Names(spec))
	if err := cmp.Or(err, reading.Wait()); err != nil {
		return nil, err
	}
	if p.isEKS() {
		p.client.EKS = eks.Service{}
	}
	p.client.CloudOnly, p.client.DeleteVolumes, p.client.Login = in.CloudOnly, in.deleteVolumes, in.login
	p.client.Store, p.client.Run.RunOptions = snapshot, spec.RunOptions
	return p, nil
}

func (p *awsProvider) readStore(ctx context.Context) (*store.Store, error) {
	if address, err := p.store.Shared(ctx); err == nil {
		p.shared = &address
	} else if !errors.Is(err, store.ErrNotShared) {
		return nil, err
	}
	return p.store.Snapshot(ctx)
}

func (p *awsProvider) model() (models.Model, error) {
	host, err := p.input.cloudHost(p.fs, p.spec)
	if err != nil {
		return models.Model{}, err
	}
	if p.shared == nil && !p.input.offline && p.isEKS() {
		p.warnOfFolder()
	} else if p.shared == nil && !p.input.offline {
		p.spec.Warnings = append(p.spec.Warnings, "the store "+p.store.String()+" is a folder, which locks only this host and which machines cannot read; apply needs an s3:// store")
	}
	build := awsmodel.Build
	if p.isEKS() {
		build = eksmodel.Build
	}
	return build(p.spec, awsmodel.Options{
		Client: p.client, Store: p.shared, Host: host, CloudOnly: p.input.CloudOnly,
	})
}

func (p *awsProvider) checkClaim(ctx context.Context) error {
	return p.input.unlessLost(p.client.CheckClaim(ctx))
}

func (p *awsProvider) claim(ctx context.Context) error { return p.client.Claim(ctx) }

func (p *awsProvider) settle(ctx context.Context) error {
	return errors.Join(p.client.ForgetIntents(ctx), p.cloudProvider.settle(ctx))
}

func (p *awsProvider) lock(ctx context.Context, operation string) (store.Lock, error) {
	if p.input.lostStore {
		return noLock{}, p.client.CheckStoreIsLost(ctx, p.store)
	} else if err := p.checkClaim(ctx); err != nil { // ahead of the lock, which writes
		return nil, err
	} else if p.shared == nil && operation == "apply" && !p.isEKS() {
		return nil, fmt.Errorf("the store %s cannot be this cluster's: %w; pass --store s3://BUCKET/PREFIX", p.store, store.ErrNotShared)
	}
	p.client.Store = p.store
	return p.store.Lock(ctx, operation, p.awaitHolder)
}

func (p *awsProvider) demolition(ctx context.Context) (demolition, error) {
	c := p.client
	c.Destroying = true
	empty := awsmodel.Empty
	if p.isEKS() {
		empty = eksmodel.Empty
	}
	work := wholeDemolition(empty(p.spec, c), p.spec, c.ReleaseClaim)
	if c.Store != nil {
		if err := c.AwaitIntents(ctx); err != nil {
			return work, err
		}
	} else if own := p.spec.Spec.Provider.AWS; own != nil && own.API.DNS != nil {
		work.left = append(work.left, "the record "+own.API.DNS.Name+", since only the store says whose it is")
	}
	if c.DeleteVolumes {
		return work, nil
	}
	volumes, err := c.DataVolumes(ctx)
	for _, volume := range volumes {
		tags := awsapi.EC2Tags(volume.Tags)
		claim := strings.Trim(tags["kubernetes.io/created-for/pvc/namespace"]+"/"+tags["kubernetes.io/created-for/pvc/name"], "/")
		work.left = append(work.left, fmt.Sprintf("the volume %s (%d GiB, of %s); --delete-volumes deletes it", *volume.VolumeId, *volume.Size, cmp.Or(claim, tags[awsapi.GroupTag], "the cluster")))
	}
	slices.Sort(work.left)
	return work, err
}

func (p *awsProvider) controlPlane(context.Context) (controlPlane, error) {
	return controlPlane{etcd: p.client.Etcd(), config: p.client.APIConfig}, nil
}

// planRestore has the run plan as if a restore were on record, and returns the function that puts it there.
func (p *awsProvider) planRestore(ctx context.Context, snapshot string) (begin func(context.Context) error, _ error) {
	young, err := p.workersSince(ctx, rollout.SnapshotTime(snapshot))
	if len(young) > 0 {
		const warning = "the restore marks these workers for replacement, since the snapshot may not know them: "
		p.spec.Warnings = append(p.spec.Warnings, warning+strings.Join(young, ", "))
	}
	p.client.Run.Restore = snapshot
	return func(ctx context.Context) error {
		// The marks come first, since the apply that finishes a restore after a kill would not make them.
		if err := p.client.MarkForReplacement(ctx, young); err != nil {
			return err
		}
		return p.client.BeginRestore(ctx, snapshot)
	}, err
}

// workersSince returns those that a snapshot may not know. A kubelet registers only as it starts, and planner cannot restart one on EC2.
func (p *awsProvider) workersSince(ctx context.Context, taken time.Time) (ids []string, _ error) {
	groups, err := aws.ScalingGroups(ctx, p.client)
	for _, group := range groups {
		for _, m := range group.Out.Machines() {
			if group.Spec.Role == nodeconfig.Worker && m.Created.After(taken.Add(-joinTime)) {
				ids = append(ids, m.Name)
			}
		}
	}
	return ids, err
}

// joinTime is as long as a machine takes from its launch to its Node.
const joinTime = 10 * time.Minute

func (p *awsProvider) isEKS() bool { return p.spec.Spec.Provider.EKS != nil }

func (p *awsProvider) kubeconfig(ctx context.Context, login kubeapi.Login) ([]byte, error) {
	if p.isEKS() {
		return eksKubeconfig(ctx, p.client)
	}
	server, err := p.client.Server(ctx)
	if err != nil {
		return nil, err
	} else if dns := p.spec.Spec.Provider.AWS.API.DNS; dns != nil {
		server = "https://" + dns.Name + server[strings.LastIndex(server, ":"):]
	}
	return issueKubeconfig(ctx, p.spec, p.store, server, aws.ServerName, login)
}

func (p *awsProvider) status(ctx context.Context) (clusterStatus, error) {
	config, err := p.client.APIConfig(ctx)
	if err != nil {
		return clusterStatus{}, err
	}
	status, nodes := askServer(ctx, p.spec, config)
	status.Store = p.store.String()
	nodes = kubeapi.ByInstance(nodes)
	instances, err := p.client.Machines(ctx)
	for _, instance := range instances {
		id := *instance.InstanceId
		tags := awsapi.EC2Tags(instance.Tags)
		row := machineStatus{Name: id, Group: cmp.Or(tags[awsapi.GroupTag], tags["eks:nodegroup-name"]), State: string(instance.State.Name), Node: nodes[id].Status, Version: nodes[id].Version}
		row.Address, _ = netip.ParseAddr(*cmp.Or(instance.PrivateIpAddress, new(""))) // zero for one that is going
		if i := slices.IndexFunc(p.spec.Spec.NodeGroups, func(g models.NodeGroup) bool { return g.Name == row.Group }); i >= 0 {
			row.Role = p.spec.Spec.NodeGroups[i].Role
			row.CertificatesExpire = expiryOf(row.Role, *cmp.Or(instance.LaunchTime, new(time.Time)))
		}
		status.Machines = append(status.Machines, row)
	}
	slices.SortFunc(status.Machines, func(a, b machineStatus) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name))
	})
	status.Roles = p.roles()
	return status, err
}

func (p *awsProvider) roles() (roles []roleStatus) {
	provider := p.spec.Spec.Provider
	if p.isEKS() {
		for _, account := range provider.EKS.ServiceAccounts {
			name := account.Namespace + "/" + account.Name
			roles = append(roles, roleStatus{name, cmp.Or(account.ARN, p.client.RoleARN(name, account.RoleName))})
		}
	} else {
		for _, role := range provider.AWS.ServiceAccounts {
			roles = append(roles, roleStatus{role.Namespace + "/" + role.Name, p.client.RoleARN(awsmodel.ServiceAccountTask(role), "")})
		}
	}
	return roles
}
