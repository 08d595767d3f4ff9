package nodeup

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sync/errgroup"

	"github.com/planner/planner/internal/kube/etcd"
	"github.com/planner/planner/internal/node/join"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
)

const (
	controlUnitName = "planner-control.service"
	controlUnit     = `[Unit]
Description=Admit workers, find the members of etcd, and take its snapshots
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=` + nodeconfig.ProgramPath + ` nodeup control
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
`
	etcdHostsPath = stateDir + "/etcd-hosts"
	// controlLife is within that of the service's certificates. systemd starts it again.
	controlLife  = 12 * time.Hour
	controlPause = 5 * time.Second
)

func (n *nodeup) startControlService(ctx context.Context) error {
	if err := files.Write(n.FS, unitDir+"/"+controlUnitName, []byte(controlUnit), 0o644); err != nil {
		return err
	}
	return n.Exec(ctx, "systemctl", "enable", "--now", "--quiet", controlUnitName)
}

// Control is the service that stays on a cloud's control plane.
func Control(ctx context.Context, machine Machine, bootPath string, log *slog.Logger) error {
	n := &nodeup{Machine: machine, log: log}
	boot, err := n.readBoot(bootPath)
	if err != nil {
		return err
	} else if boot.Store == "" || boot.Role != nodeconfig.ControlPlane {
		return fmt.Errorf("%s is not that of a cloud's control plane", bootPath)
	} else if err := n.openCloud(ctx, boot); err != nil {
		return err
	} else if config, err := afero.ReadFile(n.FS, boot.Config); err != nil {
		return err
	} else if err := n.useConfig(boot, config); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, controlLife)
	defer cancel()
	jobs, ctx := errgroup.WithContext(ctx)
	jobs.Go(func() error { n.repeat(ctx, controlPause, n.writeEtcdHosts); return nil })
	jobs.Go(func() error { return n.admitWorkers(ctx) })
	return jobs.Wait()
}

// repeat does a job until ctx ends.
func (n *nodeup) repeat(ctx context.Context, pause time.Duration, job func(context.Context) error) {
	for ctx.Err() == nil {
		if err := job(ctx); err != nil && ctx.Err() == nil {
			n.log.Warn(err.Error())
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// writeEtcdHosts writes in place, since etcd's container has the file itself mounted.
func (n *nodeup) writeEtcdHosts(ctx context.Context) error {
	addresses, err := n.instance.ControlPlanes(ctx)
	if err != nil {
		return err
	}
	if present, _ := afero.ReadFile(n.FS, etcdHostsPath); bytes.Equal(present, etcd.Hosts(addresses)) {
		return nil
	} else if err := n.FS.MkdirAll(stateDir, 0o755); err != nil {
		return err
	}
	return afero.WriteFile(n.FS, etcdHostsPath, etcd.Hosts(addresses), 0o644)
}

// admitWorkers listens only once this machine has joined, which is how the load balancer knows.
func (n *nodeup) admitWorkers(ctx context.Context) error {
	for joined := false; !joined; joined, _ = afero.Exists(n.FS, joinedPath) {
		if time.Sleep(time.Second); ctx.Err() != nil {
			return nil
		}
	}
	ca := pki.Signer{Bundle: n.config.Trust[pki.ClusterCA]}
	key, err := pki.LoadKey(ctx, n.store, pki.ClusterCA, ca.Bundle)
	if ca.Key = key; err != nil {
		return err
	}
	api, err := connect(localAPIServer, ca)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(join.Port))
	if err != nil {
		return err
	}
	go n.repeat(ctx, controlPause, api.FinishJoins)
	go n.repeat(ctx, 2*controlPause, func(ctx context.Context) error { return n.upgradeAddons(ctx, api) })
	go n.repeat(ctx, snapshotPause, n.takeDueSnapshot)
	return join.Service{Identify: n.instance.Identify, Store: n.store, Tokens: api, Log: n.log}.Serve(ctx, listener, ca)
}
