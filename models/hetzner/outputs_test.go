package hetzner_test

import (
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/providers/hetzner"
	"github.com/planner/planner/internal/providers/hetzner/hetznerrig"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
)

func TestOutputsAreTheProjectsOwnIDsAndAddresses(t *testing.T) {
	w := newWorld(t, "", twoGroups+", {name: idle, count: 0, machineType: cx23}")
	w.edit("apiAccess: [203.0.113.0/24]", "apiAccess: [0.0.0.0/0]") // Only then does the balancer have a public address.
	w.store = store.Open(w.fs, "/stores/edge")
	api := httptest.NewServer(w.Project)
	t.Cleanup(api.Close)
	c, err := cluster.Open([]models.Source{{Name: "c.yaml", Data: []byte(w.spec)}}, cluster.Options{
		Providers:   []cluster.Provider{hetzner.Provider{}},
		FS:          w.fs,
		Store:       "/stores",
		Environment: environment.Of(map[string]string{"HCLOUD_TOKEN": hetznerrig.Token, "HCLOUD_ENDPOINT": api.URL}),
	})
	testrig.Must(t, err)
	_, err = c.Outputs(t.Context())
	testrig.Fails(t, err, "the cluster edge has not been applied")

	w.converge()
	w.Requests()
	found, err := c.Outputs(t.Context())
	testrig.Must(t, err)
	requests, _ := w.Requests()
	testrig.Lacks(t, strings.Join(requests, " "), "POST", "PUT", "DELETE")
	text := func(name string) string {
		t.Helper()
		only, err := found.Only(name)
		testrig.Must(t, err)
		return strings.Join(only.Values[name].Items, " ")
	}
	web, control := w.Servers()["edge-web-1"], w.Servers()["edge-control-1"]
	for name, want := range map[string]string{
		"machine.edge-web-1.id":            strconv.FormatInt(web.ID, 10),
		"machine.edge-web-1.address":       web.PrivateNet[0].IP,
		"machine.edge-web-1.publicAddress": web.PublicNet.IPv4.IP,
		"group.web.machines":               "edge-web-1 edge-web-2",
		"group.idle.addresses":             "",
		"network.id":                       strconv.FormatInt(web.PrivateNet[0].Network, 10),
		"network.cidr":                     "10.0.0.0/16",
		"placementGroup.web-1.id":          strconv.FormatInt(web.PlacementGroup.ID, 10),
		"primaryIP.control-1.id":           strconv.FormatInt(control.PublicNet.IPv4.ID, 10),
		"primaryIP.control-1.address":      control.PublicNet.IPv4.IP,
		"apiServer":                        "https://" + text("loadBalancer.api.publicAddress") + ":6443",
	} {
		testrig.Equal(t, name, text(name), want)
	}
	for _, name := range []string{"firewall.nodes.id", "loadBalancer.api.id", "sshKey.planner.id"} {
		_, err := strconv.Atoi(text(name))
		testrig.Must(t, err)
	}
	testrig.Contains(t, text("caCertificate"), "BEGIN CERTIFICATE")
	for name := range found.Values {
		testrig.Lacks(t, text(name), "PRIVATE KEY", hetznerrig.Token)
	}
}
