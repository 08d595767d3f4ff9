package nodeup

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/testing/testrig"
)

type instanceWithDisk struct{ Instance }

func (instanceWithDisk) AttachVolume(context.Context, string) ([]string, error) {
	return []string{"/dev/absent", "/dev/xvdu"}, nil
}

type exitStatus int

func (exitStatus) Error() string   { return "it failed" }
func (s exitStatus) ExitCode() int { return int(s) }

func TestOnlyADiskThatIsReadAndBlankIsFormatted(t *testing.T) {
	for name, c := range map[string]struct {
		statuses           map[string]exitStatus
		formatted, mounted bool
	}{
		"with a file system": {nil, false, true},
		"blank":              {map[string]exitStatus{"blkid": 2}, true, true},
		"unreadable":         {map[string]exitStatus{"dd": 1, "blkid": 2}, false, false},
		"ambiguous":          {map[string]exitStatus{"blkid": 8}, false, false},
	} {
		var ran string
		exec := func(_ context.Context, command ...string) error {
			ran += strings.Join(command, " ") + "\n"
			if status := c.statuses[command[0]]; status != 0 {
				return status
			}
			return nil
		}
		machine := Machine{FS: afero.NewMemMapFs(), Exec: exec}
		n := &nodeup{Machine: machine, instance: instanceWithDisk{}, log: slog.New(slog.DiscardHandler)}
		testrig.Must(t, afero.WriteFile(n.FS, "/dev/xvdu", nil, 0o600))
		err := n.mountVolume(t.Context(), "control")
		testrig.Equal(t, name+": whether it was formatted", strings.Contains(ran, "mkfs.ext4"), c.formatted)
		testrig.Equal(t, name+": whether it was mounted", strings.Contains(ran, "start "+mountUnitName), c.mounted)
		testrig.Equal(t, name+": whether it is usable", err == nil, c.mounted)
	}
}

func TestDataWithNoMarkIsLeftAlone(t *testing.T) {
	n := &nodeup{Machine: Machine{FS: afero.NewMemMapFs()}}
	testrig.Must(t, n.FS.MkdirAll(etcdDataDir+"/member/wal", 0o700))
	_, err := n.readVolumeMark()
	testrig.Fails(t, err, "was left alone")
}
