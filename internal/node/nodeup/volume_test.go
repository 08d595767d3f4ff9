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
		n := &nodeup{instance: instanceWithDisk{}, log: slog.New(slog.DiscardHandler), Machine: Machine{FS: afero.NewMemMapFs(), Exec: func(_ context.Context, command ...string) error {
			if ran += strings.Join(command, " ") + "\n"; c.statuses[command[0]] != 0 {
				return c.statuses[command[0]]
			}
			return nil
		}}}
		testrig.Must(t, afero.WriteFile(n.FS, "/dev/xvdu", nil, 0o600))
		err := n.mountVolume(t.Context(), "control")
		testrig.Equal(t, "a disk "+name+": formatted, mounted, usable", []bool{strings.Contains(ran, "mkfs.ext4"), strings.Contains(ran, "start "+mountUnitName), err == nil},
			[]bool{c.formatted, c.mounted, c.mounted})
	}
}

func TestDataWithNoMarkIsLeftAlone(t *testing.T) {
	n := &nodeup{Machine: Machine{FS: afero.NewMemMapFs()}}
	testrig.Must(t, n.FS.MkdirAll(etcdDataDir+"/member/wal", 0o700))
	_, err := n.readVolumeMark()
	testrig.Fails(t, err, "was left alone")
}
