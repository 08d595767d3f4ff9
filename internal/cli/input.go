package cli

import (
	"context"
	"fmt"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/models"
)

// optionsOf completes the options that the flags have set.
func (a *app) optionsOf(in *input) cluster.Options {
	options := in.options
	options.Providers = providers()
	options.Formats = formats()
	options.FS = a.fs
	options.OnEvent = a.printEvent
	options.DiscardOrigins = !in.explains
	return options
}

// hasSpec reports whether the flags name a spec, or the default one is here.
func (a *app) hasSpec(in *input) bool {
	exists, _ := afero.Exists(a.fs, models.DefaultFile)
	return exists || len(in.files) > 0
}

func (a *app) readSources(in *input) ([]models.Source, error) {
	if !a.hasSpec(in) {
		return nil, fmt.Errorf("there is no %s here; pass a spec with -f, or write one with `planner init`", models.DefaultFile)
	}
	paths := in.files
	if len(paths) == 0 {
		paths = []string{models.DefaultFile}
	}
	return models.ReadSources(a.fs, paths, a.stdin)
}

func (a *app) open(in *input) (*cluster.Cluster, error) {
	reserveHeap()
	sources, err := a.readSources(in)
	if err != nil {
		return nil, err
	}
	options := a.optionsOf(in)
	if in.kubeconfig != "" {
		config, _, err := kubeapi.FromKubeconfig(in.kubeconfig, "")
		if err != nil {
			return nil, err
		}
		options.Login = &cluster.Login{Source: in.kubeconfig, Config: config}
	}
	a.opened, err = cluster.Open(sources, options)
	return a.opened, err
}

// openOrStarter is for a command that is of use before there is a spec. It then takes the one that `planner init` would write.
func (a *app) openOrStarter(in *input) (*cluster.Cluster, error) {
	if a.hasSpec(in) {
		return a.open(in)
	}
	starter, err := cluster.FindStarter(providers(), defaultProvider())
	if err != nil {
		return nil, err
	}
	source := models.Source{Name: "the starter spec", Dir: ".", Data: []byte(starter.Spec)}
	a.opened, err = cluster.Open([]models.Source{source}, a.optionsOf(in))
	return a.opened, err
}

// withCluster returns a command's RunE, which opens the cluster and then does the work.
func (a *app) withCluster(
	in *input, work func(ctx context.Context, c *cluster.Cluster, args []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.open(in)
		if err != nil {
			return err
		}
		return work(cmd.Context(), c, args)
	}
}

func (a *app) openAndPlan(ctx context.Context, in *input) (*cluster.Plan, error) {
	c, err := a.open(in)
	if err != nil {
		return nil, err
	}
	return c.Plan(ctx)
}
