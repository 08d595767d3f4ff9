//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"net/http/httputil"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/providers/hetzner/hetznerrig"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestHetznerOverAPrivateNetwork(t *testing.T) {
	testrig.Soak(t)
	c := newHetznerCluster(t, noControllers, "apiAccess: ["+hetznerrig.Operator+"]", `
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane, count: 3, machineType: cx23, locations: [fsn1, hel1, nbg1]}
    - {name: batch, machineType: cx43}
    - {name: web, machineType: cx33, labels: {tier: old, kept: "1"}, taints: ["old=1:NoSchedule"]}
`)

	c.step("it comes up behind its firewall, and pods talk across nodes", func(t *testing.T) {
		testrig.Contains(t, c.converge(), "Monthly cost: 30.84 EUR (+30.84)")
		c.expectNodes("edge-batch-1", "edge-control-1", "edge-control-2", "edge-control-3", "edge-web-1")
		testrig.Equal(t, "the address", c.nodeAddress("edge-web-1"), c.Servers()["edge-web-1"].PrivateNet[0].IP)
		c.expectPodsToTalk("edge-web-1", "edge-control-2")
		open := []bool{c.isOpen("edge-web-1", 22), c.isOpen("edge-web-1", 10250), c.isOpen("edge-control-1", 2380)}
		testrig.Equal(t, "the open ports", open, []bool{true, false, false})
		testrig.Contains(t, c.kubectl("--context", "edge-control-3", "cluster-info"), c.Servers()["edge-control-3"].PublicNet.IPv4.IP)
		testrig.Contains(t, c.ok("status"), "edge-web-1", "Ready")
	})

	c.step("policies are enforced", func(*testing.T) { c.expectPolicies("edge-web-1", "edge-control-2") })

	c.step("the host key that pods can read in the user data is no longer the server's", func(t *testing.T) {
		userData := c.Servers()["edge-web-1"].UserData
		testrig.Contains(t, userData, "ed25519_public")
		testrig.Lacks(t, userData, strings.Fields(c.ssh("edge-web-1", "ssh-keygen -yf /etc/ssh/ssh_host_ed25519_key"))[1], hetznerrig.Token)
	})

	c.step("labels, taints and SSH keys change in place", func(t *testing.T) {
		before := c.Servers()["edge-web-1"].ID
		c.kubectl("label", "node", "edge-web-1", "theirs=1")
		pair, _, err := pki.Generate(pki.Login, "", time.Now())
		testrig.Must(t, err)
		c.edit(`{tier: old, kept: "1"}, taints: ["old=1:NoSchedule"]`,
			`{node-role.kubernetes.io/web: "", kept: "2"}, taints: ["new:PreferNoSchedule"]`)
		c.edit("location: fsn1,", "location: fsn1, sshKeys: ["+strings.TrimSpace(pair.Public)+"],")
		testrig.Contains(t, c.converge(), "~ Nodes/web", "0 to create, 4 to update, 0 to replace")
		marks := c.kubectl("get", "node", "edge-web-1", "-o", "jsonpath={.metadata.labels} {.spec.taints}")
		testrig.Contains(t, marks, `"kept":"2"`, `"theirs":"1"`, "node-role.kubernetes.io/web", `"key":"new"`)
		testrig.Lacks(t, marks, "old")
		testrig.Contains(t, c.ssh("edge-batch-1", "cat /root/.ssh/authorized_keys"), strings.TrimSpace(pair.Public))
		testrig.Equal(t, "the server", c.Servers()["edge-web-1"].ID, before)
	})

	c.step("the first control plane is deleted behind planner's back, and the data stays", func(t *testing.T) {
		c.kubectl("create", "configmap", "precious", "--from-literal=kept=yes")
		first := c.Servers()["edge-control-1"]
		testrig.Must(t, c.api().DeleteServer(t.Context(), hetznerapi.Server{ID: first.ID}))
		kubeconfig := c.read("kubeconfig")
		testrig.Contains(t, c.converge(), "takes edge-control-1 out of etcd")
		c.write("kubeconfig", kubeconfig) // which leads to that very server
		testrig.Equal(t, "the data", c.kubectl("get", "configmap", "precious", "-o", "jsonpath={.data.kept}"), "yes")
		c.expectNodes("edge-batch-1", "edge-control-1", "edge-control-2", "edge-control-3", "edge-web-1")
		members := c.ssh("edge-control-1", listEtcdMembers)
		testrig.Equal(t, "the members of etcd", strings.Count(members, `"name":"edge-control-`), 3)
		testrig.Lacks(t, members, "isLearner")
	})

	c.step("removing the middle group deletes only its servers", func(t *testing.T) {
		ids := func() map[string]int64 {
			ids := map[string]int64{}
			for name, s := range c.Servers() {
				ids[name] = s.ID
			}
			return ids
		}
		want := ids()
		routes := func() int { return strings.Count(c.ssh("edge-web-1", "ip route show dev planner0"), "onlink") }
		delete(want, "edge-batch-1")
		testrig.Equal(t, "the routes to peers and spares", routes(), 4+3)
		c.edit("    - {name: batch, machineType: cx43}\n", "")
		testrig.Contains(t, c.converge("--allow-delete"), "drains and removes edge-batch-1", "(-6.49)")
		testrig.Equal(t, "the servers", ids(), want)
		testrig.Equal(t, "the routes to peers", routes(), 3) // the next change of any group tells of the spares again
		c.expectCall("here", "there", "edge-control-2")
	})

	c.step("a second operator with a token and the same S3 store gets an empty plan", func(t *testing.T) {
		endpoint := c.Serve("127.0.0.1", httputil.NewSingleHostReverseProxy(testrig.StartMoto(t)))
		location := "s3://clusters?region=eu-west-1&endpoint=" + endpoint
		c.ok("store", "create", location)
		c.ok("store", "copy", location)
		login := []string{"HCLOUD_TOKEN=" + hetznerrig.OtherToken, "HCLOUD_ENDPOINT=" + c.endpoint}
		other := &cluster{t: t, dir: t.TempDir(), wrapper: slices.Concat(c.Enter(), awsEnvironment, login)}
		other.write("cluster.yaml", c.read("cluster.yaml"))
		testrig.Contains(t, other.ok("plan", "--detailed-exitcode", "--store", location), "No changes")
		testrig.Contains(t, other.refused("plan"), "made with another store")
	})

	c.expectDestroyToLeaveNothing()
}

const oneOfEach = `
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane, machineType: cx23}
    - {name: web, machineType: cx33}
`

func TestHetznerOverPublicAddresses(t *testing.T) {
	t.Parallel()
	c := newHetznerCluster(t, noControllers+", communication: public", "apiAccess: [0.0.0.0/0]", oneOfEach)

	c.step("a killed apply is finished by the next, and pods talk across nodes", func(t *testing.T) {
		for _, progress := range []string{"booting edge-control-1", "waiting for edge-web-1 to join"} {
			apply, _ := c.applyUntil(progress)
			testrig.Must(t, apply.Process.Kill())
			testrig.Fails(t, apply.Wait(), "killed")
			c.Settle()
		}
		c.converge()
		c.expectNodes("edge-control-1", "edge-web-1")
		testrig.Equal(t, "the address", c.nodeAddress("edge-web-1"), c.Servers()["edge-web-1"].PublicNet.IPv4.IP)
		c.expectPodsToTalk("edge-web-1", "edge-control-1")
		testrig.Equal(t, "the output", c.outputs()["machine.edge-web-1.publicAddress"], []string{c.nodeAddress("edge-web-1")})
		testrig.Equal(t, "the open ports", []bool{c.isOpen("edge-web-1", 10250), c.isOpen("edge-control-1", 6443)}, []bool{false, false})
	})

	c.step("policies are enforced", func(t *testing.T) {
		testrig.Soak(t)
		c.expectPolicies("edge-web-1", "edge-control-1")
	})

	c.step("a deleted Node registers again", func(t *testing.T) {
		c.kubectl("delete", "node", "edge-web-1")
		testrig.Contains(t, c.converge(), `edge-web-1.status = "missing" -> "running"`)
		c.expectNodes("edge-control-1", "edge-web-1")
	})

	c.step("another communication is refused", func(t *testing.T) {
		c.edit("communication: public", "communication: internal")
		testrig.Contains(t, c.refused("plan"), "communication cannot change")
		c.edit("communication: internal", "communication: public")
	})

	c.expectDestroyToLeaveNothing()
}

func TestHetznerOverWireGuard(t *testing.T) {
	testrig.Soak(t)
	whole := t
	const provider = "csiDriver: false, communication: wireguard, endpoint: wireguard"
	c := newHetznerCluster(t, provider, "apiAccess: ["+hetznerrig.Operator+"]", oneOfEach)

	c.step("the administrator's peer config leads to the API, which has no other way in", func(t *testing.T) {
		c.converge()
		testrig.Equal(t, "whether the API is public", c.isOpen("edge-control-1", 6443), false)
		c.ok("wireguard", "--out", "admin.conf")
		c.upWireGuard(whole, c.read("admin.conf"))
		c.expectNodes("edge-control-1", "edge-web-1")
		testrig.Contains(t, c.nodeAddress("edge-web-1"), "172.29.")
	})

	c.step("policies are enforced", func(*testing.T) {
		c.loadBusybox("edge-web-1", "edge-control-1")
		c.expectPolicies("edge-web-1", "edge-control-1")
	})

	c.step("pods talk through the tunnel, and not without it", func(t *testing.T) {
		c.expectPodsToTalk("edge-web-1", "edge-control-1")
		received := func() int {
			bytes, err := strconv.Atoi(strings.Fields(c.ssh("edge-web-1", "wg show planner0 transfer | sort -nk2 | tail -1"))[1])
			testrig.Must(t, err)
			return bytes
		}
		const size = 8 << 20
		before := received()
		c.kubectl("exec", "there", "--", "sh", "-c", fmt.Sprintf("head -c %d /dev/urandom >/tmp/large", size))
		fetched := c.kubectl("exec", "here", "--", "sh", "-c", "wget -qO- http://there.default.svc.cluster.local/large | wc -c")
		testrig.Equal(t, "the bytes", fetched, strconv.Itoa(size))
		if grown := received() - before; grown < size {
			t.Fatalf("the tunnel carried only %d bytes", grown)
		}
		fetch := "curl -sm 2 http://" + c.kubectl("get", "pod", "there", "-o", "jsonpath={.status.podIP}") + ":8080 || echo cut off"
		testrig.Contains(t, c.ssh("edge-web-1", fetch), "served by")
		answer := c.ssh("edge-web-1", "iptables -I OUTPUT -p udp --dport 51822 -j DROP; "+fetch)
		testrig.Equal(t, "a call with the tunnel's port closed", answer, "cut off")
	})

	c.step("a server that was turned off comes back into the mesh", func(t *testing.T) {
		project := c.api()
		_, err := project.ListServers(t.Context())
		testrig.Fails(t, err, "another store")
		project.AnyStore = true
		_, err = project.ListServers(t.Context())
		testrig.Must(t, errors.Join(err, project.Power(t.Context(), "edge-web-1", false)))
		testrig.Contains(t, c.converge(), `"stopped" -> "running"`)
		c.expectCall("there", "here", "edge-web-1")
	})

	c.expectDestroyToLeaveNothing()
}

func TestHetznerRollout(t *testing.T) {
	testrig.Soak(t)
	c := newHetznerCluster(t, "csiDriver: false, communication: wireguard", "apiAccess: [0.0.0.0/0]", oneOfEach)
	c.converge()
	c.kubectl("create", "configmap", "precious", "--from-literal=kept=yes")

	c.step("a control plane and a worker are replaced, though planner is killed", func(t *testing.T) {
		before := c.Servers()
		c.edit("1.34.3}", "1.34.3, apiServer: {args: {event-ttl: 2h}}}")
		c.edit("cx33", "cx43, kubelet: {maxPods: 32}")
		testrig.Contains(t, c.ok("plan"), "replaces 1 of 1 machines", "kubelet.maxPods", "event-ttl")
		c.killAt("draining edge-web-1", "apply")
		c.Settle()
		c.converge()
		c.expectNodes("edge-control-1", "edge-web-1")
		for name, s := range c.Servers() {
			testrig.Equal(t, "whether "+name+" is new", before[name].ID != 0 && s.ID != before[name].ID, true)
		}
		testrig.Equal(t, "the capacities", c.kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.capacity.pods}"), "110 32")
		testrig.Equal(t, "the data", c.kubectl("get", "configmap", "precious", "-o", "jsonpath={.data.kept}"), "yes")
		c.expectPodsToTalk("edge-web-1", "edge-control-1")
	})
	c.expectDestroyToLeaveNothing()
}

// upWireGuard does what wg-quick would, with the programs of the servers' image, until the whole test ends.
func (c *hetznerCluster) upWireGuard(whole *testing.T, config string) {
	t, link := c.t, strings.TrimPrefix(c.Name, "hetzner-")
	daemon := exec.Command("nsenter", c.Enter()[1], c.InImage("usr/bin/wireguard-go"), "--foreground", link)
	testrig.Must(t, daemon.Start())
	whole.Cleanup(func() { _, _ = daemon.Process.Signal(syscall.SIGTERM), daemon.Wait() })
	setting := func(name string) string { return regexp.MustCompile(name + ` = (.*)`).FindStringSubmatch(config)[1] }
	c.write("wg.conf", regexp.MustCompile(`(Address|MTU) = .*`).ReplaceAllString(config, ""))
	const script = `for i in $(seq 50); do %s setconf %s %s && break; sleep 0.1; done
		ip address add %s dev %[2]s
		ip link set %[2]s mtu %[5]s up
		ip route add %s dev %[2]s`
	testrig.Must(t, c.Run(fmt.Sprintf(script,
		c.InImage("usr/bin/wg"), link, c.path("wg.conf"), setting("Address"), setting("MTU"), setting("AllowedIPs"))))
}
