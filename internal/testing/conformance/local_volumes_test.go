//go:build e2e && linux

package conformance_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/conformance"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/tasks/local"
)

// TestLocalStorageKinds has no machines. What drifts inside a running one is in the end-to-end test of volumes.
func TestLocalStorageKinds(t *testing.T) {
	testrig.NeedRoot(t)
	folder := testrig.WriteFiles(t, t.TempDir(), map[string]string{"file": "precious"})
	t.Cleanup(func() {
		_, err := os.Stat(filepath.Join(folder, "file"))
		testrig.Must(t, err)
	})
	conformance.Run(t, onHost(
		local.Mounts{Folders: map[string]local.Folder{"/src": {HostPath: engine.Known(folder)}}},
		local.Mounts{Folders: map[string]local.Folder{"/data": {HostPath: engine.Known(folder), ReadOnly: true}}},
		[]string{"MissingOn"}, func(w *localWorld, m local.Mounts) { engine.Add(w.scope, local.MountsName, m) }))

	volumes := local.Volumes{MachinePath: machines.VolumesMount}
	folderEntry := onHost(volumes, volumes, []string{"MachinePath", "MissingOn"},
		func(w *localWorld, v local.Volumes) { engine.Add(w.scope, local.VolumesName, v) })
	folderEntry.Drifts = conformance.Drifts[*localWorld]{List: []conformance.Drift[*localWorld]{{
		Name: "the folder is deleted with a volume in it",
		Path: "folder",
		Change: func(w *localWorld, _ string) {
			testrig.Must(w.t, w.host.MakeVolume(w.t.Context(), "pvc-1", "default/data"))
			testrig.Must(w.t, os.RemoveAll(w.host.VolumesFolder().HostPath))
		},
	}}}
	conformance.Run(t, folderEntry)

	running := local.Provisioner{State: local.Running}
	processEntry := onHost(running, running, []string{"Volumes", "Trust", "State"}, func(w *localWorld, p local.Provisioner) {
		ca, err := pki.LoadSigner(w.t.Context(), w.store, pki.ClusterCA)
		testrig.Must(w.t, err)
		network := engine.Add(w.scope, local.NetworkName, local.Network{CIDR: ranges.Nodes, State: local.Running})
		balancer := engine.Add(w.scope, local.LoadBalancerName, local.LoadBalancer{Network: network.ID(), State: local.Running})
		p.Volumes, p.Trust = engine.Add(w.scope, local.VolumesName, volumes).ID(), engine.Known(machines.TrustOf(ca.Bundle))
		engine.Add(w.scope, local.VolumesName, p).DependsOn(balancer)
	})
	processEntry.Drifts = conformance.Drifts[*localWorld]{List: []conformance.Drift[*localWorld]{
		{Name: "the process is killed", Path: "state", Change: killProvisioner},
		{Name: "its login nears its end", Path: "login", Change: func(w *localWorld, _ string) {
			const record store.Record[machines.LoginFacts] = "provisioner"
			login, _, err := record.Read(w.t.Context(), w.host.Records)
			testrig.Must(w.t, err)
			login.Expires = login.Expires.AddDate(0, 0, -350)
			testrig.Must(w.t, record.Write(w.t.Context(), w.host.Records, login))
		}},
	}}
	conformance.Run(t, processEntry)
}

func killProvisioner(w *localWorld, _ string) {
	const record store.Record[struct{ PID int }] = "processes/provisioner"
	process, _, err := record.Read(w.t.Context(), w.host.Records)
	if err != nil || process.PID == 0 {
		w.t.Fatalf("the provisioner is not on record: %v", err)
	}
	testrig.Must(w.t, syscall.Kill(process.PID, syscall.SIGKILL))
	for running := true; running; {
		_, _, running, err = w.host.Provisioner(w.t.Context())
		testrig.Must(w.t, err)
	}
}
