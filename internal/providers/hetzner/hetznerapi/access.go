package hetznerapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/node/mesh"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

const (
	// APIPort is the API server's, and its load balancer's.
	APIPort = 6443
	// ServerName is in every API server's certificate, whatever its addresses.
	ServerName = "kubernetes"
	// loginLimit is for a server that has just been turned on.
	loginLimit = 3 * time.Minute
)

// Access reaches a cluster's servers and its API server with the keys in its store. It knows the servers that the project last listed.
type Access struct {
	Project *Project
	Store   *store.Store
	Layout  mesh.Layout
	K3s     bool
	// Environment says which addresses may be connected to.
	Environment environment.Variables
	// SSHKeys are the spec's. With AdminPeer, people may call in by WireGuard.
	SSHKeys   []string
	AdminPeer bool

	mutex   sync.Mutex
	secrets map[string]pki.Signer
	packed  map[string]func() (packedAsset, error) // by hash
}

// secret reads a keyset once in a run. A step of a rotation leaves what was read before it usable for the rest of the run.
func (a *Access) secret(ctx context.Context, keyset string) (pki.Signer, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if signer, loaded := a.secrets[keyset]; loaded {
		return signer, nil
	}
	signer, err := pki.LoadSigner(ctx, a.Store, keyset)
	if err != nil {
		return signer, err
	}
	if a.secrets == nil {
		a.secrets = map[string]pki.Signer{}
	}
	a.secrets[keyset] = signer
	return signer, nil
}

// Keys returns the keys of the cluster's machines.
func (a *Access) Keys(ctx context.Context) (mesh.Keys, error) {
	secret, err := a.secret(ctx, pki.Machines)
	return mesh.Keys{Secret: secret.Key}, err
}

// SSH logs in to a server. The error is Transient while it may yet answer.
func (a *Access) SSH(ctx context.Context, s Server) (*remote.Client, error) {
	if !s.Running {
		return nil, fmt.Errorf("%s is not running; `planner apply` starts it", s.Name)
	}
	keys, err := a.Keys(ctx)
	if err != nil {
		return nil, err
	}
	key, err := a.secret(ctx, pki.SSH)
	if err != nil {
		return nil, err
	}
	login := remote.Login{HostKeys: []string{keys.HostKey(s.Seed).Public}, PrivateKey: key.Key}
	if s.Phase == rollout.Booting || s.Phase == rollout.Joining || s.Phase == rollout.Failed {
		login.HostKeys = append(login.HostKeys, keys.BootKey(s.Seed).Public)
	}
	client, err := remote.Dial(ctx, a.Environment, s.Public, login)
	if errors.Is(err, remote.ErrWrongKey) && !s.Phase.Member() { // sshd may be up ahead of cloud-init.
		return nil, engine.Transient(err)
	}
	if errors.As(err, new(*net.OpError)) {
		return nil, engine.Transient(fmt.Errorf("%w; this host must be within network.sshAccess", err))
	}
	return client, err
}

// run returns what a command prints on a server that may still be starting.
func (a *Access) run(ctx context.Context, s Server, limit time.Duration, command, input string) (output string, err error) {
	err = engine.Wait(ctx, s.Name+" to answer", limit, func(ctx context.Context) error {
		client, err := a.SSH(ctx, s)
		if err != nil {
			return err
		}
		defer client.Close()
		output, err = client.Output(ctx, command, strings.NewReader(input))
		return err
	})
	return output, err
}

// BootID returns the ID of a server's present boot.
func (a *Access) BootID(ctx context.Context, s Server) (string, error) {
	id, err := a.run(ctx, s, loginLimit, "cat /proc/sys/kernel/random/boot_id", "")
	return strings.TrimSpace(id), err
}

// BootLog returns what cloud-init and nodeup have printed.
func (a *Access) BootLog(ctx context.Context, s Server) (string, error) {
	return a.run(ctx, s, 10*time.Second, "tail -v -n +1 /var/log/cloud-init-output.log "+nodeconfig.LogPath+" 2>/dev/null; true", "")
}

// throughControlPlane connects to an address on the first control plane that answers there.
func (a *Access) throughControlPlane(ctx context.Context, address string) (net.Conn, error) {
	var members, others []Server
	for _, s := range a.Project.Servers() {
		switch {
		case s.Role != nodeconfig.ControlPlane:
		case s.Phase == rollout.Joined:
			members = append(members, s)
		case s.Phase.MayBeNode(): // The first control plane is in such a phase until the cluster is on record.
			others = append(others, s)
		}
	}
	errs := []error{errors.New("no control plane answers")}
	for _, s := range slices.Concat(members, others) {
		conn, err := a.tunnel(ctx, s, address)
		if err == nil {
			return conn, nil
		}
		errs = append(errs, fmt.Errorf("%s: %w", s.Name, err))
	}
	return nil, &net.OpError{Op: "dial", Net: "ssh", Err: errors.Join(errs...)}
}

func (a *Access) tunnel(ctx context.Context, s Server, address string) (net.Conn, error) {
	client, err := a.SSH(ctx, s)
	if err != nil {
		return nil, err
	}
	return client.Tunnel(ctx, address)
}

// Config returns the way to the API server: by its load balancer while that is public, and otherwise through SSH.
func (a *Access) Config(ctx context.Context) (*rest.Config, error) {
	ca, err := a.secret(ctx, pki.ClusterCA)
	if err != nil {
		return nil, err
	}
	config, err := kubeapi.Config(URL(a.Layout.Balancer()), ca)
	config.ServerName = ServerName
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	config.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
		if public := a.Project.PublicAPI(); public.IsValid() {
			return a.Environment.Dialer(kubeapi.ProbeLimit).DialContext(ctx, "tcp", netip.AddrPortFrom(public, APIPort).String())
		}
		return a.throughControlPlane(ctx, fmt.Sprintf("127.0.0.1:%d", APIPort))
	}
	return config, err
}

// URL returns the URL of the API server at an address.
func URL(address netip.Addr) string {
	return "https://" + netip.AddrPortFrom(address, APIPort).String()
}

// API returns a client of the API server.
func (a *Access) API(ctx context.Context) (rollout.API, error) {
	config, err := a.Config(ctx)
	if err != nil {
		return nil, err
	}
	client, err := kubeapi.Connect(config)
	if a.K3s {
		return k3sAPI{client, a}, err
	}
	return client, err
}

// k3sAPI gives out the agents' one token. A server has its own among its keys.
type k3sAPI struct {
	rollout.API
	access *Access
}

func (k k3sAPI) JoinToken(ctx context.Context, _ kubeapi.Joiner) (string, error) {
	token, err := k.access.secret(ctx, pki.K3sAgent)
	return token.Key, err
}

func (k3sAPI) ApproveJoins(context.Context) error { return nil }

func (k3sAPI) RevokeJoinToken(context.Context, string) error { return nil }

// ControlPlane returns the way to the cluster's etcd and API servers.
func (a *Access) ControlPlane() rollout.ControlPlane {
	return controlplane.Plane{Access: a, Store: a.Store, K3s: a.K3s}
}

// Hosts implements controlplane.Access.
func (a *Access) Hosts(context.Context) (hosts []controlplane.Host, _ error) {
	for _, s := range a.Project.Servers() {
		host := controlplane.Host{Name: s.Name, Role: s.Role, Phase: s.Phase, Running: s.Running}
		if s.Private.IsValid() {
			host.Address = a.PeerOf(s).Address
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// Login implements controlplane.Access.
func (a *Access) Login(ctx context.Context, name string) (*remote.Client, error) {
	s, err := a.Project.Named(name)
	if err != nil {
		return nil, err
	}
	return a.SSH(ctx, s)
}
