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

// imageNames returns the name of a group's own image, or else of the default image for each of its architectures.
func imageNames(own string, archs []string) (names []string) {
	if own != "" {
		return []string{own}
	}
	for _, arch := range archs {
		names = append(names, defaultImage(arch))
	}
	return names
}

// An ImageChooser keeps each name to the image that it was pinned to, and looks up the other names once.
type ImageChooser struct {
	// Chosen are the images that have been asked for, by name.
	Chosen map[string]aws.Image

	client *aws.Client
	pinned map[string]aws.Image
}

// NewImageChooser reads the pinned images, which an upgrade ignores.
func (b *Base) NewImageChooser(ctx context.Context, c *aws.Client) (ImageChooser, error) {
	pinned, err := aws.PinnedImages(ctx, c)
	if b.Upgrade {
		pinned = nil
	}
	return ImageChooser{Chosen: map[string]aws.Image{}, client: c, pinned: pinned}, err
}

// Choose returns the image that a name stands for.
func (i ImageChooser) Choose(ctx context.Context, name string) (image aws.Image, err error) {
	image = cmp.Or(i.Chosen[name], i.pinned[name])
	if image.ID == "" {
		image, err = aws.FindImage(ctx, i.client, name)
	}
	i.Chosen[name] = image
	return image, err
}

// PinImages declares the pins of the chosen images. Whatever uses the result waits until they are pinned.
func (b *Base) PinImages(images engine.Value[map[string]aws.Image]) engine.Value[map[string]aws.Image] {
	wanted := aws.Images{Pinned: images, Requested: map[string]string{}}
	origins := engine.Origins{}
	for path, group := range b.Groups {
		if group.Image != "" {
			wanted.Requested[group.Name] = group.Image
			origins["requested."+group.Name] = engine.At(path + ".image")
		}
	}
	pinned := engine.Add(b.Cloud, aws.ImagesName, wanted).From(engine.At("spec.nodeGroups").With(origins))
	return engine.After(images, pinned)
}

// ImagesNamed returns the images that the names stand for.
func ImagesNamed(all engine.Value[map[string]aws.Image], names engine.Value[[]string]) engine.Value[[]aws.Image] {
	return engine.Map2(all, names, func(all map[string]aws.Image, names []string) (images []aws.Image, _ error) {
		for _, name := range names {
			images = append(images, all[name])
		}
		return images, nil
	})
}

// ArchitecturesOf returns the architectures of a group's machine types. A group that names no type may have either.
func ArchitecturesOf(group models.NodeGroup, types map[string]instancetype.Type) ([]string, error) {
	var archs []string
	for _, name := range group.Types() {
		if types[name].Arch == "" {
			return nil, fmt.Errorf("the region has no machine type %s for Linux; check its spelling", name)
		}
		archs = append(archs, types[name].Arch)
	}
	archs = SortedSet(archs)
	if len(archs) == 0 {
		return nodes.Archs, nil
	}
	if len(archs) > 1 && !IsKarpenter(group) {
		return nil, errors.New("these types are of both amd64 and arm64, and a scaling group has one image; split the group")
	}
	return archs, nil
}

// hardware is what the groups' machine types and images were found to be.
type hardware struct {
	images map[string]aws.Image
	archs  map[string][]string // by group
}

func (b *builder) addImages() {
	found := nodes.LookupOnce(b.Cloud, "images", b.findHardware)
	b.images = b.PinImages(nodes.Pick(found, func(h hardware) map[string]aws.Image { return h.images }))
	b.archs = map[string]engine.Value[[]string]{}
	for _, group := range b.Groups {
		name := group.Name
		b.archs[name] = nodes.Pick(found, func(h hardware) []string { return h.archs[name] })
	}
}

func (b *builder) findHardware(ctx context.Context, c *aws.Client) (hardware, error) {
	var names []string
	for _, group := range b.Groups {
		names = append(names, group.Types()...)
	}
	types, err := aws.FindInstanceTypes(ctx, c, names)
	if err != nil {
		return hardware{}, err
	}
	chooser, err := b.NewImageChooser(ctx, c)
	if err != nil {
		return hardware{}, err
	}
	h := hardware{images: chooser.Chosen, archs: map[string][]string{}}
	var errs []error
	for path, group := range b.Groups {
		archs, err := ArchitecturesOf(group, types)
		if err != nil {
			errs = append(errs, b.Cluster.ErrorAt(path+".machineType", err))
			continue
		}
		for _, name := range imageNames(group.Image, archs) {
			image, err := chooser.Choose(ctx, name)
			if err == nil && group.Image != "" && len(group.Types()) > 0 && !slices.Equal(archs, []string{image.Arch}) {
				err = fmt.Errorf("%s is for %s, and the group's machines are %s", image.ID, image.Arch, strings.Join(archs, " and "))
			}
			errs = append(errs, b.Cluster.ErrorAt(path+".image", err))
		}
		h.archs[group.Name] = archs
	}
	return h, errors.Join(errs...)
}

// imagesOf returns a group's image. A Karpenter group may have one for each architecture.
func (b *builder) imagesOf(group models.NodeGroup) engine.Value[[]aws.Image] {
	own := group.Image
	return ImagesNamed(b.images, nodes.Pick(b.archs[group.Name], func(archs []string) []string { return imageNames(own, archs) }))
}
