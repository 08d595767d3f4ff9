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
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
)

// An etcdMember is how a control plane that joins by itself takes part in etcd.
type etcdMember struct {
	name string
	// initialCluster is the value of etcd's flag.
	initialCluster string
	// isFounder says that this machine initialises the cluster.
	isFounder bool
	// snapshot names the one that the founder restores, if any.
	snapshot string
}

// becomeControlPlane uses `kubeadm init` for every control plane, and only the founder's uploads anything.
// It never resets, which would delete etcd's data, and each step can be repeated.
func (n *nodeup) becomeControlPlane(ctx context.Context, address netip.Addr) error {
	name, err := n.instance.Member(ctx)
	if err != nil {
		return err
	}
	credentials, err := n.loadCredentials(ctx)
	if err != nil {
		return err
	}
	if err := n.mountVolume(ctx, name); err != nil {
		return err
	}
	if err := n.startControlService(ctx); err != nil {
		return err
	}

	ca := n.signer(pki.ClusterCA, credentials)
	candidate := rollout.Candidate{Store: n.store, Machine: name, Instance: n.instance.ID(), IsGone: n.instance.IsGone}
	membership := etcd.Membership{Name: name, CA: n.signer(pki.EtcdCA, credentials), Addresses: n.instance.ControlPlanes}
	n.member, err = n.decideMembership(ctx, candidate, membership, ca)
	if err != nil {
		return err
	}
	if err := n.startControlPlane(ctx, address, credentials, membership); err != nil {
		return err
	}
	if err := n.announceControlPlane(ctx, ca); err != nil {
		return err
	}
	if !n.member.isFounder {
		return nil
	}

	if err := n.resync(ctx, ca); err != nil {
		return err
	}
	if err := candidate.Finish(ctx); err != nil {
		return err
	}
	n.log.Info("initialised the cluster")
	return n.markVolume(volumeMark{Founder: candidate.Instance, Initialised: true})
}

// loadCredentials reads from the store what planner would have delivered to a first control plane.
func (n *nodeup) loadCredentials(ctx context.Context) (nodeconfig.Credentials, error) {
	keys := map[string]string{}
	for _, keyset := range n.config.Components.Keysets() {
		key, err := pki.LoadKey(ctx, n.store, keyset, n.config.Trust[keyset])
		if err != nil {
			return nodeconfig.Credentials{}, err
		}
		keys[keyset] = key
	}
	return nodeconfig.Credentials{NodeName: n.instance.ID(), Initialise: true, Keys: keys}, nil
}

func (n *nodeup) signer(keyset string, credentials nodeconfig.Credentials) pki.Signer {
	return pki.Signer{Bundle: n.config.Trust[keyset], Key: credentials.Keys[keyset]}
}

// announceControlPlane labels this machine's Node, and publishes its settings to the cluster.
func (n *nodeup) announceControlPlane(ctx context.Context, ca pki.Signer) error {
	api, err := connect(localAPIServer, ca)
	if err != nil {
		return err
	}
	if err := api.Label(ctx, n.instance.ID(), nodeconfig.ReservedLabels(n.config.Labels)); err != nil {
		return err
	}
	return n.poll(ctx, "the API server", func(ctx context.Context) error {
		publishErr := n.publish(ctx, api)
		guardErr := api.GuardDNS(ctx)
		accessErr := api.AllowKubeletAccess(ctx)
		return cmp.Or(publishErr, guardErr, accessErr)
	})
}

// resync deletes the Nodes that a snapshot has brought back, while the restore is still on record.
func (n *nodeup) resync(ctx context.Context, ca pki.Signer) error {
	if n.member.snapshot == "" {
		return nil
	}
	api, err := connect(localAPIServer, ca)
	if err != nil {
		return err
	}
	return n.poll(ctx, "the Nodes to match the machines", func(ctx context.Context) error {
		return controlplane.DeleteNodesOfGoneMachines(ctx, api, n.instance.IsGone)
	})
}

const localAPIServer = "127.0.0.1:6443"

func connect(server string, ca pki.Signer) (*kubeapi.Client, error) {
	config, err := kubeapi.Config("https://"+server, ca)
	if err != nil {
		return nil, err
	}
	return kubeapi.Connect(config)
}

// decideMembership decides whether this machine founds the cluster, resumes from its volume, or enters etcd as a new member.
func (n *nodeup) decideMembership(
	ctx context.Context, candidate rollout.Candidate, membership etcd.Membership, ca pki.Signer,
) (*etcdMember, error) {
	mark, err := n.readVolumeMark()
	if err != nil {
		return nil, err
	}
	founder, snapshot, err := n.awaitFounder(ctx, candidate, mark, ca)
	if err != nil {
		return nil, err
	}
	member := &etcdMember{
		name:           membership.Name,
		initialCluster: membership.Name + "=" + etcd.PeerURL(membership.Name),
		isFounder:      founder == "",
		snapshot:       snapshot,
	}

	wanted := volumeMark{Founder: cmp.Or(founder, candidate.Instance), Initialised: !member.isFounder}
	isOfAnotherCluster := mark.Founder != wanted.Founder
	if isOfAnotherCluster || (!member.isFounder && n.hasEtcdData() && membership.WasRemoved(ctx)) {
		if err := n.setDataAside(); err != nil {
			return nil, err
		}
	}
	if err := n.markVolume(wanted); err != nil {
		return nil, err
	}
	if member.isFounder {
		return member, nil
	}
	if n.hasEtcdData() {
		n.log.Info("resuming from the etcd volume", "member", member.name)
		return member, nil
	}
	err = n.poll(ctx, "room in etcd", func(ctx context.Context) (err error) {
		member.initialCluster, err = membership.Enter(ctx)
		return err
	})
	return member, err
}

// awaitFounder returns the instance that initialised the cluster, or "" once this machine has claimed that job.
func (n *nodeup) awaitFounder(
	ctx context.Context, candidate rollout.Candidate, mark volumeMark, ca pki.Signer,
) (founder, snapshot string, err error) {
	const record = rollout.InitialisationKey
	err = n.poll(ctx, "the cluster to be initialised", func(ctx context.Context) (err error) {
		founder, snapshot, err = rollout.Founder(ctx, n.store)
		if err != nil {
			return engine.Transient(err)
		}
		if mark.Initialised && mark.Founder != founder {
			return fmt.Errorf("the etcd volume is of a cluster that %s initialised, and the store does not say so; "+
				"restore %s from a backup", mark.Founder, record)
		}
		if founder != "" {
			return nil
		}
		// A store that has lost its record must not lead to a second cluster.
		if mark.Founder != candidate.Instance && n.isServed(ctx, ca) {
			return engine.Transient(fmt.Errorf("the API server answers, and %s does not say that the cluster is initialised", record))
		}
		return candidate.Claim(ctx)
	})
	return founder, snapshot, err
}

// isServed reports whether an API server answers at the cluster's address.
func (n *nodeup) isServed(ctx context.Context, ca pki.Signer) bool {
	api, err := connect(n.config.APIServers[0], ca)
	return err == nil && api.Ready(ctx) == nil
}

func (n *nodeup) startControlPlane(
	ctx context.Context, address netip.Addr, credentials nodeconfig.Credentials, membership etcd.Membership,
) error {
	if err := n.prepareKubeadm(address, credentials); err != nil {
		return err
	}
	if err := n.writeEtcdHosts(ctx); err != nil {
		return err
	}
	if err := n.restoreMember(ctx); err != nil {
		return err
	}
	command := []string{kubeadmPath, "init", "--config", kubeadmConfigPath, "--skip-token-print"}
	switch {
	case !n.member.isFounder:
		command = append(command, "--skip-phases=upload-config,upload-certs,bootstrap-token,addon,show-join-command")
	case n.member.snapshot != "":
		command = append(command, keepDNS)
	}
	// These run together: kubeadm waits for the API server, which cannot serve until etcd's learner has been promoted.
	steps, ctx := errgroup.WithContext(ctx)
	steps.Go(func() error { return n.Exec(ctx, command...) })
	steps.Go(func() error { return n.poll(ctx, "a vote in etcd", membership.Promote) })
	return steps.Wait()
}

// restoreMember gives the founder of a cluster that is being restored its data, once.
func (n *nodeup) restoreMember(ctx context.Context) error {
	if n.member.snapshot == "" || n.hasEtcdData() {
		return nil
	}
	compressed, err := n.store.Get(ctx, rollout.SnapshotKey(n.member.snapshot))
	if err != nil {
		return err
	}
	if err := files.Write(n.FS, nodeconfig.SnapshotPath+".gz", compressed, 0o600); err != nil {
		return err
	}
	if err := n.Exec(ctx, "gunzip", "--force", nodeconfig.SnapshotPath+".gz"); err != nil {
		return err
	}
	n.log.Info("restoring", "snapshot", n.member.snapshot)
	err = n.restore(ctx, n.member.name, etcd.PeerURL(n.member.name), etcdDataDir)
	return errors.Join(err, files.Remove(n.FS, nodeconfig.SnapshotPath))
}

// rerunErrors returns kubeadm's preflight checks that fail on what an earlier run, or the volume, has left.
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

func (m etcdMember) flags() []argument {
	state := "existing"
	if m.isFounder {
		state = "new"
	}
	return []argument{
		{"name", m.name},
		{"initial-advertise-peer-urls", etcd.PeerURL(m.name)},
		{"initial-cluster", m.initialCluster},
		{"initial-cluster-state", state},
	}
}
