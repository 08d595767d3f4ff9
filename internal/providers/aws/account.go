package aws

import (
	"cmp"
	"context"
	"errors"
	"path"

	"golang.org/x/sync/errgroup"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/lease"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	awsmodel "github.com/planner/planner/models/aws"
	awstasks "github.com/planner/planner/tasks/aws"
)

// An Account is the part of a backend that every cluster on AWS has, whoever runs its control plane.
type Account struct {
	Request *cluster.Request
	// Client is nil until the backend is connected. Until the lock is taken, it reads a snapshot of the store.
	Client *awstasks.Client

	store *store.Store
	// bucket is where machines find the store. It is nil for a folder.
	bucket *store.Address
	// boundary is the ARN of the account's boundary for the cluster's roles. Only a model needs it, so only that fails with boundaryErr.
	boundary    string
	boundaryErr error
	// occupied is as of the last CheckClaim.
	occupied awstasks.OccupiedZones
}

// ConnectWithStore reads the store at a location, and finds the account that the credentials are for.
func (a *Account) ConnectWithStore(ctx context.Context, location string) (found cluster.Location, err error) {
	request := a.Request
	if a.store, err = request.StoreAt(location); err != nil {
		return found, err
	}
	var snapshot *store.Store
	var reading errgroup.Group
	if !request.LostStore {
		reading.Go(func() (err error) {
			snapshot, err = a.readStore(ctx)
			return err
		})
	}
	client, connectErr := awstasks.Connect(ctx, request.Environment, awsmodel.Names(request.Spec))
	if err := cmp.Or(connectErr, reading.Wait()); err != nil {
		return found, err
	}

	client.Store = snapshot
	client.CloudOnly = request.CloudOnly
	client.DeleteVolumes = request.DeleteVolumes
	client.Login = request.LoginConfig()
	client.Run.RunOptions = request.Spec.RunOptions
	a.Client = client
	return cluster.Location{Store: location}, nil
}

func (a *Account) readStore(ctx context.Context) (*store.Store, error) {
	address, err := a.store.Shared(ctx)
	if err != nil && !errors.Is(err, store.ErrNotShared) {
		return nil, err
	}
	if err == nil {
		a.bucket = &address
	}
	return a.store.Snapshot(ctx)
}

// Store implements cluster.StoreOwner.
func (a *Account) Store() *store.Store { return a.store }

// StoreView implements cluster.StoreViewer. Under the lock, it returns the store itself.
func (a *Account) StoreView() *store.Store { return a.Client.Store }

// HasFolderStore reports whether the backend is connected to a store that only this host can read.
func (a *Account) HasFolderStore() bool { return a.store != nil && a.bucket == nil }

// ModelOptions returns what either provider's model needs beyond the spec.
func (a *Account) ModelOptions() (options awsmodel.Options, err error) {
	options = awsmodel.Options{Client: a.Client, Store: a.bucket, CloudOnly: a.Request.CloudOnly, Boundary: a.boundary}
	options.Occupied = a.occupied
	if a.boundaryErr != nil {
		return options, a.boundaryErr
	}
	if a.Request.Offline {
		if options.Store, err = a.assumedBucket(); err != nil {
			return options, err
		}
	}
	options.Host, err = a.Request.CloudHost()
	return options, err
}

// assumedBucket takes the store's URL as given, so that an offline plan can show it. It returns nil if there is none.
func (a *Account) assumedBucket() (*store.Address, error) {
	location, err := a.Request.ChosenStore()
	if err != nil {
		return nil, err
	}
	address, notAURL := store.ParseURL(location)
	if notAURL != nil {
		return nil, nil
	}
	names := awsmodel.Names(a.Request.Spec)
	address.Prefix = path.Join(address.Prefix, a.Request.Spec.Metadata.Name)
	address.Region = cmp.Or(address.Region, names.Region)
	return &address, nil
}

// CheckClaim implements cluster.Backend. It looks for the boundary and the occupied zones meanwhile, which so cost no round trip.
func (a *Account) CheckClaim(ctx context.Context) error {
	var finding errgroup.Group
	if a.Request.Spec.Spec.Provider.AWSSettings().PermissionsBoundary == "" {
		finding.Go(func() error {
			a.boundary, a.boundaryErr = a.Client.FindBoundary(ctx)
			return nil
		})
	}
	finding.Go(func() (err error) {
		a.occupied, err = a.Client.FindOccupiedZones(ctx, a.Request.Spec.Spec.Provider.AWSSettings().SingleNAT)
		return err
	})
	err := a.Request.UnlessMachinesAreLost(a.Client.CheckClaim(ctx))
	return cmp.Or(err, finding.Wait())
}

// CheckPlan implements cluster.PlanChecker.
func (a *Account) CheckPlan(ctx context.Context, plan engine.Plan) error {
	return a.Client.CheckPlan(ctx, plan)
}

// Claim implements cluster.Backend.
func (a *Account) Claim(ctx context.Context) error { return a.Client.Claim(ctx) }

// FinishApply implements cluster.Backend.
func (a *Account) FinishApply(ctx context.Context) error {
	return errors.Join(a.Client.ForgetIntents(ctx), a.store.WriteIndex(ctx, string(pki.PrivateKeys)))
}

// Lock implements cluster.Backend.
func (a *Account) Lock(ctx context.Context, operation cluster.Operation) (store.Lock, error) {
	if a.Request.LostStore {
		return cluster.NoLock{}, a.Client.CheckStoreIsLost(ctx, a.store)
	}
	// Taking the lock writes to the store, which must not happen to another cluster's.
	if err := a.CheckClaim(ctx); err != nil {
		return nil, err
	}
	a.Client.Store = a.store
	return a.store.Lock(ctx, string(operation), a.Request.WaitingForLock)
}

// Lease implements cluster.Backend.
func (a *Account) Lease() (lease.Medium, error) { return a.store.Lease(), nil }

// MachineNames implements cluster.MachineReplacer. EC2 names the machines, so the spec gives none.
func (*Account) MachineNames(models.NodeGroup) []string { return nil }

// IsMachineID implements cluster.MachineReplacer.
func (*Account) IsMachineID(name string) bool { return awsapi.IsInstanceID(name) }

// Explain implements cluster.Explainer.
func (*Account) Explain(missing cluster.Feature) error {
	if missing == cluster.LoginFeature {
		return errors.New("planner has no login of its own on EC2; `planner status` lists the machines, which take the spec's SSH key")
	}
	return nil
}

// Checklist returns what either provider needs. checkStore judges the chosen location, which may be empty.
func (a *Account) Checklist(checkStore func(location string) error) cluster.Checklist {
	credentials := cluster.Check{
		Name: "AWS credentials",
		Try: func(ctx context.Context) error {
			config, err := awsapi.Load(ctx, a.Request.Environment, awsmodel.Names(a.Request.Spec).Region)
			if err != nil {
				return err
			}
			_, err = config.Credentials.Retrieve(ctx)
			return err
		},
		Remedy: "set AWS_PROFILE, or run `aws sso login`, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
	}
	hasStore := cluster.Check{
		Name: "a store",
		Try: func(context.Context) error {
			location, err := a.Request.ChosenStore()
			if err != nil {
				return err
			}
			return checkStore(location)
		},
		Remedy: "run `planner store create s3://BUCKET`, and set spec.store to that",
	}
	return cluster.Checklist{
		Checks:     []cluster.Check{credentials, hasStore},
		PlanRemedy: "if access is denied, attach the policies that docs/aws.md lists under Permissions",
	}
}
