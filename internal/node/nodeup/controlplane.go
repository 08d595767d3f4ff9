package nodeup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/etcd"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
)

// A seat is a cloud control plane's place in etcd.
type slot struct {
	member, initialCluster string
	// founds says that this machine starts the cluster.
	founds bool
	// snapshot is what it starts it from, if not from nothing.
	snapshot string
}

// becomeControlPlane uses `kubeadm init` for every control plane, and only the founder's uploads anything.
// It never resets, which would delete etcd's data, and each step can be repeated.
func (n *nodeup) becomeControlPlane(ctx context.Context, address netip.Addr) error {
	member, err := n.instance.Member(ctx)
	if err != nil {
		return err
	}
	credentials := nodeconfig.Credentials{NodeName: n.instance.ID(), Initialise: true, Keys: map[string]string{}}
	for _, name := range n.config.Components.Keysets() {
		if credentials.Keys[name], err = pki.LoadKey(ctx, n.store, name, n.config.Trust[name]); err != nil {
			return err
		}
	}
	if err := n.mountVolume(ctx, member); err != nil {
		return err
	} else if err := n.startControlService(ctx); err != nil {
		return err
	}
	candidate := rollout.Candidate{Store: n.store, Machine: member, Instance: n.instance.ID(), IsGone: n.instance.IsGone}
	membership := etcd.Membership{Name: member, CA: pki.Signer{Bundle: n.config.Trust[pki.EtcdCA], Key: credentials.Keys[pki.EtcdCA]}, Addresses: n.instance.ControlPlanes}
	ca := pki.Signer{Bundle: n.config.Trust[pki.ClusterCA], Key: credentials.Keys[pki.ClusterCA]}
	if n.slot, err = n.takeSeat(ctx, candidate, membership, ca); err != nil {
		return err
	} else if err := n.startControlPlane(ctx, address, credentials, membership); err != nil {
		return err
	}
	api, err := connect(localAPIServer, ca)
	if err == nil {
		err = api.Label(ctx, n.instance.ID(), nodeconfig.ReservedLabels(n.config.Labels))
	}
	if err == nil {
		err = n.poll(ctx, "the API server", func(ctx context.Context) error { return cmp.Or(n.publish(ctx, api), api.GuardDNS(ctx)) })
	}
	if err == nil && n.slot.founds {
		if err = candidate.Finish(ctx); err == nil {
			n.log.Info("initialised the cluster")
			err = n.markVolume(volumeMark{Founder: candidate.Instance, Initialised: true})
		}
	}
	return err
}

const localAPIServer = "127.0.0.1:6443"

func connect(server string, ca pki.Signer) (*kubeapi.Client, error) {
	config, err := kubeapi.Config("https://"+server, ca)
	if err != nil {
		return nil, err
	}
	return kubeapi.Connect(config)
}

// takeSeat decides whether this machine founds the cluster, resumes from its volume, or enters as a new member.
func (n *nodeup) takeSeat(ctx context.Context, candidate rollout.Candidate, membership etcd.Membership, ca pki.Signer) (*slot, error) {
	mark, err := n.readVolumeMark()
	if err != nil {
		return nil, err
	}
	s := &slot{member: membership.Name, initialCluster: membership.Name + "=" + etcd.PeerURL(membership.Name)}
	var founder string
	err = n.poll(ctx, "the cluster to be initialised", func(ctx context.Context) (err error) {
		switch founder, s.snapshot, err = rollout.Founder(ctx, n.store); {
		case err != nil:
			return engine.Transient(err)
		case mark.Initialised && mark.Founder != founder:
			return fmt.Errorf("the etcd volume is of a cluster that %s initialised, and the store does not say so; restore %s from a backup", mark.Founder, rollout.InitialisationKey)
		case founder != "":
			return nil
		case mark.Founder != candidate.Instance && n.isServed(ctx, ca):
			return engine.Transient(fmt.Errorf("the API server answers, and %s does not say that the cluster is initialised", rollout.InitialisationKey))
		}
		return candidate.Claim(ctx)
	})
	if err != nil {
		return nil, err
	}
	s.founds = founder == ""
	wanted := volumeMark{Founder: cmp.Or(founder, candidate.Instance), Initialised: !s.founds}
	if mark.Founder != wanted.Founder || (!s.founds && n.hasEtcdData() && membership.WasRemoved(ctx)) {
		if err := n.setDataAside(); err != nil {
			return nil, err
		}
	}
	if err := n.markVolume(wanted); err != nil || s.founds {
		return s, err
	} else if n.hasEtcdData() {
		n.log.Info("resuming from the etcd volume", "member", s.member)
		return s, nil
	}
	return s, n.poll(ctx, "room in etcd", func(ctx context.Context) (err error) {
		s.initialCluster, err = membership.Enter(ctx)
		return err
	})
}

// isServed keeps a store that has lost its record from leading to a second cluster.
func (n *nodeup) isServed(ctx context.Context, ca pki.Signer) bool {
	api, err := connect(n.config.APIServers[0], ca)
	return err == nil && api.Ready(ctx) == nil
}

func (n *nodeup) startControlPlane(ctx context.Context, address netip.Addr, credentials nodeconfig.Credentials, membership etcd.Membership) error {
	if err := n.prepareKubeadm(address, credentials); err != nil {
		return err
	} else if err := n.writeEtcdHosts(ctx); err != nil {
		return err
	} else if err := n.restoreSeat(ctx); err != nil {
		return err
	}
	command := []string{kubeadmPath, "init", "--config", kubeadmConfigPath, "--skip-token-print"}
	if !n.slot.founds {
		command = append(command, "--skip-phases=upload-config,upload-certs,bootstrap-token,addon,show-join-command")
	} else if n.slot.snapshot != "" {
		command = append(command, keepDNS)
	}
	// Together, since kubeadm waits for an API server, which a learner does not serve.
	steps, ctx := errgroup.WithContext(ctx)
	steps.Go(func() error { return n.Exec(ctx, command...) })
	steps.Go(func() error { return n.poll(ctx, "a vote in etcd", membership.Promote) })
	return steps.Wait()
}

// restoreSeat gives the founder of a cluster that is being restored its data, once.
func (n *nodeup) restoreSeat(ctx context.Context) error {
	if n.slot.snapshot == "" || n.hasEtcdData() {
		return nil
	}
	compressed, err := n.store.Get(ctx, rollout.SnapshotKey(n.slot.snapshot))
	if err != nil {
		return err
	}
	if err := files.Write(n.FS, nodeconfig.SnapshotPath+".gz", compressed, 0o600); err != nil {
		return err
	} else if err := n.Exec(ctx, "gunzip", "--force", nodeconfig.SnapshotPath+".gz"); err != nil {
		return err
	}
	n.log.Info("restoring", "snapshot", n.slot.snapshot)
	return errors.Join(n.restore(ctx, n.slot.member, etcd.PeerURL(n.slot.member), etcdDataDir), files.Remove(n.FS, nodeconfig.SnapshotPath))
}

// rerunErrors are kubeadm's complaints about what an earlier run, or the volume, has left.
func rerunErrors() []string {
	ignored := []string{"DirAvailable-" + strings.ReplaceAll(etcdDataDir, "/", "-")}
	for _, port := range []string{"2379", "2380", "6443", "10250", "10257", "10259"} {
		ignored = append(ignored, "Port-"+port)
	}
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		ignored = append(ignored, "FileAvailable--etc-kubernetes-manifests-"+program+".yaml")
	}
	return ignored
}

func (s slot) etcdFlags() []argument {
	state := "existing"
	if s.founds {
		state = "new"
	}
	return []argument{
		{"name", s.member}, {"initial-advertise-peer-urls", etcd.PeerURL(s.member)}, {"initial-cluster", s.initialCluster}, {"initial-cluster-state", state},
	}
}
