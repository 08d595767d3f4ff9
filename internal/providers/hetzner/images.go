package hetzner

import (
	"context"
	"fmt"
	"io"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/models"
)

// BuildImages implements cluster.ImageBuilder. It makes a MicroOS snapshot for each architecture of the spec's groups.
func (Provider) BuildImages(ctx context.Context, request *cluster.Request, log io.Writer, built func(image string)) error {
	if system := request.Spec.Spec.Provider.Hetzner.OS; system != nodeconfig.MicroOS {
		return fmt.Errorf("the spec's os is %s, of which Hetzner has an image; only microos needs one built", system)
	}
	options, err := apiOptions(request)
	if err != nil {
		return err
	}
	project := hetznerapi.Open(request.Spec.Metadata.Name, options)
	for _, group := range firstOfEachArch(request.Spec) {
		arch := models.HetznerArch(group.MachineType)
		id, err := project.BuildMicroOS(ctx, arch, group.Locations[0], log)
		if err != nil {
			return err
		}
		built(fmt.Sprint(arch, " ", id))
	}
	return nil
}

// firstOfEachArch returns one group for each architecture that the spec uses.
func firstOfEachArch(spec *models.Cluster) []models.NodeGroup {
	var groups []models.NodeGroup
	seen := map[string]bool{}
	for _, group := range spec.Spec.NodeGroups {
		if arch := models.HetznerArch(group.MachineType); !seen[arch] {
			seen[arch] = true
			groups = append(groups, group)
		}
	}
	return groups
}
