package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/text/decode"
)

// KubeconfigLife is how long a kubeconfig is valid, unless another time is asked for.
const KubeconfigLife = 30 * 24 * time.Hour

// ErrNotMade is what a [LoginChecker] returns before the cluster's first apply.
var ErrNotMade = errors.New("that cluster has not been made yet, so plan without the flag")

// Kubeconfig returns a new kubeconfig. A login with no user is an administrator's.
func (c *Cluster) Kubeconfig(ctx context.Context, login kubeapi.Login) ([]byte, error) {
	issuer, err := Connect[KubeconfigIssuer](ctx, c, KubeconfigFeature)
	if err != nil {
		return nil, err
	}
	return issuer.Kubeconfig(ctx, login)
}

// KubeconfigOwner returns what tells this cluster's entries in a user's kubeconfig from those of another with its name.
// It outlasts a rotation of the CA and a new address, and needs no connection. Users' files hold it, so its form cannot change.
func (c *Cluster) KubeconfigOwner() (string, error) {
	r := c.newRun()
	if _, err := capability[KubeconfigIssuer](r, KubeconfigFeature); err != nil {
		return "", err
	}
	location, err := r.StoreOrDefault()
	if store.IsURL(location) { // The query only says how to reach the bucket.
		location, _, _ = strings.Cut(location, "?")
	}
	return c.Spec.ProviderName() + ":" + strings.TrimSuffix(location, "/") + "/" + c.Name(), err
}

// IssueKubeconfig signs a certificate with the CA in a store. serverName is the name in the server's certificate, if that is not its URL's.
func (r *Request) IssueKubeconfig(ctx context.Context, s *store.Store, server, serverName string, login kubeapi.Login) ([]byte, error) {
	ca, err := pki.LoadSigner(ctx, s, pki.ClusterCA)
	if err != nil {
		return nil, err
	}
	login.Life = cmp.Or(login.Life, KubeconfigLife)
	return kubeapi.Kubeconfig(r.Spec.ShortName(), server, serverName, ca, login)
}

// checkLogin refuses a login that leads to another cluster than the spec's. It reads no private key.
func (r *run) checkLogin(ctx context.Context) error {
	if r.Login == nil {
		return nil
	}
	var err error
	switch backend := r.backend.(type) {
	case LoginChecker:
		err = backend.CheckLogin(ctx)
	case StoreOwner:
		err = bindToStoredCA(ctx, r.Login.Config, backend.Store())
	default:
		err = errors.New("its provider has no way to tell")
	}
	if err != nil {
		const message = "--kubeconfig %s leads to %s, which cannot be taken for the cluster %s: %w"
		return fmt.Errorf(message, r.Login.Source, r.Login.Config.Host, r.name(), err)
	}
	return nil
}

func bindToStoredCA(ctx context.Context, login *rest.Config, s *store.Store) error {
	keyset, found, err := pki.Keysets.Row(pki.ClusterCA).Read(ctx, s)
	if err != nil {
		return err
	}
	if !found {
		return ErrNotMade
	}
	bundle, err := keyset.Bundle()
	if err != nil {
		return err
	}
	return kubeapi.Bind(ctx, login, []byte(bundle))
}

// A Machine is one of a cluster's that planner can log in to.
type Machine struct {
	name     string
	accessor MachineAccessor
}

// Machine finds a machine by its name.
func (c *Cluster) Machine(ctx context.Context, name string) (Machine, error) {
	accessor, err := Connect[MachineAccessor](ctx, c, LoginFeature)
	if err != nil {
		return Machine{}, err
	}
	hosts, err := accessor.Hosts(ctx)
	if err != nil {
		return Machine{}, err
	}
	if len(hosts) == 0 {
		return Machine{}, fmt.Errorf("the cluster %s has no machines; `planner apply` makes them", c.Name())
	}
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	if !slices.Contains(names, name) {
		return Machine{}, fmt.Errorf("the cluster %s has no machine %q; %s", c.Name(), name, decode.Suggest(name, names...))
	}
	return Machine{name: name, accessor: accessor}, nil
}

// Login connects to the machine as root. The caller closes the client.
func (m Machine) Login(ctx context.Context) (*remote.Client, error) {
	return m.accessor.Login(ctx, m.name)
}

// BootLog returns what a machine printed as it booted.
func (c *Cluster) BootLog(ctx context.Context, name string) (string, error) {
	r := c.newRun()
	if reader, ok := r.backend.(ConsoleReader); ok {
		if err := r.connectToRead(ctx); err != nil {
			return "", err
		}
		return reader.Console(ctx, name)
	}
	machine, err := c.Machine(ctx, name)
	if err != nil {
		return "", err
	}
	return machine.accessor.BootLog(ctx, name)
}
