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

// A victim is a new cluster on a rig whose writes pass a fuse.
type victim struct {
	*cluster
	fuse      *testrig.Fuse
	flags     []string
	inventory func() []string
	// unlock spares the wait for a dead holder's lease.
	unlock bool
	// change is pairs of old and new text.
	change []string
}

// A life has the figures of a create, a change and a destroy.
type life struct{ writes, objects, kills [3]int }

// live kills each of the three commands at a half-write, and runs it again.
func (v victim) live(halfWrite int) (l life) {
	empty := v.inventory()
	for phase, args := range [][]string{slices.Concat([]string{"apply", "--yes"}, v.flags), slices.Concat([]string{"apply", "--yes"}, v.flags), {"destroy", "--yes"}} {
		if phase == 1 {
			v.editAll(v.change)
			args = append(args, "--allow-delete") // With --cloud-only, nobody can say what the nodes of a managed group hold.
		}
		var killed bool
		if l.writes[phase], killed = v.runToFuse(halfWrite, args); killed {
			if l.kills[phase]++; v.unlock {
				v.ok("unlock", "--yes")
			}
			v.ok(args...)
		}
		if l.objects[phase] = len(v.inventory()); phase < 2 {
			testrig.Contains(v.t, v.ok(append([]string{"plan", "--detailed-exitcode"}, v.flags...)...), "No changes")
		}
	}
	testrig.Equal(v.t, "what is left", v.inventory(), empty)
	return l
}

func (v victim) runToFuse(halfWrite int, args []string) (writes int, killed bool) {
	var output strings.Builder
	cmd, started := v.command(args...), make(chan *exec.Cmd, 1)
	cmd.Stdout, cmd.Stderr = &output, &output
	v.fuse.SetToKill(halfWrite, func() { _ = (<-started).Process.Kill() })
	testrig.Must(v.t, cmd.Start())
	started <- cmd
	err := cmd.Wait()
	writes, killed = v.fuse.Writes(), v.fuse.Blown()
	if v.fuse.Set(0); err != nil && !killed {
		v.t.Fatalf("planner %s: %v\n%s", args, err, &output)
	}
	return writes, killed
}

// killAtEveryWrite takes one in the middle of the create and one in the middle of the change, unless it is a soak.
func killAtEveryWrite(t *testing.T, fresh func(t *testing.T) victim) {
	var whole life
	if !t.Run("never", func(t *testing.T) { whole = fresh(t).live(0) }) {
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
			t.Run(fmt.Sprintf("write %d %s", (halfWrite+1)/2, []string{"before its reply", "before it lands"}[halfWrite%2]), func(t *testing.T) {
				t.Parallel() // a run that follows a kill may wait for a create that never landed
				l := fresh(t).live(halfWrite)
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
	changeOnAWS = []string{"203.0.113.0/24", "198.51.100.0/24", "max: 2, machineType: m7i.large}", "max: 3, machineType: m7i.xlarge}\n    - {name: more, machineType: m7i.large}"}
	changeOnEKS = []string{"0.0.0.0/0", "198.51.100.0/24", "retentionDays: 30", "retentionDays: 7", "[m7i.large, m6i.large]", "[m7i.xlarge]"}
)

func TestKilledAtEveryWriteOnAWS(t *testing.T) {
	t.Parallel()
	moto := awsrig.Start(t)
	killAtEveryWrite(t, func(t *testing.T) victim {
		c := newAWSCluster(t, moto, smallOnAWS, "--cloud-only")
		c.smallNodeup()
		inventory := func() []string { return append(c.account.Inventory(), c.keysIn(c.bucket)...) }
		return victim{c.cluster, &c.account.Fuse, c.flags, inventory, true, changeOnAWS}
	})
}

func TestKilledAtEveryWriteOnEKS(t *testing.T) {
	t.Parallel()
	moto := awsrig.Start(t)
	killAtEveryWrite(t, func(t *testing.T) victim {
		c := newAWSCluster(t, moto, readFile(t, testrig.Root("examples/eks.yaml")), "--cloud-only")
		c.name, c.wrapper = "shop", append(c.wrapper, "PLANNER_STORE="+c.path("store"))
		return victim{c.cluster, &c.account.Fuse, c.flags, withStore(c.account.Inventory, c.path("store")), false, changeOnEKS}
	})
}

func TestKilledAtEveryWriteOnHetzner(t *testing.T) {
	testrig.Soak(t)
	t.Parallel()
	killAtEveryWrite(t, func(t *testing.T) victim {
		c := newHetznerCluster(t, noControllers, "apiAccess: [0.0.0.0/0]", `
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane, machineType: cx23}
`)
		return victim{c.cluster, &c.fuse, nil, withStore(c.Inventory, c.path("store")), false, []string{
			"apiAccess: [0.0.0.0/0]", "apiAccess: [0.0.0.0/0], nodePortAccess: [198.51.100.0/24]", "cx23}", "cx23}\n    - {name: web, machineType: cx23}",
		}}
	})
}
