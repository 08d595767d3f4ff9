package machines

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/nodeconfig"
)

func (h *Host) logPath(process string) string { return h.path("logs", process+".log") }

// BootLog returns what a machine's start, cloud-init and nodeup have printed. It is read from the disk, so the machine need not answer.
func (h *Host) BootLog(name string) (string, error) {
	var log strings.Builder
	start, _ := afero.ReadFile(h.fs, h.logPath(Machine{Name: name}.process())) // absent before the first start
	log.Write(start)

	// A Root, because a link on the machine's disk must not lead to the host's files.
	disk, err := os.OpenRoot(h.diskPath(name, upperDir))
	if err != nil {
		return log.String(), err
	}
	defer disk.Close()
	for _, path := range []string{"/var/log/cloud-init-output.log", nodeconfig.LogPath} {
		text, err := disk.ReadFile(strings.TrimPrefix(path, "/"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return log.String(), err
		}
		fmt.Fprintf(&log, "==> %s <==\n%s", path, text)
	}
	return log.String(), nil
}
