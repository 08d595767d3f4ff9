//go:build !unix

package cni

import (
	"os/exec"
)

func stopWithChildren(*exec.Cmd) {}
