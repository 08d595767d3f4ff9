package machines

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
)

// bootingWeight is how many usual shares of the processors a control plane gets until it has joined.
// The workers that boot beside it cannot join before it has, so they should use only what it leaves.
const bootingWeight = 16

// weightFiles are where cgroup v1 and v2 keep a share of the processors, with the usual value of each.
var weightFiles = []struct {
	name  string
	usual int
}{{"cpu.shares", 1024}, {"cpu.weight", 100}}

// setWeight gives a control plane the share of the processors that its phase calls for.
func (h *Host) setWeight(ctx context.Context, m Machine) error {
	if m.Role != nodeconfig.ControlPlane {
		return nil
	}
	weight := 1
	if m.Phase == rollout.Booting || m.Phase == rollout.Joining {
		weight = bootingWeight
	}
	p, _, err := processes.Row(m.process()).Read(ctx, h.Records)
	if err != nil {
		return err
	}
	for _, dir := range p.Cgroups {
		for _, file := range weightFiles {
			if err := writeIfPresent(filepath.Join(dir, file.name), strconv.Itoa(weight*file.usual)); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeIfPresent passes over the setting of a controller that a cgroup does not have.
func writeIfPresent(path, value string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return os.WriteFile(path, []byte(value), 0o644)
}
