package hetznerapi

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// A tenant can point the controller at an API of its own, which then chooses the servers' addresses.
func TestAConfinedClustersServersAreReachedOnlyWithinItsNetwork(t *testing.T) {
	pair, key, err := pki.Generate(pki.Authority, "test", time.Now())
	testrig.Must(t, err)
	signer := pki.Signer{Bundle: pair.Public, Key: key}
	closed := environment.NewNetwork(func(netip.Addr) error { return errors.New("not in this network") })
	a := &Access{
		Project:     &Project{},
		Environment: environment.Confined(nil, environment.Confinement{Network: closed}),
		secrets:     map[string]pki.Signer{pki.Machines: signer, pki.SSH: signer, pki.ClusterCA: signer},
	}
	a.Layout.Nodes = netip.MustParsePrefix("10.0.0.0/16")
	loopback := netip.MustParseAddr("127.0.0.1")

	_, err = a.SSH(t.Context(), Server{Public: loopback, Running: true})
	testrig.Fails(t, err, "not in this network")

	a.Project.SetPublicAPI(loopback)
	config, err := a.Config(t.Context())
	testrig.Must(t, err)
	_, err = config.Dial(t.Context(), "tcp", "")
	testrig.Fails(t, err, "not in this network")
}
