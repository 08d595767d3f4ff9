package hetznerrig

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/testing/testrig"
)

// A Datacenter runs a project's servers as local machines, in a network namespace that stands for the internet.
// Each has a public interface behind its firewall, and a private one that comes unconfigured and is routed.
type Datacenter struct {
	*Project
	// Name is part of the name of each of the datacenter's processes and mounts.
	Name string
	// Rescue is the user data that makes a machine pass for the rescue system.
	Rescue string
	// Backend, if set, is an address on this host's loopback that takes the place of the load balancers' targets.
	Backend atomic.Pointer[string]

	t          testing.TB
	host       *machines.Host
	dir, image string
	power      sync.Mutex
	on         map[string]Server
	filters    map[string]string
}

// StartDatacenter returns an empty datacenter, which is taken down when the test ends.
func StartDatacenter(t testing.TB) *Datacenter {
	testrig.NeedRoot(t)
	d := &Datacenter{t: t, Name: "hetzner-" + strings.ToLower(rand.Text()[:6]), on: map[string]Server{}, filters: map[string]string{}}
	d.dir = filepath.Join(t.TempDir(), d.Name)
	d.host = machines.Open(afero.NewOsFs(), d.dir)
	t.Cleanup(func() { testrig.Must(t, d.host.DeleteNetwork(context.Background())) })
	d.Project = New(t)
	d.Hardware, d.Delay = d, 100*time.Millisecond
	tarball := testrig.Tool(t, filepath.Join(".tools/assets", assets.MachineImageKey(runtime.GOARCH)))
	var err error
	d.image, err = files.HashFile(afero.NewOsFs(), tarball)
	testrig.Must(t, err)
	testrig.Must(t, d.host.StartNetwork(t.Context(), machines.Network{CIDR: Internet.Nodes}))
	testrig.Must(t, d.host.UnpackImage(t.Context(), d.image, tarball))
	testrig.Must(t, d.Run("iptables -t raw -A PREROUTING -i bridge -d 10.0.0.0/8 -j DROP"))
	go d.balance(d.Listen("0.0.0.0:6443"))
	var watcher sync.WaitGroup
	t.Cleanup(watcher.Wait)
	watcher.Go(d.finishReboots)
	return d
}

// Enter is the command that runs another on the datacenter's internet, from the Operator's address.
func (d *Datacenter) Enter() []string {
	return []string{"nsenter", "--net=" + filepath.Join(d.dir, "netns")}
}

// PID returns the first process of a running server.
func (d *Datacenter) PID(server string) int {
	m, err := d.host.Machine(context.Background(), server)
	testrig.Must(d.t, err)
	return m.PID
}

// InImage returns the path on this host of a file of the servers' image.
func (d *Datacenter) InImage(path string) string {
	return filepath.Join(d.dir, "images", d.image, path)
}

// Run runs a script on the datacenter's internet.
func (d *Datacenter) Run(script string) error {
	if output, err := exec.Command("nsenter", d.Enter()[1], "sh", "-ec", script).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", script, err, output)
	}
	return nil
}

// Listen opens an address on the datacenter's internet, until the test ends.
func (d *Datacenter) Listen(address string) net.Listener {
	return testrig.ListenIn(d.t, filepath.Join(d.dir, "netns"), address)
}

// Serve returns the URL of a handler, at an address on the datacenter's internet.
func (d *Datacenter) Serve(host string, handler http.Handler) string {
	listener := d.Listen(host + ":0")
	go func() { _ = http.Serve(listener, handler) }()
	return "http://" + listener.Addr().String()
}

// PowerOn implements Hardware.
func (d *Datacenter) PowerOn(s Server) error {
	d.power.Lock()
	defer d.power.Unlock()
	ctx := context.Background()
	if _, err := d.host.Machine(ctx, s.Name); err != nil {
		pods, _ := Internet.PodSubnet(netip.MustParseAddr(s.PublicNet.IPv4.IP))
		seed := machines.Seed{UserData: s.UserData, AuthorizedKeys: s.Keys}
		if s.RescueEnabled {
			seed.UserData = d.Rescue
		}
		// The number of the slot that has this address can be read from the slot's pod range.
		bytes := pods.Addr().As4()
		machine := machines.Machine{Name: s.Name, Image: d.image, Slot: int(bytes[1]&0x0f)<<8 | int(bytes[2])}
		if err := d.host.CreateMachine(ctx, machine, Internet, seed); err != nil {
			return err
		}
	}
	return d.boot(s)
}

func (d *Datacenter) boot(s Server) error {
	ctx := context.Background()
	if err := d.host.StartMachine(ctx, s.Name); err != nil {
		return err
	}
	d.on[s.Name], d.filters[s.Name] = s, ""
	m, err := d.host.Machine(ctx, s.Name)
	err = cmp.Or(err, d.filter(s))
	if err != nil || len(s.PrivateNet) == 0 {
		return err
	}
	// Hetzner drops what comes from an address that is not the server's.
	return d.Run(fmt.Sprintf(`ip link add p%[1]d type veth peer name enp7s0 address %[4]s netns %[1]d
		ip address add %[2]s/32 dev p%[1]d
		ip link set p%[1]d mtu 1450 up
		echo 1 >/proc/sys/net/ipv4/conf/p%[1]d/rp_filter
		ip route replace %[3]s/32 dev p%[1]d`, m.PID, s.Gateway, s.PrivateNet[0].IP, s.PrivateNet[0].MACAddress))
}

// finishReboots starts a machine again that has ended by itself.
func (d *Datacenter) finishReboots() {
	for ctx := d.t.Context(); ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		d.power.Lock()
		for name, s := range d.on {
			if m, err := d.host.Machine(ctx, name); err == nil && !m.Running {
				if err := d.boot(s); err != nil {
					d.t.Errorf("rebooting %s: %v", name, err)
				}
			}
		}
		d.power.Unlock()
	}
}

// PowerOff implements Hardware.
func (d *Datacenter) PowerOff(s Server) error {
	d.power.Lock()
	defer d.power.Unlock()
	delete(d.on, s.Name)
	return d.host.StopMachine(context.Background(), s.Name)
}

// Delete implements Hardware.
func (d *Datacenter) Delete(s Server) error {
	return cmp.Or(d.PowerOff(s), d.host.DeleteMachine(context.Background(), s.Name))
}

// Filter implements Hardware.
func (d *Datacenter) Filter(s Server) error {
	d.power.Lock()
	defer d.power.Unlock()
	if _, isOn := d.on[s.Name]; !isOn {
		return nil
	}
	d.on[s.Name] = s
	return d.filter(s)
}

// filter uses a table that Kubernetes leaves alone, ahead of all that it does to a packet.
func (d *Datacenter) filter(s Server) error {
	rules := "*mangle\n-F PREROUTING\n-A PREROUTING -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT\n"
	for _, rule := range s.Rules {
		for _, source := range rule.SourceIPs {
			if netip.MustParsePrefix(source).Addr().Is4() {
				ports := ""
				if rule.Port != nil {
					ports = " --dport " + strings.Replace(*rule.Port, "-", ":", 1)
				}
				rules += fmt.Sprintf("-A PREROUTING -s %s -p %s%s -j ACCEPT\n", source, rule.Protocol, ports)
			}
		}
	}
	if len(s.PublicNet.Firewalls) > 0 {
		rules += "-A PREROUTING -i eth0 -j DROP\n"
	}
	m, err := d.host.Machine(context.Background(), s.Name)
	if err != nil || !m.Running || d.filters[s.Name] == rules {
		return err
	}
	d.filters[s.Name] = rules
	return d.Run(fmt.Sprintf("echo '%sCOMMIT' | nsenter --target %d --net iptables-restore --noflush", rules, m.PID))
}

// Announce implements Hardware.
func (d *Datacenter) Announce(l schema.LoadBalancer) error {
	script := "ip address replace " + l.PublicNet.IPv4.IP + "/32 dev lo"
	for _, private := range l.PrivateNet {
		script += "; ip address replace " + private.IP + "/32 dev lo"
	}
	return d.Run(script)
}

// balance stands for a health check by trying the targets in turn.
func (d *Datacenter) balance(listener net.Listener) {
	for turn := 0; ; turn++ {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			targets := d.targets(netip.MustParseAddrPort(client.LocalAddr().String()))
			for i := range targets {
				if server, err := d.dial(targets[(turn+i)%len(targets)]); err == nil {
					go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
					_, _ = io.Copy(client, server)
					return
				}
			}
		}()
	}
}

func (d *Datacenter) dial(target netip.AddrPort) (net.Conn, error) {
	if backend := d.Backend.Load(); backend != nil {
		return net.Dial("tcp4", *backend)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return d.host.Dial(ctx, target)
}
