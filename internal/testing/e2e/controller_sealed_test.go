//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"

	"github.com/spf13/afero"

	lifecycle "github.com/planner/planner/internal/cluster"
	awsprovider "github.com/planner/planner/internal/providers/aws"
	eksprovider "github.com/planner/planner/internal/providers/eks"
	hetznerprovider "github.com/planner/planner/internal/providers/hetzner"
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

// sealHelper runs this test program in planner's place, so that it has the rig's network and variables.
func (v fusedCluster) sealHelper(command string) {
	v.t.Helper()
	program, err := os.Executable()
	testrig.Must(v.t, err)
	before := v.program
	v.program = program
	defer func() { v.program = before }()
	// Unless the flags name another build, the plan must pin planner, as the apply does.
	v.ok(append([]string{command, "--nodeup", testrig.Tool(v.t, "bin/planner")}, v.flags...)...)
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
		Providers: []lifecycle.Provider{awsprovider.Provider{}, eksprovider.Provider{}, hetznerprovider.Provider{}},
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
