package nodeup

import (
	"os"
	"syscall"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/console"
)

// OpenConsole returns the console of a machine that joins by itself, since planner can read nothing else there.
// On any other machine, what is written to the result is dropped.
func OpenConsole(fsys afero.Fs, bootPath string) *console.Writer {
	n := &nodeup{Machine: Machine{FS: fsys}}
	boot, err := n.readBoot(bootPath)
	if err != nil || boot.Store == "" {
		return &console.Writer{}
	}
	device, err := fsys.OpenFile(console.Path, os.O_WRONLY|os.O_APPEND|syscall.O_NOCTTY, 0)
	if err != nil {
		return &console.Writer{}
	}
	return &console.Writer{Device: device}
}
