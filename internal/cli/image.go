package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) imageCommand() *cobra.Command {
	build := &cobra.Command{
		Use:     "build",
		Short:   "Build the local provider's machine image into the assets folder, or the MicroOS snapshots of a Hetzner spec",
		Example: "  sudo planner image build",
		Args:    cobra.NoArgs,
	}
	var in input
	in.specFlags(build)
	in.assetsFlag(build)
	build.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := a.openOrStarter(&in)
		if err != nil {
			return err
		}
		return c.BuildImages(cmd.Context(), a.stderr, func(image string) { fmt.Fprintln(a.stdout, image) })
	}
	const short = "Build machine images, and load container images into a local cluster"
	return parentCommand("image", short, a.imageLoadCommand(), a.imageListCommand(), a.imageForgetCommand(), build)
}
