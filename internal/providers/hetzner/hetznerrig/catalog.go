package hetznerrig

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

var zones = map[string]string{"fsn1": "eu-central", "nbg1": "eu-central", "hel1": "eu-central", "ash": "us-east"}

// serverTypes has the real ones on its second page, at any size of page. The prices are made up.
var serverTypes = func() (types []schema.ServerType) {
	var names []string
	for i := range 50 {
		names = append(names, fmt.Sprint("filler", i))
	}
	for i, name := range append(names, "cx23", "cx33", "cx43", "cax11", "cax21") {
		t := schema.ServerType{ID: int64(i + 1), Name: name, Architecture: "x86"}
		if strings.HasPrefix(name, "cax") {
			t.Architecture = "arm"
		}
		for _, location := range slices.Sorted(maps.Keys(zones)) {
			t.Locations = append(t.Locations, schema.ServerTypeLocation{Name: location, Available: zones[location] == "eu-central"})
			price := schema.Price{Net: fmt.Sprintf("%d.9900000000", max(0, i-47))}
			t.Prices = append(t.Prices, schema.PricingServerTypePrice{Location: location, PriceMonthly: price})
		}
		types = append(types, t)
	}
	return types
}()

var balancerPrices = map[string]string{"lb11": "5.3900", "lb21": "16.4000"}

func location(name string) schema.Location {
	invalidIf(zones[name] == "", "there is no location %q", name)
	return schema.Location{Name: name, NetworkZone: zones[name]}
}

func (p *Project) serveCatalog() {
	p.mux.HandleFunc("GET /server_types", func(w http.ResponseWriter, r *http.Request) { page(w, r, "server_types", serverTypes) })
	p.mux.HandleFunc("GET /volumes", func(w http.ResponseWriter, r *http.Request) { page[schema.Volume](w, r, "volumes", nil) })
	p.images.serve(p, "images", func(i *schema.Image) (string, map[string]string) { return *cmp.Or(i.Name, new("")), i.Labels })
	for _, name := range []string{"debian-12", "ubuntu-24.04", "ubuntu-26.04"} {
		for _, arch := range []string{"x86", "arm"} {
			id := p.newID()
			p.images.rows[id] = &schema.Image{ID: id, Name: &name, Type: "system", Status: "available", Architecture: arch}
		}
	}
	handle(p, "GET /pricing", func(int64, nothing) schema.PricingGetResponse {
		// hcloud-go panics unless there are as many types of floating address as of primary.
		prices := schema.Pricing{
			Currency:    "EUR",
			FloatingIPs: []schema.PricingFloatingIPType{{Type: "ipv4"}},
			PrimaryIPs:  []schema.PricingPrimaryIP{{Type: "ipv4"}},
		}
		for _, t := range serverTypes {
			prices.ServerTypes = append(prices.ServerTypes, schema.PricingServerType{ID: t.ID, Name: t.Name, Prices: t.Prices})
		}
		for at := range zones {
			address := schema.PricingPrimaryIPTypePrice{Location: at, PriceMonthly: schema.Price{Net: "0.5000"}}
			prices.PrimaryIPs[0].Prices = append(prices.PrimaryIPs[0].Prices, address)
			for name, price := range balancerPrices {
				prices.LoadBalancerTypes = append(prices.LoadBalancerTypes, schema.PricingLoadBalancerType{
					Name: name, Prices: []schema.PricingLoadBalancerTypePrice{{Location: at, PriceMonthly: schema.Price{Net: price}}},
				})
			}
		}
		return schema.PricingGetResponse{Pricing: prices}
	})
}
