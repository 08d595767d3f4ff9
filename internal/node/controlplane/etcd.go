package controlplane

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/etcd"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

const requestLimit = 10 * time.Second

// An Etcd implements rollout.Etcd.
type Etcd struct {
	Store *store.Store
	// CA is etcd's, for a caller that has no Store.
	CA pki.Signer
	// Hosts returns the control planes, and Dial a connection to one's etcd.LocalAddress.
	Hosts func(context.Context) ([]Host, error)
	Dial  func(ctx context.Context, host string) (net.Conn, error)
}

// A member is etcd on one host, and the members that it has agreed on with a quorum.
type member struct {
	*clientv3.Client
	all []*etcdserverpb.Member
}

func (e Etcd) signer(ctx context.Context) (pki.Signer, error) {
	if e.Store == nil {
		return e.CA, nil
	}
	return pki.LoadSigner(ctx, e.Store, pki.EtcdCA)
}

// ask calls f on a host's member, if that is part of a quorum. The error is Transient.
func (e Etcd) ask(ctx context.Context, host Host, f func(member) error) (answered bool, _ error) {
	ca, err := e.signer(ctx)
	if err != nil {
		return false, err
	}
	conn, err := e.Dial(ctx, host.Name)
	if err != nil {
		return false, engine.Transient(fmt.Errorf("etcd on %s: %w", host.Name, err))
	}
	defer conn.Close()
	client, err := etcd.Connect(ca, conn)
	if err != nil {
		return false, err
	}
	defer client.Close()
	bounded, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	list, err := client.MemberList(bounded)
	if err != nil {
		return false, engine.Transient(fmt.Errorf("etcd on %s has no quorum: %w", host.Name, err))
	}
	return true, engine.Transient(f(member{client, list.Members}))
}

// askAny is ask for the first of the hosts that answers.
func (e Etcd) askAny(ctx context.Context, hosts []Host, f func(member) error) error {
	errs := []error{errors.New("no control plane answers")}
	for _, host := range hosts {
		answered, err := e.ask(ctx, host, f)
		if answered {
			return err
		}
		errs = append(errs, err)
	}
	return engine.Transient(errors.Join(errs...))
}

// hasMember reports whether a member of etcd is the host's. It goes by address, since a member that has never run has no name.
func (h Host) hasMember(m *etcdserverpb.Member) bool {
	return slices.Contains(m.PeerURLs, cmp.Or(h.PeerURL, "https://"+h.Address.String()+":2380"))
}

func (m member) remove(ctx context.Context, goes func(*etcdserverpb.Member) bool) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	for _, other := range m.all {
		if goes(other) {
			if _, err := m.MemberRemove(ctx, other.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// Unhealthy implements rollout.Etcd.
func (e Etcd) Unhealthy(ctx context.Context) (dead []string, err error) {
	hosts, err := e.Hosts(ctx)
	if err != nil {
		return nil, err
	}
	err = e.askAny(ctx, hosts, func(m member) error {
		voters := 0
		for _, host := range hosts {
			if !slices.ContainsFunc(m.all, func(other *etcdserverpb.Member) bool { return host.hasMember(other) && !other.IsLearner }) {
				continue
			}
			voters++
			if answered, _ := e.ask(ctx, host, func(member) error { return nil }); !answered {
				dead = append(dead, host.Name)
			}
		}
		// There is a quorum, so one of these is alive and was only missed. Taken for dead, it could be let go.
		if len(dead) > 0 && 2*len(dead) >= voters {
			return fmt.Errorf("%s do not answer, which leaves no majority to count on", strings.Join(dead, ", "))
		}
		return nil
	})
	return dead, err
}

// keepOnly removes every member that none of the hosts has.
func (e Etcd) keepOnly(ctx context.Context, hosts []Host) error {
	return e.askAny(ctx, hosts, func(m member) error {
		return m.remove(ctx, func(other *etcdserverpb.Member) bool {
			return !slices.ContainsFunc(hosts, func(h Host) bool { return h.hasMember(other) })
		})
	})
}

// RemoveMember implements rollout.Etcd.
func (e Etcd) RemoveMember(ctx context.Context, name string) error {
	hosts, err := e.Hosts(ctx)
	i := slices.IndexFunc(hosts, func(h Host) bool { return h.Name == name })
	if err != nil || i < 0 {
		return err
	}
	leaving := hosts[i]
	e.StepDown(ctx, name)
	return e.askAny(ctx, slices.Delete(hosts, i, i+1), func(m member) error { return m.remove(ctx, leaving.hasMember) })
}

// StepDown spares the clients an election, if a host's member leads. It is no error that it does not, or is dead.
func (e Etcd) StepDown(ctx context.Context, name string) {
	hosts, _ := e.Hosts(ctx)
	if i := slices.IndexFunc(hosts, func(h Host) bool { return h.Name == name }); i >= 0 {
		_, _ = e.ask(ctx, hosts[i], func(m member) error { return m.handOver(ctx, hosts[i]) })
	}
}

// handOver makes another member the leader. It fails on a member that does not lead.
func (m member) handOver(ctx context.Context, own Host) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	for _, other := range m.all {
		if !own.hasMember(other) && !other.IsLearner {
			_, err := m.MoveLeader(ctx, other.ID)
			return err
		}
	}
	return nil
}

// Snapshot implements rollout.Etcd.
func (e Etcd) Snapshot(ctx context.Context) (string, error) {
	compressed, err := e.Dump(ctx)
	if err != nil {
		return "", err
	}
	return rollout.SaveSnapshot(ctx, e.Store, compressed)
}

// Dump returns a snapshot, compressed with gzip.
func (e Etcd) Dump(ctx context.Context) ([]byte, error) {
	hosts, err := e.Hosts(ctx)
	if err != nil {
		return nil, err
	}
	var compressed bytes.Buffer
	err = e.askAny(ctx, hosts, func(m member) error {
		data, err := m.Snapshot(ctx)
		if err != nil {
			return err
		}
		defer data.Close()
		writer := gzip.NewWriter(&compressed)
		_, err = io.Copy(writer, data)
		return errors.Join(err, writer.Close())
	})
	return compressed.Bytes(), err
}
