//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/planner/planner/internal/node/netpolicy"
	"github.com/planner/planner/internal/testing/testrig"
)

var policySubnet = netip.MustParsePrefix("10.244.1.0/24")

// bridgeOnly are the receivers that a node with no bridge does not have.
var bridgeOnly = []string{"db6", "broadcast", "everyone"}

// policyPods have their name as the label app. Those in policySubnet are the node's own.
var policyPods = []struct {
	name, namespace, address string
	httpPort                 int32
}{
	{"web", "shop", "10.244.1.2", 80},
	{"db", "shop", "10.244.1.3", 8080},
	{"guest", "other", "10.244.1.4", 80},
	{"far", "shop", "10.244.2.2", 81},
	{"monitor", "ops", "10.244.2.3", 80},
	{"backup", "ops", "10.244.2.4", 80},
}

// Each case has policies of the namespace shop, and the traffic that they must let through and stop, as "FROM TO PORT".
var policyCases = []struct {
	name             string
	specs            []string
	allowed, blocked []string
}{
	{name: "no policy", allowed: []string{"web db tcp/80", "far db udp/53", "stranger web tcp/80", "web node tcp/80", "web db6 tcp/80"}},
	{
		name: "deny all ingress", specs: []string{`{policyTypes: [Ingress]}`},
		allowed: []string{"node db tcp/80", "db far tcp/80", "db guest tcp/80", "far guest sctp/9", "db node tcp/80"},
		blocked: []string{
			"web db tcp/80", "far db tcp/80", "guest db udp/53", "outside db sctp/9", "far stranger tcp/80", "far unlisted tcp/80",
			"web db6 tcp/80", "guest broadcast udp/53", "guest everyone udp/53",
		},
	},
	{
		name: "deny all egress", specs: []string{`{policyTypes: [Egress]}`},
		allowed: []string{"far db tcp/80", "node db tcp/80", "guest outside tcp/80", "node node tcp/80"},
		blocked: []string{
			"db web tcp/80", "db far udp/53", "db outside sctp/9", "db node tcp/80", "stranger far tcp/80", "unlisted far tcp/80",
		},
	},
	{
		name:    "pods of the same namespace",
		specs:   []string{`{podSelector: {matchLabels: {app: db}}, policyTypes: [Ingress], ingress: [{from: [{podSelector: {}}]}]}`},
		allowed: []string{"web db tcp/80", "far db udp/53", "guest web tcp/80"},
		blocked: []string{"guest db tcp/80", "monitor db tcp/80", "outside db tcp/80", "reuser db tcp/80"},
	},
	{
		name:    "a namespace",
		specs:   []string{`{policyTypes: [Ingress], ingress: [{from: [{namespaceSelector: {matchLabels: {team: ops}}}]}]}`},
		allowed: []string{"monitor db tcp/80", "backup db tcp/80"}, blocked: []string{"web db tcp/80"},
	},
	{
		name: "some pods of some namespaces",
		specs: []string{`{policyTypes: [Ingress], ingress: [{from: [{namespaceSelector: {matchLabels: {team: ops}},
			podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [backup]}]}}]}]}`},
		allowed: []string{"monitor db tcp/80"}, blocked: []string{"backup db tcp/80", "far db tcp/80"},
	},
	{
		name: "a selector that matches nothing, and a block of IPv6",
		specs: []string{`{policyTypes: [Ingress],
  ingress: [{from: [{podSelector: {matchLabels: {app: none}}}, {ipBlock: {cidr: "::/0"}}]}]}`},
		blocked: []string{"web db tcp/80", "outside db tcp/80"},
	},
	{
		name: "blocks",
		specs: []string{`{policyTypes: [Ingress, Egress], ingress: [{from: [{ipBlock: {cidr: 192.0.2.1/24, except: [192.0.2.128/25]}}]}],
			egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 192.0.2.0/25]}}]}]}`},
		allowed: []string{"outside db tcp/80", "db excepted tcp/80"},
		blocked: []string{"excepted db tcp/80", "far db tcp/80", "db outside tcp/80", "db far tcp/80"},
	},
	{
		name: "ports",
		specs: []string{`{policyTypes: [Ingress], ingress: [{ports: [{port: 80}, {protocol: UDP, port: 250, endPort: 260},
			{protocol: SCTP, port: 9}]}]}`},
		allowed: []string{"far db tcp/80", "far db udp/250", "web db udp/256", "far db udp/260", "far db sctp/9"},
		blocked: []string{"far db tcp/81", "far db udp/80", "far db udp/249", "far db udp/261", "far db tcp/255", "far db sctp/80"},
	},
	{
		name: "a whole protocol", specs: []string{`{policyTypes: [Egress], egress: [{ports: [{protocol: UDP}]}]}`},
		allowed: []string{"db far udp/65535"}, blocked: []string{"db far tcp/53"},
	},
	{
		name: "a named port is each receiver's own", specs: []string{`{policyTypes: [Ingress], ingress: [{ports: [{port: http}]}]}`},
		allowed: []string{"far web tcp/80", "far db tcp/8080"}, blocked: []string{"far web tcp/8080", "far db tcp/80", "far web udp/80"},
	},
	{
		name:    "a named port of egress",
		specs:   []string{`{policyTypes: [Egress], egress: [{to: [{podSelector: {}}], ports: [{port: http}]}]}`},
		allowed: []string{"web far tcp/81", "web db tcp/8080"},
		blocked: []string{"web far tcp/80", "web monitor tcp/80", "web outside tcp/80"},
	},
	{
		name: "a name that no pod has", specs: []string{`{policyTypes: [Ingress], ingress: [{ports: [{protocol: UDP, port: http}]}]}`},
		blocked: []string{"far web tcp/80", "far web udp/80"},
	},
	{
		name: "policies add up, and both ends must agree",
		specs: []string{
			`{policyTypes: [Ingress, Egress]}`,
			`{podSelector: {matchLabels: {app: web}}, policyTypes: [Egress], egress: [{ports: [{port: 1, endPort: 2}]}]}`,
			`{podSelector: {matchLabels: {app: db}}, policyTypes: [Ingress], ingress: [{ports: [{port: 2}]}, {ports: [{port: 3}]}]}`,
		},
		allowed: []string{"web db tcp/2", "far db tcp/3"}, blocked: []string{"web db tcp/1", "web db tcp/3"},
	},
}

// A policyNode has its pods on a bridge, or else routes to each as the ptp plugin does. One link leads to all else.
type policyNode struct {
	netSpace
	hosts map[string]netHost
	state netpolicy.State
}

func newPolicyNode(t *testing.T, isBridged bool) *policyNode {
	testrig.NeedRoot(t)
	n, beyond := &policyNode{netSpace: newNetSpace(t), hosts: map[string]netHost{}}, newNetSpace(t)
	n.connect("uplink", beyond)
	n.run(`echo 1 >/proc/sys/net/ipv4/ip_forward; ip link add cni0 up type bridge; ip address add 10.244.1.1/24 dev cni0
		ip address add 10.77.0.10/24 dev uplink; ip route add default via 10.77.0.1`)
	beyond.run("ip address add 10.77.0.1/24 dev eth0; ip route add default via 10.77.0.10")
	n.hosts["node"] = netHost{n.netSpace, netip.MustParseAddr("10.244.1.1")}
	add := func(name, text string) netip.Addr {
		host := netHost{beyond, netip.MustParseAddr(text)}
		if policySubnet.Contains(host.address) {
			host.netSpace = n.attach("veth"+name, text, isBridged)
		} else {
			beyond.run("ip address add " + text + " dev eth0")
		}
		n.hosts[name] = host
		return host.address
	}
	add("outside", "192.0.2.5")
	add("excepted", "192.0.2.200")
	add("stranger", "10.244.1.9") // which the runtime has not recorded yet
	n.state.Attached = map[netip.Addr]types.NamespacedName{add("unlisted", "10.244.1.8"): {Namespace: "shop", Name: "unlisted"}}
	for _, p := range policyPods {
		pod := policyPod(p.namespace, p.name, p.address)
		pod.Spec.Containers = []corev1.Container{{Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: p.httpPort}}}}
		if address := add(p.name, p.address); policySubnet.Contains(address) {
			// As after a reboot, the status names an address that is now another pod's.
			n.state.Attached[address], pod.Status.PodIP = types.NamespacedName{Namespace: p.namespace, Name: p.name}, "10.244.1.4"
		}
		n.state.Pods = append(n.state.Pods, pod)
	}
	ended := policyPod("shop", "job", add("reuser", "10.244.2.9").String())
	ended.Status.Phase = corev1.PodSucceeded
	n.state.Pods = append(n.state.Pods, ended)
	for _, name := range []string{"shop", "other", "ops"} {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": name}}}
		n.state.Namespaces = append(n.state.Namespaces, namespace)
	}
	if !isBridged {
		return n
	}
	// On a bridge these are other ways to db. The zone is the index of the sender's link.
	db := n.hosts["db"].netSpace
	db.run("ip address add fe80::db/64 dev eth0")
	for name, address := range map[string]string{"db6": "fe80::db%2", "broadcast": "10.244.1.255", "everyone": "255.255.255.255"} {
		n.hosts[name] = netHost{db, netip.MustParseAddr(address)}
	}
	return n
}

func (n *policyNode) attach(link, address string, isBridged bool) netSpace {
	pod := newNetSpace(n.t)
	n.connect(link, pod)
	if isBridged {
		n.run("ip link set " + link + " master cni0")
		pod.run("ip address add " + address + "/24 dev eth0; ip route add default via 10.244.1.1")
		return pod
	}
	n.run("ip route add " + address + " dev " + link)
	pod.run("ip address add " + address + " dev eth0; ip route add default via 10.244.1.1 dev eth0 onlink")
	return pod
}

func policyPod(namespace, name, address string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": name}},
		Status:     corev1.PodStatus{PodIP: address},
	}
}

func (n *policyNode) enforce(t *testing.T, specs ...string) {
	n.state.Policies = nil
	for _, spec := range specs {
		policy := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}}
		testrig.Must(t, yaml.UnmarshalStrict([]byte(strings.ReplaceAll(spec, "\t", " ")), &policy.Spec))
		n.state.Policies = append(n.state.Policies, policy)
	}
	testrig.Must(t, n.do(func() error { return netpolicy.Install(netpolicy.Compile(policySubnet, n.state)) }))
}

func (n *policyNode) expect(t *testing.T, allowed bool, traffic ...string) {
	t.Helper()
	// The kernel delivers a packet as it is sent, so a short wait proves that it was dropped.
	limit := 50 * time.Millisecond
	if allowed {
		limit = 10 * time.Second
	}
	for _, text := range traffic {
		words := strings.Fields(text)
		from, to := n.hosts[words[0]], n.hosts[words[1]]
		if slices.Contains(bridgeOnly, words[1]) && !to.address.IsValid() {
			continue
		}
		if to.address.Is6() {
			from.address = netip.IPv6Unspecified()
		}
		if reached := from.reaches(t, to, words[2], limit); reached != allowed {
			t.Errorf("%s: got through: %t, want %t", text, reached, allowed)
		}
	}
}

func TestPoliciesJudgeRealPackets(t *testing.T) {
	t.Parallel()
	t.Run("ptp", func(t *testing.T) { testPolicies(t, newPolicyNode(t, false)) })
	t.Run("bridge", func(t *testing.T) {
		if _, err := os.Stat("/proc/sys/net/bridge"); err != nil {
			t.Skip("without br_netfilter nothing filters a bridge, and nodes attach their pods with ptp")
		}
		testPolicies(t, newPolicyNode(t, true))
	})
}

func testPolicies(t *testing.T, n *policyNode) {
	closePods := func() error { return netpolicy.Close(policySubnet) }

	t.Run("all that is blocked below gets through with no rules", func(t *testing.T) {
		for _, c := range policyCases {
			n.expect(t, true, c.blocked...)
		}
	})
	t.Run("a machine that has just booted is closed, and one that has its rules keeps them", func(t *testing.T) {
		testrig.Must(t, n.do(closePods))
		n.expect(t, false, "web db tcp/80", "far db tcp/80", "db far tcp/80")
		n.enforce(t)
		testrig.Must(t, n.do(closePods))
		n.expect(t, true, "web db tcp/80")
	})
	for _, c := range policyCases {
		t.Run(c.name, func(t *testing.T) {
			n.enforce(t, c.specs...)
			n.expect(t, true, c.allowed...)
			n.expect(t, false, c.blocked...)
		})
	}
	t.Run("10,000 pods and 1,000 policies", func(t *testing.T) {
		for i := range 10_000 {
			n.state.Pods = append(n.state.Pods, policyPod("ops", fmt.Sprint("many-", i), fmt.Sprintf("10.243.%d.%d", i/250, i%250)))
		}
		specs := []string{`{policyTypes: [Ingress], ingress: [{from: [{namespaceSelector: {matchLabels: {team: ops}}}]}]}`}
		for i := range 999 {
			const onePort = `{policyTypes: [Ingress], ingress: [{from: [{podSelector: {}}], ports: [{port: %d}]}]}`
			specs = append(specs, fmt.Sprintf(onePort, 1000+i))
		}
		n.enforce(t, specs...)
		n.expect(t, true, "backup db tcp/80", "far db tcp/1998")
		n.expect(t, false, "far db tcp/1999")
	})
}
