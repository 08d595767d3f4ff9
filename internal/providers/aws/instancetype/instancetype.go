// Package instancetype holds what planner needs to know of EC2's types of machine.
package instancetype

import (
	_ "embed"
	"fmt"
	"strings"
)

// An Accelerator is a sort of GPU or other chip, for which a machine needs an image with its drivers.
type Accelerator string

// These are the accelerators that have images of their own.
const (
	NVIDIA Accelerator = "nvidia"
	Neuron Accelerator = "neuron"
)

// A Type is an instance type, such as m5.large.
type Type struct {
	Name, Arch string
	CPUs       int32
	// Interfaces is how many its default network card takes, and Addresses how many IPv4 addresses each of those takes.
	Interfaces, Addresses int32
	// EFACards is how many network cards take an EFA.
	EFACards    int32
	Nitro       bool
	Accelerator Accelerator
}

// table is made by scripts/instance-types.py.
//
//go:embed types.txt
var table string

// Offline returns a type as it was when this planner was built. A plan that can ask EC2 does so instead.
func Offline(name string) (t Type, found bool) {
	_, row, found := strings.Cut(table, "\n"+name+" ")
	row, _, _ = strings.Cut(row, "\n")
	t.Name = name
	// Most rows have no accelerator, for which the scan returns an error.
	_, _ = fmt.Sscan(row, &t.Arch, &t.CPUs, &t.Interfaces, &t.Addresses, &t.EFACards, &t.Nitro, &t.Accelerator)
	return t, found
}
