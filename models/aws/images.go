package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/instancetype"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
)

// defaultImage can never change, like any default.
func defaultImage(arch string) string {
	return "ssm:/aws/service/canonical/ubuntu/server/24.04/stable/current/" + arch + "/hvm/ebs-gp3/ami-id"
}

// imageNames returns a group's: its own, or the default for each of its architectures.
func imageNames(group models.NodeGroup, archs []string) (names []string) {
	if group.Image != "" {
		return []string{group.Image}
	}
	for _, arch := range archs {
		names = append(names, defaultImage(arch))
	}
	return names
}

// An imageChooser keeps each name to the image that it was pinned to, and looks up the others once.
type imageChooser struct {
	client         *aws.Client
	pinned, chosen map[string]aws.Image
}

func (b *site) openImages(ctx context.Context, c *aws.Client) (imageChooser, error) {
	pinned, err := aws.PinnedImages(ctx, c)
	if b.Upgrade {
		pinned = nil
	}
	return imageChooser{c, pinned, map[string]aws.Image{}}, err
}

func (i imageChooser) choose(ctx context.Context, name string) (image aws.Image, err error) {
	if image = cmp.Or(i.chosen[name], i.pinned[name]); image.ID == "" {
		image, err = aws.FindImage(ctx, i.client, name)
	}
	i.chosen[name] = image
	return image, err
}

// hardware is what the groups' machine types and images were found to be.
type hardware struct {
	images map[string]aws.Image
	archs  map[string][]string // by group
}

func (b *builder) addImages() {
	looked := nodes.LookupOnce(b.cloud, "images", b.findHardware)
	images := nodes.Pick(looked, func(h hardware) map[string]aws.Image { return h.images })
	b.images, b.archs = engine.After(images, engine.Add(b.cloud, aws.ImagesName, aws.Images{Pinned: images})), map[string]engine.Value[[]string]{}
	for _, group := range b.groups {
		b.archs[group.Name] = nodes.Pick(looked, func(h hardware) []string { return h.archs[group.Name] })
	}
}

func (b *builder) findHardware(ctx context.Context, c *aws.Client) (hardware, error) {
	var all []string
	for _, group := range b.groups {
		all = append(all, group.Types()...)
	}
	types, err := aws.FindInstanceTypes(ctx, c, all)
	if err != nil {
		return hardware{}, err
	}
	images, err := b.openImages(ctx, c)
	if err != nil {
		return hardware{}, err
	}
	h := hardware{images.chosen, map[string][]string{}}
	for path, group := range b.groups {
		archs, groupErr := architecturesOf(group, types)
		if err = errors.Join(err, b.Cluster.Blame(path+".machineType", groupErr)); groupErr != nil {
			continue
		}
		for _, name := range imageNames(group, archs) {
			image, groupErr := images.choose(ctx, name)
			if groupErr == nil && group.Image != "" && len(group.Types()) > 0 && !slices.Equal(archs, []string{image.Arch}) {
				groupErr = fmt.Errorf("%s is for %s, and the group's machines are %s", image.ID, image.Arch, strings.Join(archs, " and "))
			}
			err = errors.Join(err, b.Cluster.Blame(path+".image", groupErr))
		}
		h.archs[group.Name] = archs
	}
	return h, err
}

func architecturesOf(group models.NodeGroup, types map[string]instancetype.Type) (archs []string, _ error) {
	for _, name := range group.Types() {
		if types[name].Arch == "" {
			return nil, fmt.Errorf("the region has no machine type %s for Linux; check its spelling", name)
		}
		archs = append(archs, types[name].Arch)
	}
	if archs = slices.Compact(slices.Sorted(slices.Values(archs))); len(archs) > 1 && !isKarpenter(group) {
		return nil, errors.New("these types are of both amd64 and arm64, and a scaling group has one image; split the group")
	} else if len(archs) == 0 {
		archs = nodes.Archs
	}
	return archs, nil
}

// imagesOf returns one image, or for a Karpenter group maybe two.
func (b *builder) imagesOf(group models.NodeGroup) engine.Value[[]aws.Image] {
	return engine.Map2(b.images, b.archs[group.Name], func(all map[string]aws.Image, archs []string) (images []aws.Image, _ error) {
		for _, name := range imageNames(group, archs) {
			images = append(images, all[name])
		}
		return images, nil
	})
}
