//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/planner/planner/internal/node/join"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/providers/aws/ec2node"
	"github.com/planner/planner/internal/testing/testrig"
)

// A bootedCluster is a cluster whose instances boot from the user data that the emulator gives back, while planner is not running.
type bootedCluster struct {
	*awsCluster
	fleet      *awsrig.Fleet
	ca, server string
}

func newBootedCluster(t *testing.T, version, groups string) *bootedCluster {
	c := declareBootedCluster(t, version, groups)
	c.startFleet()
	return c
}

// declareBootedCluster only writes the spec.
func declareBootedCluster(t *testing.T, version, groups string) *bootedCluster {
	testrig.NeedRoot(t)
	return &bootedCluster{awsCluster: newAWSCluster(t, awsrig.Start(t), `apiVersion: planner/v1
kind: Cluster
metadata: {name: NAME}
spec:
  provider:
    aws: {region: eu-west-1, zones: [eu-west-1a, eu-west-1b, eu-west-1c]}
  network: {cidr: 10.20.0.0/16, cni: none}
  kubernetes: {version: `+version+`}
  nodeGroups:`+strings.ReplaceAll(groups, "TYPE", ownMachineType), "--cloud-only", "--assets", testrig.Tool(t, "bin/assets"))}
}

// startFleet makes the first apply, and then the network in which the instances can boot.
func (c *bootedCluster) startFleet() {
	t := c.t
	c.converge()
	t.Cleanup(func() { testrig.Equal(t, "what the machines have left", testrig.Remains(t, c.name), nil) })
	c.fleet = c.account.StartFleet(t, c.path("local", c.name), netip.MustParsePrefix("10.20.0.0/24"))

	c.server = c.fleet.Forward(6443)
	c.login()
	c.account.Requests()
}

// login writes a kubeconfig that leads to the fleet's balancer.
func (c *bootedCluster) login() {
	kubeconfig, err := clientcmd.Load([]byte(c.ok("kubeconfig")))
	testrig.Must(c.t, err)
	server := kubeconfig.Clusters[c.name]
	server.Server, c.ca = "https://"+c.server, string(server.CertificateAuthorityData)
	testrig.Must(c.t, clientcmd.WriteToFile(*kubeconfig, c.path("kubeconfig")))
}

// await returns an instance's file once it has some text.
func (c *bootedCluster) await(i awsrig.Instance, path, text string) string {
	c.t.Helper()
	for deadline := time.Now().Add(6 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if content := c.fleet.Read(i, path); strings.Contains(content, text) {
			return content
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("%s of %s lacks %q", path, i.ID, text)
		}
	}
}

// expectJoined returns the instances' logs.
func (c *bootedCluster) expectJoined(instances ...awsrig.Instance) (logs string) {
	c.t.Helper()
	for _, i := range instances {
		logs += c.await(i, nodeconfig.LogPath, "msg="+string(nodeconfig.Done))
		c.eventually("aws:///"+i.Zone+"/"+i.ID, "get", "node", i.ID, "-o", "jsonpath={.spec.providerID}")
	}
	return logs
}

var initialised = regexp.MustCompile(`initialised the cluster`)

// expectData finds the Secret, which only the store's key can read, and writes another, which takes a quorum.
func (c *bootedCluster) expectData() {
	c.t.Helper()
	c.eventually("a2VwdA==", "get", "secret", "precious", "-o", "jsonpath={.data.value}")
	c.eventually("annotated", "annotate", "--overwrite", "secret", "precious", "seen="+time.Now().Format(time.RFC3339Nano))
	testrig.Equal(c.t, "planner's requests", c.account.Requests(), nil)
}

// expectVoters asks a control plane's own etcd.
func (c *bootedCluster) expectVoters(i awsrig.Instance, members ...string) {
	c.t.Helper()
	var list struct {
		Members []struct {
			Name      string
			IsLearner bool
		}
	}
	testrig.Must(c.t, json.Unmarshal(c.fleet.AskEtcd(i, "/v3/cluster/member/list"), &list))
	var voters []string
	for _, member := range list.Members {
		if member.IsLearner {
			member.Name += " (a learner)"
		}
		voters = append(voters, member.Name)
	}
	testrig.Equal(c.t, "etcd's members", slices.Sorted(slices.Values(voters)), members)
}

func TestThreeControlPlanesBootFromTheirUserData(t *testing.T) {
	testrig.Soak(t)
	c := newBootedCluster(t, "1.34.3", `
    - {name: control, role: control-plane, count: 3, machineType: TYPE}
    - {name: workers, count: 1, machineType: TYPE, compressUserData: true, labels: {node-role.kubernetes.io/web: "", tier: web}}`)
	planes, worker := c.instances("control"), c.instances("workers")[0]
	members := []string{"control", "control-2", "control-3"}

	c.step("started at once, they initialise once, and a worker joins", func(t *testing.T) {
		c.fleet.Boot(append(planes, worker)...)
		testrig.Equal(t, "the initialisations", len(initialised.FindAllString(c.expectJoined(planes...), -1)), 1)
		c.expectVoters(planes[0], members...)
		c.expectJoined(worker)
		c.eventually(worker.ID, "get", "nodes", "-l", "node-role.kubernetes.io/web,tier=web")
		c.eventually("No resources found", "-n", "kube-system", "get", "secrets", "-l", "planner/joining")
		c.kubectl("create", "secret", "generic", "precious", "--from-literal=value=kept")
	})

	c.step("a replaced one resumes from its volume", func(t *testing.T) {
		planes[0] = c.fleet.Terminate(planes[0])
		c.fleet.Boot(planes[0])
		log := c.expectJoined(planes[0])
		testrig.Contains(t, log, "resuming from the etcd volume")
		testrig.Lacks(t, log, initialised.String())
		c.expectVoters(planes[0], members...)
	})

	c.step("one whose volume is blank enters anew, by the vote of the first replacement", func(t *testing.T) {
		planes[1] = c.fleet.Terminate(planes[1])
		c.expectData()
		testrig.Must(t, os.RemoveAll(c.fleet.Volume(planes[1].Member)))
		c.fleet.Boot(planes[1])
		testrig.Lacks(t, c.expectJoined(planes[1]), "resuming", initialised.String())
		c.expectVoters(planes[1], members...)
		c.fleet.Terminate(planes[2])
		c.expectData()
	})
}

func TestOneControlPlaneBootsFromItsUserData(t *testing.T) {
	c := newBootedCluster(t, "1.34.3", `
    - {name: control, role: control-plane, machineType: TYPE}
    - {name: workers, count: 2, machineType: TYPE}
    - {name: others.spot, count: 1, machineType: TYPE, spot: {}}`)
	plane, workers := c.instances("control")[0], c.instances("workers")

	c.step("a worker with the wrong role is turned away", func(t *testing.T) {
		impostor := workers[0]
		impostor.Role = plane.Role
		c.fleet.Boot(plane, impostor)
		c.expectJoined(plane)
		c.await(impostor, nodeconfig.LogPath, fmt.Sprintf("turned away: %s has the role %s", impostor.ID, plane.Role))
		testrig.Equal(t, "the Nodes", c.kubectl("get", "nodes", "-o", "name"), "node/"+plane.ID)
		c.fleet.Terminate(impostor)
		c.kubectl("create", "secret", "generic", "precious", "--from-literal=value=kept")
	})

	c.step("so is a replayed request, and one for another group", func(t *testing.T) {
		service := c.fleet.Forward(join.Port)
		prove := c.proverOf(workers[1])
		send := func(request func(binding string) join.Request) (string, error) {
			conn, binding, err := join.Dial(t.Context(), service, c.ca)
			testrig.Must(t, err)
			defer conn.Close()
			return request(binding).Send(conn)
		}
		var first join.Request
		token, err := send(func(binding string) join.Request {
			proof, err := prove(t.Context(), binding)
			testrig.Must(t, err)
			first = join.Request{Group: "workers", Binding: binding, Proof: proof}
			return first
		})
		testrig.Must(t, err)
		c.kubectl("-n", "kube-system", "get", "secret", "bootstrap-token-"+strings.Split(token, ".")[0])
		testrig.Must(t, askForCertificates(t.Context(), withToken(c.adminConfig(), token), plane.ID, workers[1].ID))

		_, err = send(func(string) join.Request { return first })
		testrig.Fails(t, err, "turned away", "another connection")
		_, err = send(func(binding string) join.Request {
			return join.Request{Group: "workers", Binding: binding, Proof: first.Proof}
		})
		testrig.Fails(t, err, "turned away", "STS does not accept")
		_, err = join.Ask(t.Context(), service, c.ca, "others.spot", prove)
		testrig.Fails(t, err, "turned away", "was not launched for the group others.spot")
		_, err = join.Ask(t.Context(), service, c.ca, "workers", c.proverOf(workers[0]))
		testrig.Fails(t, err, "turned away", "is not a running instance")
	})

	c.step("a worker's token gets only its own certificate", func(*testing.T) { c.expectOnlyOwnCertificate(workers[1].ID, plane.ID) })

	c.step("it comes back with the data when it is replaced, and when it restarts", func(t *testing.T) {
		plane = c.fleet.Terminate(plane)
		c.fleet.Boot(plane, workers[1])
		log := c.expectJoined(plane, workers[1])
		testrig.Contains(t, log, "resuming from the etcd volume")
		testrig.Lacks(t, log, initialised.String())
		c.expectData()
		_, err := join.Ask(t.Context(), c.fleet.Forward(join.Port), c.ca, "workers", c.proverOf(workers[1]))
		testrig.Fails(t, err, "turned away", "has joined already")
		c.fleet.Reboot(plane)
		c.expectData()
	})

	c.expectDrainsBeforeTermination(workers[1], c.instances("others.spot")[0])
}

// proverOf signs as an instance does.
func (c *bootedCluster) proverOf(i awsrig.Instance) join.Prover {
	return c.openAs(c.t, i, c.fleet.Endpoint()).Prove
}

// openAs gives this process an instance's metadata service and role, until the test ends.
func (c *awsCluster) openAs(t *testing.T, i awsrig.Instance, endpoint string) *ec2node.Instance {
	metadata := httptest.NewServer(c.account.Metadata(i))
	t.Cleanup(metadata.Close)
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_SERVICE_ENDPOINT": metadata.URL,
		"AWS_ENDPOINT_URL":                  endpoint,
		"AWS_EC2_METADATA_DISABLED":         "false",
		"AWS_ACCESS_KEY_ID":                 "",
		"AWS_PROFILE":                       "",
		"AWS_CONFIG_FILE":                   os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE":       os.DevNull,
	} {
		t.Setenv(name, value)
	}
	instance, err := ec2node.Open(t.Context(), awsrig.Region, c.name)
	testrig.Must(t, err)
	return instance
}
