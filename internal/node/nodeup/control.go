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
	// controlLife ends the service before its certificates expire. systemd then starts it again.
	controlLife  = 12 * time.Hour
	controlPause = 5 * time.Second
)

func (n *nodeup) startControlService(ctx context.Context) error {
	if err := files.Write(n.FS, unitDir+"/"+controlUnitName, []byte(controlUnit), 0o644); err != nil {
		return err
	}
	return n.startUnits(ctx, controlUnitName)
}

// Control is the service that keeps running on a control plane that has joined by itself.
func Control(ctx context.Context, machine Machine, bootPath string, log *slog.Logger) error {
	n := &nodeup{Machine: machine, log: log}
	boot, err := n.readBoot(bootPath)
	if err != nil {
		return err
	}
	if boot.Store == "" || boot.Role != nodeconfig.ControlPlane {
		return fmt.Errorf("%s is not that of a cloud's control plane", bootPath)
	}
	if err := n.openCloud(ctx, boot); err != nil {
		return err
	}
	if err := n.readConfig(boot); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, controlLife)
	defer cancel()
	jobs, ctx := errgroup.WithContext(ctx)
	jobs.Go(func() error {
		n.repeat(ctx, controlPause, n.writeEtcdHosts)
		return nil
	})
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
	hosts := etcd.Hosts(addresses)
	if present, _ := afero.ReadFile(n.FS, etcdHostsPath); bytes.Equal(present, hosts) {
		return nil
	}
	if err := n.FS.MkdirAll(stateDir, 0o755); err != nil {
		return err
	}
	return afero.WriteFile(n.FS, etcdHostsPath, hosts, 0o644)
}

// awaitJoined returns true once this machine has joined, or false if ctx ends first.
func (n *nodeup) awaitJoined(ctx context.Context) bool {
	for {
		time.Sleep(time.Second)
		if ctx.Err() != nil {
			return false
		}
		if joined, _ := afero.Exists(n.FS, nodeconfig.JoinedPath); joined {
			return true
		}
	}
}

// admitWorkers runs the join service and the control plane's upkeep.
// It listens only once this machine has joined, so that the load balancer sends it no worker before then.
func (n *nodeup) admitWorkers(ctx context.Context) error {
	if !n.awaitJoined(ctx) {
		return nil
	}
	bundle := n.config.Trust[pki.ClusterCA]
	key, err := pki.LoadKey(ctx, n.store, pki.ClusterCA, bundle)
	if err != nil {
		return err
	}
	ca := pki.Signer{Bundle: bundle, Key: key}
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
	go n.repeat(ctx, n.config.Components.Snapshots.Pause(), n.takeDueSnapshot)
	if n.config.DrainBeforeTermination {
		n.drainBeforeTermination(ctx, api)
	}
	return join.Service{Identify: n.instance.Identify, Store: n.store, Tokens: api, Log: n.log}.Serve(ctx, listener, ca)
}
