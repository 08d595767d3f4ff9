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
	// deliveryLimit bounds the wait for what planner sends.
	deliveryLimit = 30 * time.Minute
)

// A distribution makes a machine a node.
type distribution interface {
	// install does everything that needs no secret.
	install(ctx context.Context, address netip.Addr) error
	// join joins the cluster, or initialises it if the credentials say so.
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
	member *etcdMember
	// place is set only on a machine that planner delivers one to.
	place nodeconfig.Place
}

// Run verifies the machine's config, installs its assets, and drives kubeadm or k3s.
func Run(ctx context.Context, machine Machine, bootPath string, log *slog.Logger) error {
	n := &nodeup{Machine: machine, log: log}
	boot, err := n.readBoot(bootPath)
	if errors.Is(err, fs.ErrNotExist) {
		return err // this is not a cluster's machine, so it gets no status file
	}
	if err != nil {
		return n.fail(err)
	}
	err = n.run(ctx, boot)
	if errors.Is(err, errRebooting) {
		return nil
	}
	if err != nil {
		return n.fail(err)
	}
	return n.enter(nodeconfig.Done)
}

func (n *nodeup) readBoot(path string) (nodeconfig.Boot, error) {
	data, err := afero.ReadFile(n.FS, path)
	if err != nil {
		return nodeconfig.Boot{}, fmt.Errorf("%w; nodeup runs on a cluster's machines, whose user data writes that file", err)
	}
	return parseFile[nodeconfig.Boot](path, data)
}

// parseFile parses a file from planner, and names it in the error.
func parseFile[T nodeconfig.File](path string, data []byte) (T, error) {
	value, err := nodeconfig.Parse[T](data)
	if err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func (n *nodeup) run(ctx context.Context, boot nodeconfig.Boot) error {
	if boot.Store != "" {
		if err := n.openCloud(ctx, boot); err != nil {
			return err
		}
	}
	if err := n.awaitConfig(ctx, boot); err != nil {
		return err
	}
	// This keeps a rerun from ever resetting a working node.
	joined, err := afero.Exists(n.FS, nodeconfig.JoinedPath)
	if err != nil {
		return err
	}
	if joined {
		n.log.Info("this machine is a node already")
		return nil
	}

	forPool, err := n.learnDestination(ctx)
	if err != nil {
		return err
	}
	if err := n.enter(nodeconfig.Installing); err != nil {
		return err
	}
	address, err := n.setUpAddress(ctx, boot)
	if err != nil {
		return err
	}
	if err := n.distribution().install(ctx, address); err != nil {
		return err
	}
	if forPool {
		if err := n.waitInPool(ctx); err != nil {
			return err
		}
	}

	if n.instance != nil {
		err = n.joinUnattended(ctx, address)
	} else {
		err = n.joinWithCredentials(ctx, address)
	}
	if err != nil {
		return err
	}
	if err := files.Write(n.FS, nodeconfig.JoinedPath, nil, 0o644); err != nil {
		return err
	}
	return errors.Join(
		files.Remove(n.FS, nodeconfig.CredentialsPath),
		n.FS.RemoveAll(kubeadmSecretsDir),
		n.FS.RemoveAll(nodeconfig.Inbox),
	)
}

// joinWithCredentials waits for planner to deliver the machine's credentials, and joins with them.
func (n *nodeup) joinWithCredentials(ctx context.Context, address netip.Addr) error {
	data, err := n.await(ctx, nodeconfig.AwaitingCredentials, nodeconfig.CredentialsPath)
	if err != nil {
		return err
	}
	credentials, err := parseFile[nodeconfig.Credentials](nodeconfig.CredentialsPath, data)
	if err != nil {
		return err
	}
	if credentials.Initialise && n.config.Role != nodeconfig.ControlPlane {
		return errors.New("a worker cannot initialise a cluster")
	}
	if err := n.distribution().join(ctx, address, credentials); err != nil {
		return err
	}
	if err := n.scheduleSnapshots(ctx); err != nil {
		return err
	}
	return n.startPolicies(ctx)
}

func (n *nodeup) awaitConfig(ctx context.Context, boot nodeconfig.Boot) error {
	data, err := n.await(ctx, nodeconfig.AwaitingConfig, boot.Config)
	if err != nil {
		return err
	}
	return n.useConfig(boot, data)
}

// readConfig is for the services that start once the config has arrived.
func (n *nodeup) readConfig(boot nodeconfig.Boot) error {
	data, err := afero.ReadFile(n.FS, boot.Config)
	if err != nil {
		return err
	}
	return n.useConfig(boot, data)
}

// useConfig verifies the config against the boot config's hash before it reads any of it.
func (n *nodeup) useConfig(boot nodeconfig.Boot, data []byte) error {
	if hash := files.Hash(data); hash != boot.SHA256 {
		return fmt.Errorf("the node config %s has been tampered with or damaged: "+
			"its SHA-256 is %s, and this machine's user data expects %s; nothing from it was used", boot.Config, hash, boot.SHA256)
	}
	config, err := parseFile[nodeconfig.Config](boot.Config, data)
	if err != nil {
		return err
	}
	n.config = config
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
		data, err = afero.ReadFile(n.FS, path)
		if errors.Is(err, fs.ErrNotExist) {
			return engine.Cheap(err)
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

// fail puts an error in the status file, where planner reads it, and returns it.
func (n *nodeup) fail(err error) error { return errors.Join(err, n.report(err.Error())) }

func (n *nodeup) report(failure string) error {
	status := nodeconfig.Status{FormatVersion: nodeconfig.FormatVersion, Stage: n.stage, Error: failure}
	return writeJSON(n.FS, nodeconfig.StatusPath, status)
}

func writeJSON[T any](fsys afero.Fs, path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return files.Write(fsys, path, data, 0o644)
}
