package hetzner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/hetzner/hetznerrig"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// replaced converges, and returns the servers that are new.
func (w *world) replaced() (names []string) {
	w.t.Helper()
	before := w.Servers()
	w.converge()
	for name, server := range w.Servers() {
		if server.ID != before[name].ID {
			names = append(names, strings.TrimPrefix(name, "edge-"))
		}
	}
	return slices.Sorted(slices.Values(names))
}

const twoGroups = "{name: web, count: 2, machineType: cx33}, {name: batch, machineType: cx43}"

var everyServer = []string{"batch-1", "control-1", "control-2", "control-3", "web-1", "web-2"}

func TestAChangeReplacesOnlyItsGroup(t *testing.T) {
	for _, mode := range []string{"internal", "public"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t, "communication: "+mode, twoGroups)
			w.converge()
			w.edit("name: web,", "name: web, kubelet: {maxPods: 50},")
			testrig.Contains(t, w.plan(), "replaces 2 of 2 machines, 1 at a time with 1 spare: edge-web-1, edge-web-2",
				"because of: kubelet.maxPods of NodeupConfig/web\n")
			testrig.Equal(t, "the servers", w.replaced(), []string{"web-1", "web-2"})
			w.edit("cx23", "cx33")
			testrig.Contains(t, w.plan(), "after a snapshot of etcd", "because of: machineType of hetzner.NodeGroup/control\n")
			address := w.Servers()["edge-control-1"].PublicNet.IPv4.IP
			testrig.Equal(t, "the servers", w.replaced(), everyServer[1:4])
			testrig.Equal(t, "the address in the kubeconfig", w.Servers()["edge-control-1"].PublicNet.IPv4.IP, address)
			w.edit("count: 3", "count: 1")
			w.converge()
			testrig.Equal(t, "the members of etcd", w.nodes.Cluster.Members(), []string{"edge-control-1"})
		})
	}
}

func TestOrdersForAnIncident(t *testing.T) {
	w := newWorld(t, "", twoGroups)
	w.converge()
	w.runOptions.Replace = []string{"edge-web-2", "batch"}
	testrig.Equal(t, "the servers", w.replaced(), []string{"batch-1", "web-2"})

	w.edit("version: 1.34.3", "version: 1.34.3}\n  registryMirrors: {docker.io: [https://mirror.test]")
	w.runOptions = rollout.RunOptions{NoRollout: true}
	testrig.Contains(t, w.plan(), "holds back the replacement of edge-web-1, edge-web-2")
	testrig.Equal(t, "the servers", w.replaced(), nil)
	w.runOptions = rollout.RunOptions{Only: []string{"batch"}}
	testrig.Equal(t, "the servers", w.replaced(), everyServer[:1])
	w.runOptions = rollout.RunOptions{}
	testrig.Contains(t, w.plan(), `machines.edge-web-1 = "outdated" -> "running"`)
	testrig.Equal(t, "the servers", w.replaced(), everyServer[1:])
}

func TestAReplacementThatWasAskedForOutlastsAFailure(t *testing.T) {
	w := newWorld(t, "", twoGroups)
	w.converge()
	w.runOptions.Replace = []string{"web"}
	w.Fail("POST /servers", "resource_limit_exceeded")
	testrig.Fails(t, w.apply(), "edge-web-3")
	w.runOptions.Replace = nil
	testrig.Equal(t, "the servers", w.replaced(), []string{"web-1", "web-2"})
}

func TestAnUpgradeGoesOneMinorForward(t *testing.T) {
	w := newWorld(t, "", twoGroups)
	w.converge()
	w.edit("1.34.3", "1.34.2")
	testrig.Fails(t, w.apply(), "cannot go back")
	w.edit("1.34.2", "1.36.0")
	testrig.Fails(t, w.apply(), "apply 1.35 first")
	w.edit("1.36.0", "1.35.0")
	w.runOptions.Only = []string{"web"}
	testrig.Fails(t, w.apply(), "a kubelet of 1.35.0 would be newer")
	w.runOptions.Only = nil
	testrig.Equal(t, "the servers", w.replaced(), everyServer)
	if servers := w.Servers(); servers["edge-control-3"].ID > min(servers["edge-web-1"].ID, servers["edge-batch-1"].ID) {
		t.Fatal("a worker was replaced ahead of a control plane")
	}
}

func TestEachStageOfARotationReplacesWhatUsesTheKeyset(t *testing.T) {
	for keyset, users := range map[string][]string{
		pki.ClusterCA:      everyServer,
		pki.EtcdCA:         everyServer[1:4],
		pki.ServiceAccount: everyServer,
		pki.SSH:            everyServer,
	} {
		t.Run(keyset, func(t *testing.T) {
			w := newWorld(t, "", twoGroups)
			w.converge()
			first, err := pki.LoadSigner(t.Context(), w.store, keyset)
			testrig.Must(t, err)
			stages := []pki.Stage{pki.None, pki.Added, pki.Trusted, pki.Added, pki.None, pki.Added, pki.Trusted, pki.Promoted, pki.None}
			for i, stage := range stages[1:] {
				step, want := pki.Rotation{Keyset: keyset, From: stages[i], To: stage}, users
				if w.runOptions.Rotation = step; step.KeepsBundle() {
					testrig.Lacks(t, w.plan(), "NodeGroup")
					want = nil
				}
				testrig.Equal(t, fmt.Sprint("the servers of ", step), w.replaced(), want)
				now, err := pki.LoadSigner(t.Context(), w.store, keyset)
				testrig.Must(t, err)
				testrig.Equal(t, fmt.Sprint("whether the first key signs, and is trusted, after ", step),
					[]bool{now.Key == first.Key, strings.Contains(now.Bundle, first.Bundle)}, []bool{i < 6, i < 7})
			}
		})
	}
}

func TestAControlPlaneIsReplacedBeforeItsCertificatesExpire(t *testing.T) {
	w := newWorld(t, "", twoGroups)
	w.converge()
	for _, name := range []string{"edge-control-2", "edge-web-1"} {
		w.Edit(name, func(s *hetznerrig.Server) { s.Created = time.Now().Add(-340 * 24 * time.Hour) })
	}
	testrig.Contains(t, w.plan(), `machines.edge-control-2 = "certificates expiring"`)
	testrig.Equal(t, "the servers", w.replaced(), []string{"control-2"})
}
