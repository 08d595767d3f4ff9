package netpolicy_test

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/planner/planner/internal/node/netpolicy"
)

// The machine's subnet is 10.244.1.0/24.
var addresses = map[string]netip.Addr{
	"web":      netip.MustParseAddr("10.244.1.2"),
	"db":       netip.MustParseAddr("10.244.1.3"),
	"monitor":  netip.MustParseAddr("10.244.1.4"),
	"unseen":   netip.MustParseAddr("10.244.1.5"), // attached, but its Pod has not arrived
	"unused":   netip.MustParseAddr("10.244.1.6"), // not attached, though a Pod's old status names it
	"far-web":  netip.MustParseAddr("10.244.2.2"),
	"ended":    netip.MustParseAddr("10.244.2.3"),
	"host-web": netip.MustParseAddr("10.0.0.11"),
	"office":   netip.MustParseAddr("192.0.2.1"),
	"guest":    netip.MustParseAddr("192.0.2.200"),
}

func pod(namespace, name, app string, httpPort int32) *corev1.Pod {
	ports := []corev1.ContainerPort{{Name: "http", ContainerPort: httpPort}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Ports: ports}}},
		Status:     corev1.PodStatus{PodIP: addresses[name].String()},
	}
}

// compile returns the machine's rules for some policies of the namespace "shop".
func compile(t *testing.T, specs ...string) netpolicy.Rules {
	ended := pod("shop", "ended", "web", 80)
	ended.Status.Phase = corev1.PodSucceeded
	onHost := pod("shop", "host-web", "web", 80)
	onHost.Spec.HostNetwork = true
	state := netpolicy.State{
		Namespaces: []*corev1.Namespace{
			{ObjectMeta: metav1.ObjectMeta{Name: "shop"}},
			{ObjectMeta: metav1.ObjectMeta{Name: "ops", Labels: map[string]string{"team": "ops"}}},
		},
		Pods: []*corev1.Pod{
			pod("shop", "web", "web", 80),
			pod("shop", "db", "db", 9000),
			pod("shop", "far-web", "web", 8080),
			pod("shop", "unused", "web", 80),
			pod("ops", "monitor", "web", 80),
			ended,
			onHost,
		},
		Attached: map[netip.Addr]types.NamespacedName{
			addresses["web"]:     {Namespace: "shop", Name: "web"},
			addresses["db"]:      {Namespace: "shop", Name: "db"},
			addresses["unseen"]:  {Namespace: "shop", Name: "unseen"},
			addresses["monitor"]: {Namespace: "ops", Name: "monitor"},
		},
	}
	for _, spec := range specs {
		policy := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}}
		if err := yaml.UnmarshalStrict([]byte(spec), &policy.Spec); err != nil {
			t.Fatal(err)
		}
		state.Policies = append(state.Policies, policy)
	}
	return netpolicy.Compile(netip.MustParsePrefix("10.244.1.0/24"), state)
}

// passes judges a connection, written as "FROM TO PROTOCOL PORT", the way that the rules' types say the kernel does.
func passes(t *testing.T, rules netpolicy.Rules, connection string) bool {
	words := strings.Fields(connection)
	from, to := addresses[words[0]], addresses[words[1]]
	port, err := strconv.ParseUint(words[3], 10, 16)
	if err != nil || !from.IsValid() || !to.IsValid() {
		t.Fatalf("%q is not a connection", connection)
	}
	allows := func(filter netpolicy.Filter, own, peer netip.Addr) bool {
		if !filter.Enforced || !rules.Subnet.Contains(own) {
			return true
		}
		return slices.ContainsFunc(filter.Allows, func(a netpolicy.Allow) bool {
			return slices.Contains(a.Pods, own) && hasPeer(a.Peers, peer) && hasPort(a.Ports, corev1.Protocol(words[2]), uint16(port))
		})
	}
	return allows(rules.Egress, from, to) && allows(rules.Ingress, to, from)
}

func hasPeer(peers netpolicy.Peers, address netip.Addr) bool {
	if !peers.Block.IsValid() {
		return slices.Contains(peers.Addresses, address)
	}
	return peers.Block.Contains(address) && !slices.ContainsFunc(peers.Except, func(p netip.Prefix) bool { return p.Contains(address) })
}

func hasPort(ports netpolicy.Ports, protocol corev1.Protocol, port uint16) bool {
	return ports.Protocol == "" || (ports.Protocol == protocol && ports.First <= port && port <= ports.Last)
}

func TestWhatPoliciesLetThrough(t *testing.T) {
	const (
		intoDB   = "podSelector: {matchLabels: {app: db}}\npolicyTypes: [Ingress]\n"
		outOfDB  = "podSelector: {matchLabels: {app: db}}\npolicyTypes: [Egress]\n"
		webPods  = "podSelector: {matchLabels: {app: web}}"
		opsSpace = "namespaceSelector: {matchLabels: {team: ops}}"
	)
	for name, c := range map[string]struct{ policies, open, closed []string }{
		"no policy": {
			open: []string{"office db TCP 1", "unused office TCP 1"},
		},
		"a policy isolates only its pods, in its direction": {
			policies: []string{intoDB},
			open:     []string{"db web TCP 1", "office monitor TCP 1", "db db TCP 1"},
			closed:   []string{"web db TCP 1", "office db UDP 53"},
		},
		"an address whose pod is not known is closed": {
			policies: []string{intoDB},
			closed:   []string{"web unseen TCP 1", "web unused TCP 1"},
		},
		"a pod selector means the running pods of the policy's namespace": {
			policies: []string{intoDB + "ingress: [{from: [{" + webPods + "}]}]"},
			open:     []string{"web db TCP 1", "far-web db UDP 2"},
			closed:   []string{"monitor db TCP 1", "ended db TCP 1", "host-web db TCP 1", "unused db TCP 1"},
		},
		"both selectors of one peer must match": {
			policies: []string{intoDB + "ingress: [{from: [{" + webPods + ", " + opsSpace + "}]}]"},
			open:     []string{"monitor db TCP 1"},
			closed:   []string{"web db TCP 1"},
		},
		"a peer that selects nothing allows nothing": {
			policies: []string{intoDB + "ingress: [{from: [{podSelector: {matchLabels: {app: none}}}, {ipBlock: {cidr: '::/0'}}]}]"},
			closed:   []string{"web db TCP 1", "office db TCP 1"},
		},
		"policies add up": {
			policies: []string{intoDB + "ingress: [{from: [{" + webPods + "}]}]", intoDB + "ingress: [{from: [{" + opsSpace + "}]}]"},
			open:     []string{"web db TCP 1", "monitor db TCP 1"},
			closed:   []string{"office db TCP 1"},
		},
		"a block with an exception": {
			policies: []string{outOfDB + "egress: [{to: [{ipBlock: {cidr: 192.0.2.9/24, except: [192.0.2.128/25]}}]}]"},
			open:     []string{"db office TCP 1", "guest db TCP 1"},
			closed:   []string{"db guest TCP 1", "db web TCP 1"},
		},
		"ports and ranges": {
			policies: []string{intoDB + "ingress: [{ports: [{port: 5432}, {port: 7000, endPort: 7010}, {protocol: SCTP}]}]"},
			open:     []string{"office db TCP 5432", "office db TCP 7000", "office db TCP 7010", "office db SCTP 65535"},
			closed:   []string{"office db UDP 5432", "office db TCP 5433", "office db TCP 7011"},
		},
		"a named port coming in": {
			policies: []string{intoDB + "ingress: [{ports: [{port: http}]}]"},
			open:     []string{"web db TCP 9000"},
			closed:   []string{"web db TCP 80", "web db UDP 9000"},
		},
		"a named port going out has each receiver's number": {
			policies: []string{outOfDB + "egress: [{to: [{" + webPods + "}], ports: [{port: http}]}]"},
			open:     []string{"db web TCP 80", "db far-web TCP 8080"},
			closed:   []string{"db web TCP 8080", "db far-web TCP 80", "db monitor TCP 80"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			rules := compile(t, c.policies...)
			for _, connection := range c.open {
				if !passes(t, rules, connection) {
					t.Errorf("%s is blocked", connection)
				}
			}
			for _, connection := range c.closed {
				if passes(t, rules, connection) {
					t.Errorf("%s gets through", connection)
				}
			}
		})
	}
}
