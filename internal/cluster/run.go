package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/state/store"
)

// A run is one operation on a cluster, with its own backend and its own copy of the spec.
type run struct {
	*Request
	cluster  *Cluster
	backend  Backend
	location Location
	// lock is set while the run holds it.
	lock store.Lock
	// isNotReady is set by an apply that has made its changes, and has left problems that no wait would mend.
	isNotReady bool
}

func (c *Cluster) newRequest() *Request {
	spec := *c.Spec
	spec.Warnings = slices.Clone(spec.Warnings)
	spec.DiscardOrigins = c.options.DiscardOrigins
	request := &Request{Spec: &spec, Options: c.options}
	if login := c.options.Login; login != nil {
		request.Login = &Login{Source: login.Source, Config: rest.CopyConfig(login.Config)}
	}
	return request
}

func (c *Cluster) newRun() *run {
	request := c.newRequest()
	return &run{Request: request, cluster: c, backend: c.provider.NewBackend(request)}
}

func (r *run) name() string { return r.cluster.Name() }

func (r *run) connect(ctx context.Context) (err error) {
	if r.Offline {
		return errors.New("an offline cluster can only be planned")
	}
	if err := r.checkPlaceholderStore(); err != nil {
		return err
	}
	r.location, err = r.backend.Connect(ctx)
	return err
}

// connectToRead also checks the claim, which a run that writes leaves until it has the lock.
func (r *run) connectToRead(ctx context.Context) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	if err := r.backend.CheckClaim(ctx); err != nil {
		return err
	}
	return r.checkLogin(ctx)
}

// locked does work as the cluster's only writer.
func (r *run) locked(ctx context.Context, operation Operation, work func() error) (err error) {
	if err := r.checkLogin(ctx); err != nil {
		return err
	}
	if r.lock, err = r.backend.Lock(ctx, cmp.Or(r.Command, operation)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.lock.Release(context.WithoutCancel(ctx))) }()
	return work()
}
