package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/node/imagetar"
	"github.com/planner/planner/internal/text/terminal"
)

func (a *app) imageLoadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "load TARBALL",
		Short:   "Give the images in a tarball, or in - for stdin, to every machine of a local cluster, and to later ones",
		Example: "  docker save shop:dev | sudo planner image load -",
		Args:    cobra.ExactArgs(1),
	}
	var in input
	in.clusterFlags(cmd)
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		if args[0] == "-" {
			return a.loadImages(ctx, c, "<stdin>", a.stdin)
		}
		file, err := a.fs.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		return a.loadImages(ctx, c, args[0], file)
	})
	return cmd
}

func (a *app) loadImages(ctx context.Context, c *cluster.Cluster, source string, from io.Reader) error {
	tarball, err := imagetar.Uncompress(bufio.NewReaderSize(from, 1<<20))
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	defer tarball.Close()
	names, err := c.LoadImages(ctx, source, tarball)
	if err != nil {
		return err
	}
	a.printImages(names)
	for _, name := range names {
		if strings.HasSuffix(name, ":latest") {
			a.warn("a pod pulls " + name + " from its registry unless it sets imagePullPolicy: IfNotPresent; other tags need no setting")
		}
	}
	return nil
}

func (a *app) printImages(names []string) {
	for _, name := range names {
		fmt.Fprintln(a.stdout, terminal.Printable(name))
	}
}

func (a *app) imageListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the images that have been loaded into a local cluster",
		Example: "  sudo planner image list",
		Args:    cobra.NoArgs,
	}
	var in input
	in.clusterFlags(cmd)
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		names, err := c.LoadedImages(ctx)
		a.printImages(names)
		return err
	})
	return cmd
}

func (a *app) imageForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "forget IMAGE...",
		Short:   "Delete the host's copy of loaded images, so that later machines go without them",
		Example: "  sudo planner image forget shop:dev",
		Args:    cobra.MinimumNArgs(1),
	}
	var in input
	in.clusterFlags(cmd)
	cmd.RunE = a.withCluster(&in, func(ctx context.Context, c *cluster.Cluster, names []string) error {
		return c.ForgetImages(ctx, names)
	})
	return cmd
}
