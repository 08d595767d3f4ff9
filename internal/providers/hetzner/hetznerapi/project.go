// Package hetznerapi is planner's way into a Hetzner Cloud project: its limits, its actions, its servers, and who owns what.
package hetznerapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/planner/planner/engine"
)

// A Project is a Hetzner Cloud project, as one cluster sees it.
type Project struct {
	*hcloud.Client
	Cluster string
	// StoreID identifies the store that the cluster's objects belong to. With AnyStore, objects of any store are accepted.
	StoreID  string
	AnyStore bool
	// TokenSource is that of its Options.
	TokenSource string

	pause   time.Duration
	actions actions
	macs    macs
	// network is the ID of the cluster's network when it was last listed, or zero.
	network atomic.Int64

	mutex     sync.Mutex
	servers   map[string]Server // nil until listed
	publicAPI netip.Addr
}

// Options say how to reach a project.
type Options struct {
	Token, Endpoint string
	// TokenSource says where the token came from, for messages, if that is not TokenVariable.
	TokenSource string
	Transport   http.RoundTripper
	// Pause is between two polls, and ahead of a first retry.
	Pause time.Duration
}

// TokenVariable is where Hetzner's own tools look too.
const TokenVariable = "HCLOUD_TOKEN"

// Open returns a project. It sends no request.
func Open(cluster string, o Options) *Project {
	pause := cmp.Or(o.Pause, 2*time.Second)
	return &Project{Cluster: cluster, TokenSource: cmp.Or(o.TokenSource, TokenVariable), pause: pause, Client: hcloud.NewClient(
		hcloud.WithToken(o.Token), hcloud.WithEndpoint(cmp.Or(o.Endpoint, hcloud.Endpoint)), hcloud.WithApplication("planner", ""),
		hcloud.WithHTTPClient(&http.Client{Transport: newLimiter(o.Transport)}),
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}), // Call retries instead, for more causes.
	)}
}

// retryLimit is longer than any action on a server that planner starts.
const retryLimit = 5 * time.Minute

// maxUnanswered is low, so that the user soon hears of a wrong endpoint, or that there is no network.
const maxUnanswered = 4

// Call repeats a request for as long as its error may pass. Whatever it returns, repeating it at once would not help.
func (p *Project) Call(ctx context.Context, request func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = p.pause/2, 8*p.pause
	unanswered := 0
	report := func(err error, _ time.Duration) { engine.ReportRetry(ctx, err) }
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := request()
		retry := mayPass(err)
		if errors.As(err, new(net.Error)) || errors.Is(err, hcloud.ErrStatusCode) {
			unanswered++
			retry = unanswered < maxUnanswered
		}
		if retry {
			return struct{}{}, err
		}
		return struct{}{}, backoff.Permanent(err)
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(retryLimit), backoff.WithNotify(report))
	return p.explain(err)
}

func mayPass(err error) bool {
	return hcloud.IsError(err, hcloud.ErrorCodeLocked, hcloud.ErrorCodeConflict, hcloud.ErrorCodeRateLimitExceeded, hcloud.ErrorCodeTimeout,
		hcloud.ErrorCodeBadGateway, hcloud.ErrorCodeServerError, hcloud.ErrorCodeServiceError,
		hcloud.ErrorCodeNoSubnetAvailable) // A new network gives this answer for some seconds.
}

func (p *Project) explain(err error) error {
	switch {
	case hcloud.IsError(err, hcloud.ErrorCodeResourceLimitExceeded):
		return fmt.Errorf("%w; ask Hetzner to raise the project's limit, and apply again", err)
	case hcloud.IsError(err, hcloud.ErrorCodeUnauthorized, hcloud.ErrorCodeForbidden, "token_readonly"):
		return fmt.Errorf("%w; check %s", err, p.TokenSource)
	case hcloud.IsError(err, hcloud.ErrorCodeResourceInUse, "must_be_unassigned"):
		return engine.InUse(err)
	}
	return err
}

// Act starts an action, and waits for its end.
func (p *Project) Act(ctx context.Context, start func() (*hcloud.Action, *hcloud.Response, error)) error {
	return p.ActAll(ctx, func() ([]*hcloud.Action, *hcloud.Response, error) {
		action, response, err := start()
		return []*hcloud.Action{action}, response, err
	})
}

// ActAll is Act for a request that starts several.
func (p *Project) ActAll(ctx context.Context, start func() ([]*hcloud.Action, *hcloud.Response, error)) error {
	var started []*hcloud.Action
	err := p.Call(ctx, func() (err error) {
		started, _, err = start()
		return err
	})
	if err != nil {
		return err
	}
	for _, action := range started {
		if action == nil {
			continue
		}
		if err := p.await(ctx, action); err != nil {
			return err
		}
	}
	return nil
}

// Remove makes a request that deletes. What is gone already is no error.
func (p *Project) Remove(ctx context.Context, request func() (*hcloud.Response, error)) error {
	return Unless(hcloud.ErrorCodeNotFound, p.Call(ctx, func() error {
		_, err := request()
		return err
	}))
}

// Unless drops the error that a request gets when an earlier try of it has landed.
func Unless(code hcloud.ErrorCode, err error) error {
	if hcloud.IsError(err, code) {
		return nil
	}
	return err
}

// SetPublicAPI records the API's public address, or zero, whenever the load balancer has been read.
func (p *Project) SetPublicAPI(address netip.Addr) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.publicAPI = address
}

// PublicAPI returns the API's public address, or zero if it has none.
func (p *Project) PublicAPI() netip.Addr {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.publicAPI
}

// Addr converts an address, which may be nil.
func Addr(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}
