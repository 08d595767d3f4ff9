package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/models"
)

func (a *app) imageCommand() *cobra.Command {
	var in input
	build := &cobra.Command{
		Use:     "build",
		Short:   "Build the local provider's machine image into the assets folder, or the MicroOS snapshots of a Hetzner spec",
		Example: "  sudo planner image build",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var spec *models.Cluster
			if exists, _ := afero.Exists(a.fs, defaultSpecFile); exists || len(in.files) > 0 {
				var err error
				if spec, err = a.load(&in); err != nil {
					return err
				}
			}
			if spec != nil && spec.Spec.Provider.Hetzner != nil {
				return a.buildSnapshots(cmd.Context(), spec)
			}
			if err := machines.CheckPrivileges(); err != nil {
				return err
			}
			folder, _ := in.assetsFolder(a.fs, spec)
			path := filepath.Join(folder, assets.MachineImageKey(runtime.GOARCH))
			if err := machines.BuildImage(cmd.Context(), a.fs, path, a.stderr); err != nil {
				return err
			}
			_, err := fmt.Fprintln(a.stdout, path)
			return err
		},
	}
	in.specFlag(build)
	in.assetsFlag(build)
	return parentCommand("image", "Make machine images", build)
}

// buildSnapshots makes one for each architecture of the spec's groups.
func (a *app) buildSnapshots(ctx context.Context, spec *models.Cluster) error {
	if os := spec.Spec.Provider.Hetzner.OS; os != nodeconfig.MicroOS {
		return fmt.Errorf("the spec's os is %s, of which Hetzner has an image; only microos needs one built", os)
	}
	options, err := hetznerapi.FromEnvironment(spec.Environment)
	if err != nil {
		return err
	}
	project, built := hetznerapi.Open(spec.Metadata.Name, options), map[string]bool{}
	for _, group := range spec.Spec.NodeGroups {
		if arch := models.HetznerArch(group.MachineType); !built[arch] {
			id, err := project.BuildMicroOS(ctx, arch, group.Locations[0], a.stderr)
			if built[arch] = true; err != nil {
				return err
			}
			fmt.Fprintln(a.stdout, arch, id)
		}
	}
	return nil
}
