// Package nodeup runs on a machine and makes it a Kubernetes node. It can be run again after any failure.
package nodeup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/store"
)

const (
	stateDir = "/var/lib/planner"
	// joinedPath keeps a rerun from ever resetting a working node.
	joinedPath = nodeconfig.JoinedPath
	// deliveryLimit bounds the wait for what planner sends.
	deliveryLimit = 30 * time.Minute
)

// A distribution makes a machine a node.
type distribution interface {
	// install does all that needs no secret.
	install(ctx context.Context, address netip.Addr) error
	join(ctx context.Context, address netip.Addr, credentials nodeconfig.Credentials) error
}

func (n *nodeup) distribution() distribution {
	if n.config.K3s {
		return k3s{n}
	}
	return kubeadm{n}
}

type nodeup struct {
	Machine
	log    *slog.Logger
	stage  nodeconfig.Stage
	config nodeconfig.Config
	// instance and store are set only on a machine that joins by itself.
	instance Instance
	store    *store.Store
	// member is set only on a control plane that joins by itself.
	slot *slot
	// place is set only on a machine that planner delivers one to.
	place nodeconfig.Place
}

// Run verifies the machine's config, installs its assets, and drives kubeadm or k3s.
func Run(ctx context.Context, machine Machine, bootPath string, log *slog.Logger) error {
	n := &nodeup{Machine: machine, log: log}
	boot, err := n.readBoot(bootPath)
	if errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err == nil {
		err = n.run(ctx, boot)
	}
	if errors.Is(err, errRebooting) {
		return nil
	} else if err != nil {
		return errors.Join(err, n.report(err.Error()))
	}
	return n.enter(nodeconfig.Done)
}

func (n *nodeup) readBoot(path string) (boot nodeconfig.Boot, err error) {
	data, err := afero.ReadFile(n.FS, path)
	if err != nil {
		return boot, fmt.Errorf("%w; nodeup runs on a cluster's machines, whose user data writes that file", err)
	} else if boot, err = nodeconfig.Parse[nodeconfig.Boot](data); err != nil {
		return boot, fmt.Errorf("%s: %w", path, err)
	}
	return boot, nil
}

func (n *nodeup) run(ctx context.Context, boot nodeconfig.Boot) error {
	if boot.Store != "" {
		if err := n.openCloud(ctx, boot); err != nil {
			return err
		}
	}
	if err := n.loadConfig(ctx, boot); err != nil {
		return err
	}
	if joined, err := afero.Exists(n.FS, joinedPath); err != nil || joined {
		n.log.Info("this machine is a node already")
		return err
	}
	if err := n.enter(nodeconfig.Installing); err != nil {
		return err
	}
	address, err := n.takePlace(ctx, boot)
	if err != nil {
		return err
	}
	if err := n.distribution().install(ctx, address); err != nil {
		return err
	}

	if n.instance != nil {
		err = n.joinUnattended(ctx, address)
	} else {
		err = n.joinAsTold(ctx, address)
	}
	if err != nil {
		return err
	}
	if err := files.Write(n.FS, joinedPath, nil, 0o644); err != nil {
		return err
	}
	return errors.Join(files.Remove(n.FS, nodeconfig.CredentialsPath), n.FS.RemoveAll(kubeadmSecretsDir), n.FS.RemoveAll(nodeconfig.Inbox))
}

func (n *nodeup) joinAsTold(ctx context.Context, address netip.Addr) error {
	data, err := n.await(ctx, nodeconfig.AwaitingCredentials, nodeconfig.CredentialsPath)
	if err != nil {
		return err
	}
	credentials, err := nodeconfig.Parse[nodeconfig.Credentials](data)
	if err != nil {
		return fmt.Errorf("%s: %w", nodeconfig.CredentialsPath, err)
	}
	if credentials.Initialise && n.config.Role != nodeconfig.ControlPlane {
		return errors.New("a worker cannot initialise a cluster")
	}
	if err := n.distribution().join(ctx, address, credentials); err != nil {
		return err
	}
	return n.startPolicies(ctx)
}

func (n *nodeup) loadConfig(ctx context.Context, boot nodeconfig.Boot) error {
	data, err := n.await(ctx, nodeconfig.AwaitingConfig, boot.Config)
	if err != nil {
		return err
	}
	return n.useConfig(boot, data)
}

func (n *nodeup) useConfig(boot nodeconfig.Boot, data []byte) (err error) {
	if hash := files.Hash(data); hash != boot.SHA256 {
		return fmt.Errorf("the node config %s has been tampered with or damaged: its SHA-256 is %s, and this machine's user data expects %s; nothing from it was used",
			boot.Config, hash, boot.SHA256)
	}
	if n.config, err = nodeconfig.Parse[nodeconfig.Config](data); err != nil {
		return fmt.Errorf("%s: %w", boot.Config, err)
	}
	if len(n.config.APIServers) == 0 {
		return fmt.Errorf("%s names no API server", boot.Config)
	}
	if inContainer, _ := afero.Exists(n.FS, "/run/systemd/container"); inContainer {
		n.config.SharedKernel = true
	}
	return nil
}

// await returns the contents of a file that planner delivers.
func (n *nodeup) await(ctx context.Context, stage nodeconfig.Stage, path string) (data []byte, err error) {
	if err := n.enter(stage); err != nil {
		return nil, err
	}
	err = engine.Wait(ctx, "`planner apply` to deliver "+path, deliveryLimit, func(context.Context) (err error) {
		if data, err = afero.ReadFile(n.FS, path); errors.Is(err, fs.ErrNotExist) {
			return engine.Transient(err)
		}
		return err
	})
	return data, err
}

func (n *nodeup) enter(stage nodeconfig.Stage) error {
	n.stage = stage
	n.log.Info(string(stage))
	return n.report("")
}

func (n *nodeup) report(failure string) error {
	return writeJSON(n.FS, nodeconfig.StatusPath, nodeconfig.Status{FormatVersion: nodeconfig.FormatVersion, Stage: n.stage, Error: failure})
}

func writeJSON[T any](fsys afero.Fs, path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return files.Write(fsys, path, data, 0o644)
}
