package netpolicy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

const (
	// bufferSize must hold a whole transaction, and the kernel's answer to each part of it. It is a limit, and not an allocation.
	bufferSize = 256 << 20
	// elementsAtATime keeps a message's list under the 64 KiB of a netlink attribute.
	elementsAtATime = 2000
)

// table is apart from kube-proxy's, so that nothing which that accepts escapes these rules.
var table = &nftables.Table{Name: "planner-network-policy", Family: nftables.TableFamilyINet}

// multicast also holds the broadcast address. A bridge floods both to every pod.
var multicast = netip.MustParsePrefix("224.0.0.0/3")

// podLinks start the names of the bridge, and of the links that the ptp plugin makes in its place.
var podLinks = []string{"cni0", "veth"}

// Close blocks the traffic of a subnet's pods, unless the machine has had its rules since it booted.
func Close(subnet netip.Prefix) error {
	t, err := begin()
	if err != nil {
		return err
	}
	t.conn.CreateTable(table) // if it exists, this fails the whole transaction
	err = t.commit(closed(subnet))
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// Install replaces the machine's rules in one transaction, so that no packet meets a part of them.
func Install(rules Rules) error {
	t, err := begin()
	if err != nil {
		return err
	}
	tables, err := t.conn.ListTablesOfFamily(table.Family)
	if err != nil {
		return fmt.Errorf("listing the tables of nftables: %w", err)
	}
	var earlier []*nftables.Set
	if slices.ContainsFunc(tables, func(other *nftables.Table) bool { return other.Name == table.Name }) {
		earlier, err = t.conn.GetSets(table)
		if err != nil {
			return fmt.Errorf("listing the sets of nftables: %w", err)
		}
	}
	// The table is emptied and not deleted, so that its chains stay on their hooks.
	t.conn.AddTable(table)
	t.conn.FlushTable(table)
	for _, set := range earlier {
		t.conn.DelSet(set)
	}
	return t.commit(rules)
}

// A transaction collects changes to the table.
type transaction struct {
	conn *nftables.Conn
	// sets are by their members, so that rules with the same peers share one.
	sets map[string]*nftables.Set
}

func begin() (*transaction, error) {
	conn, err := nftables.New(nftables.WithSockOptions(func(socket *netlink.Conn) error {
		return errors.Join(socket.SetWriteBuffer(bufferSize), socket.SetReadBuffer(bufferSize))
	}))
	return &transaction{conn: conn, sets: map[string]*nftables.Set{}}, err
}

func (t *transaction) commit(rules Rules) error {
	egress, err := t.addFilter("egress", rules.Egress, source, destination)
	if err != nil {
		return err
	}
	ingress, err := t.addFilter("ingress", rules.Ingress, destination, source)
	if err != nil {
		return err
	}
	// Both hooks come after a Service's address has become a pod's, and before any masquerade.
	// What the machine itself sends passes neither, so the kubelet's probes get through.
	forward := t.addHook("forward", nftables.ChainHookForward, rules)
	t.addRule(forward, isIPv4(), inPrefix(source, rules.Subnet), jump(egress))
	t.addRule(forward, isIPv4(), inPrefix(destination, rules.Subnet), jump(ingress))
	for _, link := range podLinks {
		t.addRule(forward, leavesBy(link), isIPv4(), inPrefix(destination, multicast), jump(ingress))
	}
	input := t.addHook("input", nftables.ChainHookInput, rules)
	t.addRule(input, comesBy("lo"), verdict(expr.VerdictAccept))
	t.addRule(input, isIPv4(), inPrefix(source, rules.Subnet), jump(egress))

	if err := t.conn.Flush(); err != nil {
		return fmt.Errorf("writing the table %s of nftables: %w", table.Name, err)
	}
	return nil
}

// addHook starts a chain with the rules that both hooks have.
func (t *transaction) addHook(name string, hook *nftables.ChainHook, rules Rules) *nftables.Chain {
	chain := t.conn.AddChain(&nftables.Chain{
		Table: table, Name: name, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: nftables.ChainPriorityFilter,
	})
	t.addRule(chain, isEstablished(), verdict(expr.VerdictAccept))
	if rules.Ingress.Enforced || rules.Egress.Enforced {
		// The network is IPv4, but a pod also has a link-local IPv6 address, which would be a way round every policy.
		for _, link := range podLinks {
			t.addRule(chain, comesBy(link), isIPv6(), verdict(expr.VerdictDrop))
		}
	}
	return chain
}

// addFilter makes a chain that returns for what is allowed, and drops the rest.
func (t *transaction) addFilter(name string, filter Filter, podSide, peerSide side) (*nftables.Chain, error) {
	chain := t.conn.AddChain(&nftables.Chain{Table: table, Name: name})
	for _, allow := range filter.Allows {
		pods, err := t.isAmong(podSide, Peers{Addresses: allow.Pods})
		if err != nil {
			return nil, err
		}
		peers, err := t.isAmong(peerSide, allow.Peers)
		if err != nil {
			return nil, err
		}
		t.addRule(chain, isIPv4(), pods, peers, hasPorts(allow.Ports), verdict(expr.VerdictReturn))
	}
	if filter.Enforced {
		t.addRule(chain, verdict(expr.VerdictDrop))
	}
	return chain, nil
}

func (t *transaction) addRule(chain *nftables.Chain, parts ...clause) {
	t.conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: slices.Concat(parts...)})
}

func (t *transaction) isAmong(address side, peers Peers) (clause, error) {
	if peers.Block.IsValid() {
		match := inPrefix(address, peers.Block)
		for _, except := range peers.Except {
			match = append(match, outsidePrefix(address, except)...)
		}
		return match, nil
	}
	if len(peers.Addresses) == 1 {
		return inPrefix(address, netip.PrefixFrom(peers.Addresses[0], 32)), nil
	}
	set, err := t.setOf(peers.Addresses)
	if err != nil {
		return nil, err
	}
	return inSet(address, set), nil
}

func (t *transaction) setOf(addresses []netip.Addr) (*nftables.Set, error) {
	var members []byte
	for _, address := range addresses {
		members = append(members, address.AsSlice()...)
	}
	if set := t.sets[string(members)]; set != nil {
		return set, nil
	}
	set := &nftables.Set{Table: table, Name: fmt.Sprint("pods-", len(t.sets)), KeyType: nftables.TypeIPAddr}
	if err := t.conn.AddSet(set, nil); err != nil {
		return nil, err
	}
	for chunk := range slices.Chunk(addresses, elementsAtATime) {
		elements := make([]nftables.SetElement, len(chunk))
		for i, address := range chunk {
			elements[i].Key = address.AsSlice()
		}
		if err := t.conn.SetAddElements(set, elements); err != nil {
			return nil, err
		}
	}
	t.sets[string(members)] = set
	return set, nil
}
