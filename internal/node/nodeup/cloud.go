package nodeup

import (
	"context"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/join"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

// A Cloud is a machine's own way to its provider, with which it joins while planner is not running.
type Cloud interface {
	ID() string
	ProviderID() string
	Prove(ctx context.Context, binding string) (join.Proof, error)

	// The rest is for control planes.
	Member(ctx context.Context) (string, error)
	AttachVolume(ctx context.Context, member string) (devices []string, err error)
	ControlPlanes(ctx context.Context) (map[string]netip.Addr, error)
	IsGone(ctx context.Context, instance string) (bool, error)
	Identify(ctx context.Context, binding string, proof join.Proof) (join.Caller, error)
}

const (
	// cloudLimit bounds a wait for other machines. systemd then starts nodeup again.
	cloudLimit         = 10 * time.Minute
	kubeletCertificate = "/var/lib/kubelet/pki/kubelet-client-current.pem"
)

// openCloud also puts the config where planner would have delivered it.
func (n *nodeup) openCloud(ctx context.Context, boot nodeconfig.Boot) error {
	address, err := store.ParseURL(boot.Store)
	if err != nil {
		return err
	}
	n.store = address.Open()
	if n.cloud, err = n.OpenCloud(ctx, boot); err != nil {
		return err
	}
	if hash, err := files.HashFile(n.FS, boot.Config); err == nil && hash == boot.SHA256 {
		return nil
	}
	data, err := n.store.Get(ctx, nodeconfig.Key(boot.Group, boot.SHA256))
	if err != nil {
		return err
	}
	return files.Write(n.FS, boot.Config, data, 0o644)
}

func (n *nodeup) joinUnattended(ctx context.Context, address netip.Addr) error {
	if n.config.Role == nodeconfig.ControlPlane {
		return n.becomeControlPlane(ctx, address)
	}
	// An earlier run got that far, and the service turns away a machine that has a Node.
	if hasCertificate, err := afero.Exists(n.FS, kubeletCertificate); err != nil || hasCertificate {
		return err
	}
	if err := n.enter(nodeconfig.AwaitingCredentials); err != nil {
		return err
	}
	host, _, err := net.SplitHostPort(n.config.APIServers[0])
	if err != nil {
		return err
	}
	credentials := nodeconfig.Credentials{NodeName: n.cloud.ID()}
	err = n.poll(ctx, "the join service", func(ctx context.Context) (err error) {
		credentials.Token, err = join.Ask(ctx, net.JoinHostPort(host, strconv.Itoa(join.Port)), n.config.Trust[pki.ClusterCA], n.config.Group, n.cloud.Prove)
		return err
	})
	if err != nil {
		return err
	}
	return n.distribution().join(ctx, address, credentials)
}

// poll is engine.Wait with each new cause in the log, which is all that a user has to go by, and at a pace that AWS allows.
func (n *nodeup) poll(ctx context.Context, what string, probe func(context.Context) error) error {
	var last string
	return engine.Wait(ctx, what, cloudLimit, func(ctx context.Context) error {
		if last != "" {
			time.Sleep(time.Second)
		}
		err := probe(ctx)
		if err != nil && err.Error() != last {
			last = err.Error()
			n.log.Info("waiting for "+what, "cause", last)
		}
		return err
	})
}
