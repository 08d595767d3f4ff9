//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/spf13/afero"

	lifecycle "github.com/planner/planner/internal/cluster"
	awsprovider "github.com/planner/planner/internal/providers/aws"
	"github.com/planner/planner/internal/providers/aws/awsrig"
	eksprovider "github.com/planner/planner/internal/providers/eks"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/targets/cloud"
)

// The first of these records a cluster's plan as the controller does. The second fails unless that record covers the present plan,
// which is when the controller would finish an apply that was killed.
const (
	sealCommand   = "seal-plan"
	coversCommand = "check-sealed-plan"
)

// TestOneApprovalOutlastsManyKills kills a create and a change again and again, each time a little later, until they are done.
func TestOneApprovalOutlastsManyKills(t *testing.T) {
	testrig.Soak(t)
	moto := awsrig.Start(t)
	t.Run("aws", func(t *testing.T) {
		c := newAWSCluster(t, moto, smallOnAWS, "--cloud-only")
		c.smallNodeup()
		fusedCluster{cluster: c.cluster, fuse: &c.account.Fuse, flags: c.flags, unlock: true, change: changeOnAWS}.killUntilDone()
	})
	t.Run("eks", func(t *testing.T) {
		c := newAWSCluster(t, moto, readFile(t, testrig.Root("examples/eks.yaml")), "--cloud-only")
		c.name, c.wrapper = "shop", append(c.wrapper, "PLANNER_STORE="+c.path("store"))
		fusedCluster{cluster: c.cluster, fuse: &c.account.Fuse, flags: c.flags, change: changeOnEKS}.killUntilDone()
	})
}

func (v fusedCluster) killUntilDone() {
	apply := append([]string{"apply", "--yes", "--allow-delete"}, v.flags...)
	for _, change := range [][]string{nil, v.change} {
		v.editAll(change)
		v.sealHelper(sealCommand)
		for halfWrite := 2; ; halfWrite += 2 {
			if _, killed := v.runToFuse(halfWrite, apply); !killed {
				v.t.Logf("it was killed %d times", halfWrite/2-1)
				break
			}
			if v.unlock {
				v.ok("unlock", "--yes")
			}
			v.sealHelper(coversCommand)
		}
	}
}

// sealHelper runs this test program in planner's place, so that it has the rig's network and variables.
func (v fusedCluster) sealHelper(command string) {
	v.t.Helper()
	program, err := os.Executable()
	testrig.Must(v.t, err)
	before := v.program
	v.program = program
	defer func() { v.program = before }()
	v.ok(append([]string{command}, v.flags...)...)
}

// runSealHelper returns only if this process is not that helper.
func runSealHelper() {
	if len(os.Args) < 2 || (os.Args[1] != sealCommand && os.Args[1] != coversCommand) {
		return
	}
	if err := sealOrCheck(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func sealOrCheck(command string, args []string) error {
	options := lifecycle.Options{
		Providers: []lifecycle.Provider{awsprovider.Provider{}, eksprovider.Provider{}},
		FS:        afero.NewOsFs(),
	}
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	flags.BoolVar(&options.CloudOnly, "cloud-only", false, "")
	flags.StringVar(&options.Nodeup, "nodeup", "", "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	sources, err := models.ReadSources(options.FS, []string{models.DefaultFile}, nil)
	if err != nil {
		return err
	}
	c, err := lifecycle.Open(sources, options)
	if err != nil {
		return err
	}
	plan, err := c.Plan(context.Background())
	if err != nil {
		return err
	}

	const file = "sealed.json"
	sealed := plan.Seal([]byte("key"))
	if command == sealCommand {
		record, _ := json.Marshal(sealed)
		return os.WriteFile(file, record, 0o600)
	}
	record, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var approved cloud.Sealed
	if err := json.Unmarshal(record, &approved); err != nil {
		return err
	}
	return approved.Covers(sealed)
}
