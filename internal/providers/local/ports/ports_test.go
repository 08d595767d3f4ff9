package ports

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/internal/testing/testrig"
)

func listenUDP(t *testing.T) (*net.UDPConn, netip.AddrPort) {
	socket, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(loopback(), 0)))
	testrig.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return socket, netip.MustParseAddrPort(socket.LocalAddr().String())
}

// startEcho answers each datagram with its own name and the datagram.
func startEcho(t *testing.T, name string) netip.AddrPort {
	socket, address := listenUDP(t)
	go func() {
		buffer := make([]byte, 100)
		for {
			size, client, err := socket.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			_, _ = socket.WriteToUDPAddrPort(fmt.Appendf(nil, "%s: %s", name, buffer[:size]), client)
		}
	}()
	return address
}

func TestAUDPFlowFindsATargetThatListensAndLeavesOneThatHasGone(t *testing.T) {
	closed, deaf := listenUDP(t)
	first, second := startEcho(t, "first"), startEcho(t, "second")
	socket, address := listenUDP(t)
	testrig.Must(t, closed.Close())
	var moved atomic.Bool
	targets := func(context.Context) []netip.AddrPort {
		if moved.Load() {
			return []netip.AddrPort{second}
		}
		return []netip.AddrPort{deaf, first}
	}
	go Relay{Targets: targets, Dial: new(net.Dialer).DialContext}.serveUDP(t.Context(), socket)

	connect := func() net.Conn {
		client, err := net.Dial("udp4", address.String())
		testrig.Must(t, err)
		t.Cleanup(func() { _ = client.Close() })
		testrig.Must(t, client.SetDeadline(time.Now().Add(30*time.Second)))
		return client
	}
	ask := func(client net.Conn, question string) string {
		_, err := client.Write([]byte(question))
		testrig.Must(t, err)
		answer := make([]byte, 100)
		size, err := client.Read(answer)
		testrig.Must(t, err)
		return string(answer[:size])
	}
	one, two := connect(), connect()
	testrig.Equal(t, "the answer to the very first datagram", ask(one, "a"), "first: a")
	testrig.Equal(t, "another client's answer", ask(two, "b"), "first: b")
	moved.Store(true)
	time.Sleep(recheckPause)
	testrig.Equal(t, "the answer once the target has gone", ask(one, "c"), "second: c")
}

func TestTheHolderOfAPortIsNamed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has local clusters")
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	testrig.Must(t, err)
	defer listener.Close()
	socket, udp := listenUDP(t)
	tcp := netip.MustParseAddrPort(listener.Addr().String())
	for _, port := range []Port{{tcp.Port(), corev1.ProtocolTCP}, {udp.Port(), corev1.ProtocolUDP}} {
		testrig.Equal(t, "whether it is in use", InUse(port), true)
		testrig.Equal(t, "its holder", HolderOf(port).PID, os.Getpid())
		forwarder := &Forwarder{}
		err := forwarder.Open(t.Context(), []Mapping{{HostPort: port.Number, Protocol: port.Protocol}})
		testrig.Fails(t, err, port.String()+" is in use by the program", fmt.Sprintf("(process %d)", os.Getpid()))
	}
	testrig.Must(t, socket.Close())
	testrig.Equal(t, "whether a closed port is in use", InUse(Port{udp.Port(), corev1.ProtocolUDP}), false)
}

func TestWhereAServicesTrafficGoes(t *testing.T) {
	var nodes []Node
	for i, name := range []string{"a", "b", "c"} {
		nodes = append(nodes, Node{Name: name, Address: netip.AddrFrom4([4]byte{10, 0, 0, byte(i + 1)})})
	}
	on := func(node, address string, conditions discoveryv1.EndpointConditions) discoveryv1.Endpoint {
		return discoveryv1.Endpoint{NodeName: &node, Addresses: []string{address}, Conditions: conditions}
	}
	onB, onC := on("b", "10.1.2.1", discoveryv1.EndpointConditions{}), on("c", "10.1.3.1", discoveryv1.EndpointConditions{})
	starting := on("a", "10.1.1.1", discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false)})
	ending := on("a", "10.1.1.2", discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true), Terminating: new(true)})
	slice := func(namespace, service, port string, endpoints ...discoveryv1.Endpoint) *discoveryv1.EndpointSlice {
		return &discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: map[string]string{discoveryv1.LabelServiceName: service}},
			Ports:      []discoveryv1.EndpointPort{{Name: &port, Port: new(int32(8080))}},
			Endpoints:  endpoints,
		}
	}
	local := corev1.ServiceSpec{ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicyLocal}
	sticky := corev1.ServiceSpec{SessionAffinity: corev1.ServiceAffinityClientIP}
	type endpoints = []discoveryv1.Endpoint
	for name, c := range map[string]struct {
		spec      corev1.ServiceSpec
		nodePort  int32
		endpoints endpoints
		want      string
	}{
		"machines with pods take turns":  {corev1.ServiceSpec{}, 7, endpoints{onB, onC}, "[10.0.0.3:7 10.0.0.2:7 10.0.0.1:7]"},
		"affinity takes no turns":        {sticky, 7, endpoints{onB, onC}, "[10.0.0.2:7 10.0.0.3:7 10.0.0.1:7]"},
		"Local has only ready pods":      {local, 7, endpoints{starting, ending, onB}, "[10.0.0.2:7]"},
		"an ending pod is better than 0": {local, 7, endpoints{starting, ending}, "[10.0.0.1:7]"},
		"Local with no pod":              {local, 7, nil, "[]"},
		"no node port":                   {corev1.ServiceSpec{}, 0, endpoints{starting, onB, onC}, "[10.1.3.1:8080 10.1.2.1:8080]"},
	} {
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: c.spec}
		port := corev1.ServicePort{Name: "http", NodePort: c.nodePort}
		all := []*discoveryv1.EndpointSlice{
			slice("shop", "web", "http", c.endpoints...),
			slice("other", "web", "http", onC), slice("shop", "db", "http", onC), slice("shop", "web", "metrics", onC),
		}
		testrig.Equal(t, name, fmt.Sprint(serviceTargets(service, port, backendsOf(service, port, all), nodes, 1)), c.want)
	}
}
