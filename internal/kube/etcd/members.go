// Package etcd keeps a control plane's place in etcd.
//
// A member's peer URL has a name that outlives its machine. So a new machine with the old one's data
// needs no change of membership, and no quorum: even a cluster that has lost every machine comes back.
package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/pki"
)

const (
	domain = ".etcd.planner.internal"
	// ClientPort is where a member takes requests.
	ClientPort   = 2379
	requestLimit = 5 * time.Second
)

// Host returns a member's name on the network.
func Host(member string) string { return member + domain }

// PeerURL returns where the others reach a member.
func PeerURL(member string) string { return "https://" + Host(member) + ":2380" }

// Hosts returns the hosts file that members find each other by.
func Hosts(addresses map[string]netip.Addr) []byte {
	text := []byte("127.0.0.1 localhost\n")
	for _, member := range slices.Sorted(maps.Keys(addresses)) {
		text = fmt.Appendf(text, "%s %s\n", addresses[member], Host(member))
	}
	return text
}

// A Membership adds one member to etcd, and keeps it there.
type Membership struct {
	Name string
	CA   pki.Signer
	// Addresses returns where each member is now.
	Addresses func(context.Context) (map[string]netip.Addr, error)
}

type session struct {
	clientv3.Cluster
	members []*etcdserverpb.Member
	// own is nil while this member is not in the list.
	own *etcdserverpb.Member
}

func tlsConfig(ca pki.Signer) (*tls.Config, error) {
	certificate, key, err := ca.IssueClient("planner", nil, time.Now(), time.Hour)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	return &tls.Config{RootCAs: pki.Pool(ca.Bundle), Certificates: []tls.Certificate{pair}}, err
}

// withQuorum calls f on the first member that has a quorum. Its error is Transient.
func (m Membership) withQuorum(ctx context.Context, f func(context.Context, session) error) error {
	addresses, err := m.Addresses(ctx)
	if err != nil {
		return engine.Transient(err)
	}
	login, err := tlsConfig(m.CA)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		answered, err := m.try(ctx, clientv3.Config{
			Endpoints: []string{"https://" + netip.AddrPortFrom(addresses[name], ClientPort).String()},
			TLS:       login, Logger: zap.NewNop(),
		}, f)
		if answered {
			return engine.Transient(err)
		}
	}
	return engine.Transient(errors.New("no member of etcd has a quorum, and an empty cluster is never started in its place"))
}

func (m Membership) try(ctx context.Context, config clientv3.Config, f func(context.Context, session) error) (answered bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	// The client would spend the whole limit on a machine whose etcd has not started.
	probe, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(config.Endpoints[0], "https://"))
	if err != nil {
		return false, err
	}
	_ = probe.Close()
	client, err := clientv3.New(config)
	if err != nil {
		return false, err
	}
	defer client.Close()
	list, err := client.MemberList(ctx)
	if err != nil {
		return false, err
	}
	s := session{Cluster: client, members: list.Members}
	isOwn := func(member *etcdserverpb.Member) bool { return slices.Contains(member.PeerURLs, PeerURL(m.Name)) }
	if i := slices.IndexFunc(s.members, isOwn); i >= 0 {
		s.own = s.members[i]
	}
	return true, f(ctx, s)
}

// Enter makes room for a member that has no data, as a learner, and returns etcd's --initial-cluster.
func (m Membership) Enter(ctx context.Context) (initialCluster string, err error) {
	err = m.withQuorum(ctx, func(ctx context.Context, s session) error {
		// One that has run has promised things that it no longer remembers, so it must come back as another.
		if s.own != nil && s.own.Name != "" {
			if _, err := s.MemberRemove(ctx, s.own.ID); err != nil {
				return err
			}
			s.own = nil
		}
		if s.own == nil {
			added, err := s.MemberAddAsLearner(ctx, []string{PeerURL(m.Name)})
			if err != nil {
				return err
			}
			s.members = added.Members
		}
		var pairs []string
		for _, member := range s.members {
			// A member that has not run yet has no name, except in its URL.
			name, _, _ := strings.Cut(strings.TrimPrefix(member.PeerURLs[0], "https://"), domain)
			pairs = append(pairs, name+"="+member.PeerURLs[0])
		}
		initialCluster = strings.Join(pairs, ",")
		return nil
	})
	return initialCluster, err
}

// WasRemoved reports whether the others have gone on without this member. With no quorum they cannot have.
func (m Membership) WasRemoved(ctx context.Context) (removed bool) {
	_ = m.withQuorum(ctx, func(_ context.Context, s session) error {
		removed = s.own == nil
		return nil
	})
	return removed
}

// Promote gives a learner its vote. The error is Transient until it has caught up.
func (m Membership) Promote(ctx context.Context) error {
	return m.withQuorum(ctx, func(ctx context.Context, s session) error {
		if s.own == nil {
			return errors.New(m.Name + " is not a member of etcd")
		}
		if !s.own.IsLearner {
			return nil
		}
		_, err := s.MemberPromote(ctx, s.own.ID)
		return err
	})
}
