//go:build linux

package awsrig

import (
	"context"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/planner/planner/internal/testing/testrig"
)

const dialLimit = 2 * time.Second

// A target is a machine's port, as the emulator's listeners, target groups and scaling groups lead to it.
type target struct {
	*booted
	address    netip.AddrPort
	healthPath string
}

func (f *Fleet) listenerPorts() (ports []int) {
	arn := f.account.Do("//LoadBalancers/member[Scheme='internal']/LoadBalancerArn", elb+"DescribeLoadBalancers")[0]
	for _, text := range f.account.Do("//Listeners/member/Port", elb+"DescribeListeners", "LoadBalancerArn", arn) {
		port, err := strconv.Atoi(text)
		testrig.Must(f.t, err)
		ports = append(ports, port)
	}
	return ports
}

func (f *Fleet) readTargets() {
	all := map[int][]target{}
	for _, port := range f.listenerPorts() {
		group := f.account.targetGroup(f.balancer, port)
		// AWS drops a connection that leads back to the machine that made it.
		testrig.Equal(f.t, "whether the internal balancer preserves its clients' addresses", group.preservesClient, false)
		for _, instance := range group.instances {
			if m := f.machine(instance); m != nil {
				all[port] = append(all[port], target{m, netip.AddrPortFrom(m.Address, uint16(group.port)), group.healthPath})
			}
		}
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.targets = all
}

// Forward returns an address on loopback that leads to a port of the internal balancer.
func (f *Fleet) Forward(port int) string {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	testrig.Must(f.t, err)
	f.t.Cleanup(func() { _ = listener.Close() })
	go f.balance(listener, port)
	return listener.Addr().String()
}

func (f *Fleet) balance(listener net.Listener, port int) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go f.pass(client, port)
	}
}

// pass chooses a healthy target or, as AWS does, any if there is none.
func (f *Fleet) pass(client net.Conn, port int) {
	defer client.Close()
	f.mutex.Lock()
	targets := slices.Clone(f.targets[port])
	f.mutex.Unlock()
	rand.Shuffle(len(targets), func(i, j int) { targets[i], targets[j] = targets[j], targets[i] })
	if len(targets) == 0 {
		return
	}
	chosen := targets[max(0, slices.IndexFunc(targets, f.isHealthy))]
	if server, err := f.dial(chosen); err == nil {
		defer context.AfterFunc(chosen.life, func() { _ = server.Close() })()
		splice(client, server)
	}
}

// splice joins two connections until either ends.
func splice(a, b net.Conn) {
	go func() { _, _ = io.Copy(a, b); _ = a.Close() }()
	_, _ = io.Copy(b, a)
	_ = b.Close()
}

func (f *Fleet) dial(t target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.life, dialLimit)
	defer cancel()
	return f.host.Dial(ctx, t.address)
}

// HealthyTargets counts the machines behind a port of the internal balancer that pass its health check.
func (f *Fleet) HealthyTargets(port int) int {
	f.mutex.Lock()
	targets := slices.Clone(f.targets[port])
	f.mutex.Unlock()
	return len(slices.DeleteFunc(targets, func(t target) bool { return !f.isHealthy(t) }))
}

func (f *Fleet) isHealthy(t target) bool {
	conn, err := f.dial(t)
	if err != nil {
		return false
	}
	defer conn.Close()
	if t.healthPath == "" {
		return true
	}
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		// A load balancer's health check takes any certificate, and has no TLS 1.3.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12},
	}}
	response, err := client.Get("https://" + t.address.String() + t.healthPath)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

type targetGroup struct {
	instances       []string
	port            int
	healthPath      string
	preservesClient bool
}

// targetGroup returns what a balancer's port leads to.
func (a *Account) targetGroup(host string, port int) (group targetGroup) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	listeners := a.ask(elb+"DescribeListeners", "LoadBalancerArn", text(a.balancer("DNSName", host), "LoadBalancerArn"))
	arn := text(listeners, "//Listeners/member[Port='"+strconv.Itoa(port)+"']//TargetGroupArn")
	for _, scaling := range a.ask("autoscaling:DescribeAutoScalingGroups").FindElements("//AutoScalingGroups/member") {
		if mentions(scaling.SelectElements("TargetGroupARNs"), arn) {
			for _, instance := range scaling.FindElements("Instances/member/InstanceId") {
				group.instances = append(group.instances, instance.Text())
			}
		}
	}
	described := a.ask(elb+"DescribeTargetGroups", "TargetGroupArns.member.1", arn)
	group.port, _ = strconv.Atoi(text(described, "//Port"))
	if text(described, "//HealthCheckProtocol") == "HTTPS" {
		group.healthPath = text(described, "//HealthCheckPath")
	}
	attributes := a.ask(elb+"DescribeTargetGroupAttributes", "TargetGroupArn", arn)
	group.preservesClient = text(attributes, "//member[Key='preserve_client_ip.enabled']/Value") != "false"
	return group
}
