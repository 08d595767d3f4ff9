package aws

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/tasks"
)

// ServerName is in every API server's certificate. Asking for it lets a public balancer come and go without a new certificate.
const ServerName = "kubernetes"

// ErrNoBalancer marks a cluster whose API server has no address.
var ErrNoBalancer = errors.New("the cluster has no load balancer; `planner apply` makes it")

// Server returns the API server's URL: the public balancer's if there is one, and else the internal one's.
func (c *Client) Server(ctx context.Context) (string, error) {
	balancers, err := c.allBalancers(ctx)
	if err != nil {
		return "", err
	}
	for _, name := range []string{PublicAPI, InternalAPI} {
		for _, b := range balancers {
			if *b.LoadBalancerName == c.Short(name, maxELBName) {
				endpoint := Endpoint{Alias: Alias{Host: *b.DNSName}, public: name == PublicAPI}
				return "https://" + endpoint.Address(tasks.APIServer), nil
			}
		}
	}
	return "", ErrNoBalancer
}

// APIConfig returns the way to the API server: Login if that is set, and else planner's own.
func (c *Client) APIConfig(ctx context.Context) (*rest.Config, error) {
	if c.Login != nil {
		return c.Login, nil
	}
	if c.OnEKS() {
		return c.EKS.APIConfig(ctx, c)
	}
	var server string
	var ca pki.Signer
	err := together(func() (err error) {
		server, err = c.Server(ctx)
		return err
	}, func() (err error) {
		ca, err = pki.LoadSigner(ctx, c.Store, pki.ClusterCA)
		return err
	})
	if err != nil {
		return nil, err
	}
	config, err := kubeapi.Config(server, ca)
	if err != nil {
		return nil, err
	}
	config.ServerName = ServerName
	config.Dial = c.Environment.Dial()
	return config, nil
}

// API returns a client of the API server.
func (c *Client) API(ctx context.Context) (*kubeapi.Client, error) {
	config, err := c.APIConfig(ctx)
	if err != nil {
		return nil, err
	}
	return kubeapi.Connect(config)
}

// initialised reports whether a group can expect an API server.
func (c *Client) initialised(ctx context.Context) (bool, error) {
	if c.OnEKS() { // a group is made only after its cluster
		return true, nil
	}
	return rollout.Serving(ctx, c.Store)
}
