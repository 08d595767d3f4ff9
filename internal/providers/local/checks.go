package local

import (
	"context"
	"os/exec"
	"runtime"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/providers/local/machines"
)

func (b *backend) Checks() cluster.Checklist {
	checks := []cluster.Check{{Name: "Linux, as root", Try: func(context.Context) error { return machines.CheckPrivileges() }}}
	if runtime.GOOS != "linux" {
		return cluster.Checklist{Checks: checks}
	}
	cgroups := cluster.Check{
		Name:   "cgroups",
		Try:    func(context.Context) error { return machines.CheckCgroups() },
		Remedy: "run planner on the host, or in a privileged container",
	}
	checks = append(checks, cgroups, isInstalled("tar"))
	if *b.request.Spec.Spec.Provider.Local.Egress {
		checks = append(checks, isInstalled("slirp4netns"))
	}
	image := cluster.Check{
		Name: "the machine image",
		Try: func(context.Context) error {
			_, err := b.request.FS.Stat(imagePath(b.request))
			return err
		},
		Remedy: "install the package mmdebstrap and run `sudo planner image build`, or pass --assets",
	}
	return cluster.Checklist{Checks: append(checks, b.request.NodeupCheck(runtime.GOARCH), image)}
}

func isInstalled(program string) cluster.Check {
	return cluster.Check{
		Name: program,
		Try: func(context.Context) error {
			_, err := exec.LookPath(program)
			return err
		},
		Remedy: "install the package " + program,
	}
}
