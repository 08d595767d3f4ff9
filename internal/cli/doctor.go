package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/text/terminal"
	"github.com/planner/planner/models"
)

// checkLimit keeps a server that does not answer from holding up the other checks.
const checkLimit = time.Minute

// A check is one thing that a provider needs.
type check struct {
	name string
	try  func(context.Context) error
	// remedy is empty where the error has one.
	remedy string
}

func (a *app) doctorCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check what the spec's provider needs, and say how to fix what it lacks",
		Long:    "doctor checks what the spec's provider needs, or with no spec what `planner init`'s would. It changes nothing.",
		Example: "  sudo planner doctor -f cluster.yaml",
		Args:    cobra.NoArgs,
	}
	in.clusterFlags(cmd)
	in.assetsFlag(cmd)
	in.nodeupFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if exists, _ := afero.Exists(a.fs, defaultSpecFile); !exists && len(in.files) == 0 {
			in.Sources = []models.Source{{Name: "the starter spec", Dir: ".", Data: []byte(starterSpec)}}
		}
		spec, err := a.load(&in)
		if err != nil {
			return err
		} else if failed := a.runChecks(cmd.Context(), a.checksOf(spec, &in)); failed > 0 {
			return exitCode(1)
		} else if a.runChecks(cmd.Context(), []check{{"a plan can be made", func(ctx context.Context) error {
			_, _, err := a.openAndPlan(ctx, &in)
			return err
		}, planRemedy(spec)}}) > 0 {
			return exitCode(1)
		}
		return nil
	}
	return cmd
}

func (a *app) runChecks(ctx context.Context, checks []check) (failed int) {
	for _, c := range checks {
		bounded, cancel := context.WithTimeout(ctx, checkLimit)
		err := c.try(bounded)
		if cancel(); err == nil {
			fmt.Fprintln(a.stdout, "ok   ", c.name)
			continue
		}
		failed++
		fmt.Fprintf(a.stdout, "FAIL  %s\n      %s\n", c.name, strings.ReplaceAll(terminal.Lines(err.Error()), "\n", "\n      "))
		if c.remedy != "" {
			fmt.Fprintln(a.stdout, "      To fix it,", c.remedy+".")
		}
	}
	return failed
}

func planRemedy(spec *models.Cluster) string {
	if spec.Spec.Provider.AWSSettings() != nil {
		return "if access is denied, attach the policies in docs/aws-policy-read.json and docs/aws-policy-write.json"
	}
	return ""
}

func (a *app) checksOf(spec *models.Cluster, in *input) []check {
	provider := spec.Spec.Provider
	switch {
	case provider.AWSSettings() != nil:
		return []check{{"AWS credentials", func(ctx context.Context) error {
			config, err := awsapi.Load(ctx, spec.Environment, provider.AWSSettings().Region)
			if err == nil {
				_, err = config.Credentials.Retrieve(ctx)
			}
			return err
		}, "set AWS_PROFILE, or run `aws sso login`, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"}, storeCheck(spec, in)}
	case provider.Hetzner != nil:
		checks := []check{{"a Hetzner token", func(context.Context) error {
			_, err := hetznerapi.FromEnvironment(spec.Environment)
			return err
		}, ""}}
		seen := map[string]bool{}
		for _, group := range spec.Spec.NodeGroups {
			if arch := models.HetznerArch(group.MachineType); !seen[arch] {
				checks, seen[arch] = append(checks, a.nodeupCheck(in, arch)), true
			}
		}
		return checks
	case provider.Existing != nil:
		return []check{{"the API server answers", func(ctx context.Context) error {
			p, err := a.openExisting(spec, in)
			if err != nil {
				return err
			}
			api, err := kubeapi.Connect(p.config)
			if err != nil {
				return err
			}
			return api.Ready(ctx)
		}, "make `kubectl get nodes` work with that context"}}
	}
	return a.localChecks(spec, in)
}

func storeCheck(spec *models.Cluster, in *input) check {
	return check{"a store", func(context.Context) error {
		location, err := in.chosenStore(spec)
		if err == nil && spec.Spec.Provider.AWS != nil && !store.IsURL(location) {
			err = errors.New("machines on EC2 read their config from a bucket, and none is given")
		}
		return err
	}, "run `planner store create s3://BUCKET`, and set spec.store to that"}
}

func (a *app) nodeupCheck(in *input, arch string) check {
	return check{"planner's build for linux/" + arch, func(context.Context) error {
		return assets.Release{Arch: arch}.CheckProgram(a.fs, in.nodeupFinder(a.fs)(arch))
	}, "keep the release archive's planner-linux-" + arch + " beside planner, or pass --nodeup"}
}

func (a *app) localChecks(spec *models.Cluster, in *input) []check {
	plain := func(try func() error) func(context.Context) error {
		return func(context.Context) error { return try() }
	}
	installed := func(program string) check {
		return check{program, func(context.Context) error {
			_, err := exec.LookPath(program)
			return err
		}, "install the package " + program}
	}
	checks := []check{{"Linux, as root", plain(machines.CheckPrivileges), ""}}
	if runtime.GOOS != "linux" {
		return checks
	}
	checks = append(checks, check{"cgroups", plain(machines.CheckCgroups), "run planner on the host, or in a privileged container"}, installed("tar"))
	if *spec.Spec.Provider.Local.Egress {
		checks = append(checks, installed("slirp4netns"))
	}
	folder, _ := in.assetsFolder(a.fs, spec)
	return append(checks, a.nodeupCheck(in, runtime.GOARCH), check{"the machine image", plain(func() error {
		_, err := a.fs.Stat(filepath.Join(folder, assets.MachineImageKey(runtime.GOARCH)))
		return err
	}), "install the package mmdebstrap and run `sudo planner image build`, or pass --assets"})
}
