package hetznerapi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/errgroup"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/text/decode"
)

// snapshotLabel is the one that other tools give their MicroOS snapshots too.
const snapshotLabel = "microos-snapshot"

// defaultImages cannot change without giving a group two systems.
var defaultImages = map[nodeconfig.OS]string{nodeconfig.Debian: "debian-12", nodeconfig.Ubuntu: "ubuntu-24.04"}

var architectures = map[string]hcloud.Architecture{"amd64": hcloud.ArchitectureX86, "arm64": hcloud.ArchitectureARM}

// A Catalog is what Hetzner offers the project.
type Catalog struct {
	types  map[string]*hcloud.ServerType
	images []*hcloud.Image // newest first
	prices hcloud.Pricing
}

// ReadCatalog asks for the server types, the images and the prices.
func (p *Project) ReadCatalog(ctx context.Context) (*Catalog, error) {
	c := &Catalog{types: map[string]*hcloud.ServerType{}}
	page := hcloud.ListOpts{PerPage: perPage}
	var reads errgroup.Group
	read := func(request func() error) { reads.Go(func() error { return p.Call(ctx, request) }) }
	read(func() error {
		types, err := p.ServerType.AllWithOpts(ctx, hcloud.ServerTypeListOpts{ListOpts: page})
		for _, t := range types {
			c.types[t.Name] = t
		}
		return err
	})
	read(func() (err error) {
		c.images, err = p.Image.AllWithOpts(ctx, hcloud.ImageListOpts{
			ListOpts:          page,
			Type:              []hcloud.ImageType{hcloud.ImageTypeSystem, hcloud.ImageTypeSnapshot},
			Status:            []hcloud.ImageStatus{hcloud.ImageStatusAvailable},
			IncludeDeprecated: true,
		})
		slices.SortFunc(c.images, func(a, b *hcloud.Image) int { return cmp.Compare(b.ID, a.ID) })
		return err
	})
	read(func() (err error) {
		c.prices, _, err = p.Pricing.Get(ctx)
		return err
	})
	return c, reads.Wait()
}

// CheckType returns why a server of a type cannot be had in a location.
func (c *Catalog) CheckType(name, arch, location string) error {
	t := c.types[name]
	if t == nil {
		return fmt.Errorf("there is no server type %s; %s", name, decode.Suggest(name, slices.Sorted(maps.Keys(c.types))...))
	}
	if t.Architecture != architectures[arch] {
		return fmt.Errorf("planner takes %s for %s, and it is %s; use a newer planner", name, arch, t.Architecture)
	}
	var offered []string
	for _, at := range t.Locations {
		if at.Available {
			offered = append(offered, at.Location.Name)
		}
	}
	if !slices.Contains(offered, location) {
		return fmt.Errorf("%s is not to be had in %s at present; it is in %v", name, location, offered)
	}
	return nil
}

// FindImage returns the ID of the image that has a name or an ID. If wanted is empty, it is the operating system's default.
func (c *Catalog) FindImage(os nodeconfig.OS, wanted, arch string) (int64, error) {
	wanted = cmp.Or(wanted, defaultImages[os])
	for _, image := range c.images {
		matches := image.Labels[snapshotLabel] == "yes"
		if wanted != "" {
			matches = image.Name == wanted || strconv.FormatInt(image.ID, 10) == wanted
		}
		if matches && image.Architecture == architectures[arch] {
			return image.ID, nil
		}
	}
	if wanted == "" {
		return 0, fmt.Errorf("the project has no MicroOS snapshot for %s; `planner image build` makes it", arch)
	}
	return 0, fmt.Errorf("the project has no image %s for %s; choose another with the group's image", wanted, arch)
}

// Currency returns the currency of the prices. Each price is for a month and without tax, and is zero if Hetzner lists none.
func (c *Catalog) Currency() string { return c.prices.Currency }

// ServerPrice returns a server's price, with that of its public address.
func (c *Catalog) ServerPrice(serverType, location string) (price float64) {
	for _, t := range c.prices.ServerTypes {
		for _, at := range t.Pricings {
			if t.ServerType.Name == serverType && at.Location.Name == location {
				price = amount(at.Monthly.Net)
			}
		}
	}
	return price + c.AddressPrice(location)
}

// AddressPrice returns the price of a public IPv4 address.
func (c *Catalog) AddressPrice(location string) (price float64) {
	for _, ip := range c.prices.PrimaryIPs {
		for _, at := range ip.Pricings {
			if ip.Type == string(hcloud.PrimaryIPTypeIPv4) && at.Location == location {
				price = amount(at.Monthly.Net)
			}
		}
	}
	return price
}

// BalancerPrice returns a load balancer's price, or an error if the location has no such type.
func (c *Catalog) BalancerPrice(balancerType, location string) (float64, error) {
	var names []string
	for _, t := range c.prices.LoadBalancerTypes {
		names = append(names, t.LoadBalancerType.Name)
		for _, at := range t.Pricings {
			if t.LoadBalancerType.Name == balancerType && at.Location.Name == location {
				return amount(at.Monthly.Net), nil
			}
		}
	}
	return 0, fmt.Errorf("%s has no load balancer of the type %s; %s", location, balancerType, decode.Suggest(balancerType, names...))
}

func amount(text string) float64 {
	price, _ := strconv.ParseFloat(text, 64)
	return price
}
