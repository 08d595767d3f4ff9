package assets

import (
	"debug/elf"
	"fmt"

	"github.com/spf13/afero"
)

var elfMachines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// CheckProgram returns why a file is not a program for the release's machines.
func (r Release) CheckProgram(fsys afero.Fs, path string) error {
	file, err := fsys.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if program, err := elf.NewFile(file); err != nil || program.Machine != elfMachines[r.Arch] {
		return fmt.Errorf("%s is not a program for linux/%s", path, r.Arch)
	}
	return nil
}
