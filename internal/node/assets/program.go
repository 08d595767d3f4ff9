package assets

import (
	"bytes"
	"debug/elf"
	"fmt"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/nodeconfig"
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

// enforcesPolicy reports whether a build of planner can enforce NetworkPolicy. It looks among the program's constants,
// because the build need not be this one, and one for another system cannot be run and asked.
func enforcesPolicy(fsys afero.Fs, path string) (bool, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	program, err := elf.NewFile(file)
	if err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	section := program.Section(".rodata")
	if section == nil {
		return false, nil
	}
	constants, err := section.Data()
	if err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	return bytes.Contains(constants, []byte(nodeconfig.PolicyUnit)), nil
}
