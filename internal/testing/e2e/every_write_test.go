//go:build e2e && linux

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

// A fusedCluster is a new cluster on a rig whose writes pass a fuse.
type fusedCluster struct {
	*cluster
	fuse      *testrig.Fuse
	flags     []string
	inventory func() []string
	// unlock spares the wait for a dead holder's lease.
	unlock bool
	// change is pairs of old and new text.
	change []string
	// kept is what a destroy is meant to leave.
	kept []string
}

// lifecycleCounts has the figures of a create, a change and a destroy.
type lifecycleCounts struct{ writes, objects, kills [3]int }

// runLifecycle kills each of the three commands at a half-write, and runs it again.
func (v fusedCluster) runLifecycle(halfWrite int) (l lifecycleCounts) {
	empty := v.inventory()
	apply := slices.Concat([]string{"apply", "--yes"}, v.flags)
	// With --cloud-only, nobody can say what the nodes of a managed group hold, so the change needs consent.
	change := slices.Concat(apply, []string{"--allow-delete"})
	for phase, args := range [][]string{apply, change, {"destroy", "--yes"}} {
		if phase == 1 {
			v.editAll(v.change)
		}
		writes, killed := v.runToFuse(halfWrite, args)
		l.writes[phase] = writes
		if killed {
			l.kills[phase]++
			if v.unlock {
				v.ok("unlock", "--yes")
			}
			v.ok(args...)
		}
		l.objects[phase] = len(v.inventory())
		if phase < 2 {
			testrig.Contains(v.t, v.ok(append([]string{"plan", "--detailed-exitcode"}, v.flags...)...), "No changes")
		}
	}
	left := slices.Sorted(slices.Values(v.inventory()))
	testrig.Equal(v.t, "what is left", left, slices.Sorted(slices.Values(slices.Concat(empty, v.kept))))
	return l
}

func (v fusedCluster) runToFuse(halfWrite int, args []string) (writes int, killed bool) {
	var output strings.Builder
	cmd, started := v.command(args...), make(chan *exec.Cmd, 1)
	cmd.Stdout, cmd.Stderr = &output, &output
	v.fuse.SetToKill(halfWrite, func() { _ = (<-started).Process.Kill() })
	testrig.Must(v.t, cmd.Start())
	started <- cmd
	err := cmd.Wait()
	writes, killed = v.fuse.Writes(), v.fuse.Blown()
	v.fuse.Set(0)
	if err != nil && !killed {
		v.t.Fatalf("planner %s: %v\n%s", args, err, &output)
	}
	return writes, killed
}

// killAtEveryWrite does so only in a soak. Otherwise it takes one write in the middle of the create, and one of the change.
func killAtEveryWrite(t *testing.T, fresh func(t *testing.T) fusedCluster) {
	var whole lifecycleCounts
	if !t.Run("never", func(t *testing.T) { whole = fresh(t).runLifecycle(0) }) {
		return
	}
	halfWrites := []int{whole.writes[0] / 4 * 2, whole.writes[1] | 1}
	if os.Getenv("SOAK") != "" {
		halfWrites = nil
		for i := range 2 * slices.Max(whole.writes[:]) {
			halfWrites = append(halfWrites, i+1)
		}
	}
	var counting sync.Mutex
	t.Run("killed", func(t *testing.T) {
		for _, halfWrite := range halfWrites {
			moment := []string{"before its reply", "before it lands"}[halfWrite%2]
			t.Run(fmt.Sprintf("write %d %s", (halfWrite+1)/2, moment), func(t *testing.T) {
				t.Parallel() // a run that follows a kill may wait for a create that never landed
				l := fresh(t).runLifecycle(halfWrite)
				testrig.Equal(t, "the objects after each command", l.objects, whole.objects)
				counting.Lock()
				defer counting.Unlock()
				for phase, kills := range l.kills {
					whole.kills[phase] += kills
				}
			})
		}
	})
	t.Logf("a create, a change and a destroy make %v writes, and were killed %v times", whole.writes, whole.kills)
	if slices.Min(whole.kills[:]) == 0 {
		t.Error("one of them was never killed")
	}
}

// withStore adds the files of a folder's store to an inventory.
func withStore(inventory func() []string, dir string) func() []string {
	return func() []string {
		found := inventory()
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // it may not exist
			if err == nil && !entry.IsDir() {
				found = append(found, path)
			}
			return err
		})
		return found
	}
}

const smallOnAWS = `apiVersion: planner/v1
kind: Cluster
metadata: {name: NAME}
spec:
  provider:
    aws: {region: eu-west-1, zones: [eu-west-1a], topology: private}
  network: {apiAccess: [203.0.113.0/24]}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane, machineType: m7i.large}
    - {name: workers, min: 1, max: 2, machineType: m7i.large}
`

var (
	changeOnAWS = []string{
		"203.0.113.0/24", "198.51.100.0/24",
		"max: 2, machineType: m7i.large}", "max: 3, machineType: m7i.xlarge}\n    - {name: more, machineType: m7i.large}",
	}
	changeOnEKS = []string{
		"0.0.0.0/0", "198.51.100.0/24",
		"retentionDays: 30", "retentionDays: 7",
		"[m7i.large, m6i.large]", "[m7i.xlarge]",
	}
)

func TestKilledAtEveryWriteOnAWS(t *testing.T) {
	t.Parallel()
	moto := awsrig.Start(t)
	killAtEveryWrite(t, func(t *testing.T) fusedCluster {
		c := newAWSCluster(t, moto, smallOnAWS, "--cloud-only")
		c.smallNodeup()
		inventory := func() []string { return append(c.account.Inventory(), c.keysIn(c.bucket)...) }
		return fusedCluster{c.cluster, &c.account.Fuse, c.flags, inventory, true, changeOnAWS, nil}
	})
}

func TestKilledAtEveryWriteOnEKS(t *testing.T) {
	testrig.Soak(t)
	t.Parallel()
	moto := awsrig.Start(t)
	killAtEveryWrite(t, func(t *testing.T) fusedCluster {
		c := newAWSCluster(t, moto, readFile(t, testrig.Root("examples/eks.yaml")), "--cloud-only")
		c.name, c.wrapper = "shop", append(c.wrapper, "PLANNER_STORE="+c.path("store"))
		auditLogs := "arn:aws:logs:eu-west-1:" + c.account.ID + ":log-group:/aws/eks/shop/cluster:*"
		inventory := withStore(c.account.Inventory, c.path("store"))
		return fusedCluster{c.cluster, &c.account.Fuse, c.flags, inventory, false, changeOnEKS, []string{auditLogs}}
	})
}

func TestKilledAtEveryWriteOnHetzner(t *testing.T) {
	testrig.Soak(t)
	t.Parallel()
	killAtEveryWrite(t, func(t *testing.T) fusedCluster {
		c := newHetznerCluster(t, noControllers, "apiAccess: [0.0.0.0/0]", `
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane, machineType: cx23}
`)
		return fusedCluster{c.cluster, &c.fuse, nil, withStore(c.Inventory, c.path("store")), false, []string{
			"apiAccess: [0.0.0.0/0]", "apiAccess: [0.0.0.0/0], nodePortAccess: [198.51.100.0/24]",
			"cx23}", "cx23}\n    - {name: web, machineType: cx23}",
		}, nil}
	})
}
