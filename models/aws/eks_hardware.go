package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/instancetype"
	"github.com/planner/planner/internal/providers/eks/eksboot"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/eks"
)

// eksHardware is what follows from a group's machine types.
type eksHardware struct {
	// types are empty where Karpenter may choose any.
	types []instancetype.Type
	// amiType is eks.CustomImage where the template names the image. images are then its names, one for each architecture.
	amiType string
	images  []string
	// template is zero unless the group has one of its own.
	template eks.FoundTemplate
}

// defaultManagedType is EKS's, for a template that has none.
const defaultManagedType = "t3.medium"

// addHardware works offline too, from the types that this planner knows.
func (b *eksBuilder) addHardware() {
	type found struct {
		byGroup map[string]eksHardware
		images  map[string]aws.Image
	}
	looked := nodes.LookupOnce(b.cloud, "images", func(ctx context.Context, c *aws.Client) (f found, err error) {
		if f.byGroup, err = b.findHardware(ctx, c); err == nil {
			f.images, err = b.findImages(ctx, c, f.byGroup)
		}
		return f, err
	})
	b.hardware, b.images = map[string]engine.Value[eksHardware]{}, nodes.Pick(looked, func(f found) map[string]aws.Image { return f.images })
	if b.has(func(g models.NodeGroup) bool { return g.HasOwnImage() && g.LaunchTemplate == nil }) {
		b.images = engine.After(b.images, engine.Add(b.cloud, aws.ImagesName, aws.Images{Pinned: b.images}))
	}
	for path, group := range b.groups {
		b.hardware[group.Name] = nodes.Pick(looked, func(f found) eksHardware { return f.byGroup[group.Name] })
		types := map[string]instancetype.Type{}
		for _, name := range group.Types() {
			if t, known := instancetype.Offline(name); known {
				types[name] = t
			}
		}
		if b.Client == nil && len(types) == len(group.Types()) && group.LaunchTemplate == nil {
			b.hardware[group.Name] = engine.Map(engine.Known(types), func(types map[string]instancetype.Type) (eksHardware, error) {
				return b.describe(path, group, types, eks.FoundTemplate{})
			})
		}
	}
}

func (b *eksBuilder) findHardware(ctx context.Context, c *aws.Client) (_ map[string]eksHardware, err error) {
	templates, names := map[string]eks.FoundTemplate{}, []string{defaultManagedType}
	for path, group := range b.groups {
		if group.LaunchTemplate != nil {
			template, templateErr := findTemplate(ctx, c, group)
			templates[group.Name], err = template, errors.Join(err, b.Cluster.Blame(path+".launchTemplate", templateErr))
		}
		names = append(append(names, group.Types()...), cmp.Or(templates[group.Name].InstanceType, defaultManagedType))
	}
	if err != nil {
		return nil, err
	}
	types, err := aws.FindInstanceTypes(ctx, c, names)
	if err != nil {
		return nil, err
	}
	byGroup := map[string]eksHardware{}
	for path, group := range b.groups {
		h, groupErr := b.describe(path, group, types, templates[group.Name])
		byGroup[group.Name], err = h, errors.Join(err, groupErr)
	}
	return byGroup, err
}

func findTemplate(ctx context.Context, c *aws.Client, group models.NodeGroup) (eks.FoundTemplate, error) {
	template, err := eks.FindManagedTemplate(ctx, c, group.LaunchTemplate.ID, group.LaunchTemplate.Version)
	if template.Version == "" {
		return template, err
	}
	if template.InstanceType != "" && len(group.Types()) > 0 {
		err = errors.Join(err, fmt.Errorf("it has the type %s, and EKS takes types from either the template or the group; remove one", template.InstanceType))
	}
	if template.Image != "" && group.ReleaseVersion != "" {
		err = errors.Join(err, errors.New("it names an image, so the group cannot have a releaseVersion; remove one"))
	} else if template.Image == "" && group.Family.System() == eksboot.Ubuntu {
		err = errors.Join(err, errors.New("EKS has no Ubuntu image of its own, so the template must name one"))
	}
	return template, errors.Join(err, eksboot.CheckSupplied(group.Family, template.UserData, template.Image == ""))
}

func (b *eksBuilder) describe(path string, group models.NodeGroup, types map[string]instancetype.Type, template eks.FoundTemplate) (h eksHardware, _ error) {
	if h.template = template; len(group.Types()) == 0 && group.LaunchTemplate != nil {
		group.MachineType = cmp.Or(template.InstanceType, defaultManagedType)
	}
	archs, err := architecturesOf(group, types)
	if err != nil {
		return h, b.Cluster.Blame(path+".machineType", err)
	}
	var accelerator instancetype.Accelerator
	for _, name := range group.Types() {
		t := types[name]
		h.types, accelerator = append(h.types, t), cmp.Or(accelerator, t.Accelerator)
		if group.EFA && (t.EFACards == 0 || t.EFACards != h.types[0].EFACards) {
			return h, b.Cluster.Blame(path+".efa", fmt.Errorf("%s takes %d EFAs, and each of the group's types must take as many as the others, and at least one", name, t.EFACards))
		} else if group.EFA && t.EFACards > 1 && b.subnets[group.Subnets[0]].Type == models.Public {
			return h, b.Cluster.Blame(path+".efa", fmt.Errorf("%s has %d interfaces, and EC2 gives such a machine no public address; put the group in a private subnet", name, t.EFACards))
		}
	}
	if h.amiType = eks.CustomImage; template.Image != "" {
		return h, nil
	} else if group.Image != "" {
		h.images = []string{group.Image}
		return h, nil
	}
	for _, arch := range archs {
		stock, err := group.Family.Stock(b.Cluster.Spec.Kubernetes.Minor(), arch, accelerator)
		switch {
		case err != nil:
			return h, b.Cluster.Blame(path+".family", err)
		case group.HasOwnImage():
			h.images = append(h.images, "ssm:"+stock.Parameter)
		default:
			h.amiType = stock.AMIType
		}
	}
	return h, nil
}

func (b *eksBuilder) findImages(ctx context.Context, c *aws.Client, byGroup map[string]eksHardware) (map[string]aws.Image, error) {
	images, err := b.openImages(ctx, c)
	if err != nil {
		return nil, err
	}
	for path, group := range b.groups {
		h := byGroup[group.Name]
		for _, name := range h.images {
			image, imageErr := images.choose(ctx, name)
			if i := slices.IndexFunc(h.types, func(t instancetype.Type) bool { return t.Arch != image.Arch }); i >= 0 && imageErr == nil && group.Image != "" {
				imageErr = fmt.Errorf("%s is for %s, and %s is %s", image.ID, image.Arch, h.types[i].Name, h.types[i].Arch)
			}
			err = errors.Join(err, b.Cluster.Blame(path+".image", imageErr))
		}
	}
	return images.chosen, err
}

// imagesOf is for a group that HasOwnImage.
func (b *eksBuilder) imagesOf(group models.NodeGroup) engine.Value[[]aws.Image] {
	return engine.Map2(b.images, b.hardware[group.Name], func(all map[string]aws.Image, h eksHardware) (images []aws.Image, _ error) {
		for _, name := range h.images {
			images = append(images, all[name])
		}
		return images, nil
	})
}
