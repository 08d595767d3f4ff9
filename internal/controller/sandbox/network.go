package sandbox

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/planner/planner/internal/state/environment"
)

// tenantNetwork is what every resource connects through.
var tenantNetwork = environment.NewNetwork(checkAddress)

// identityServices are where clouds hand a machine or a pod its identity, beyond the link-local ranges.
var identityServices = []netip.Prefix{
	netip.MustParsePrefix("fd00:ec2::/32"),      // AWS over IPv6, with EKS Pod Identity
	netip.MustParsePrefix("fd20:ce::254/128"),   // Google Cloud over IPv6
	netip.MustParsePrefix("168.63.129.16/32"),   // Azure's platform services
	netip.MustParsePrefix("100.100.100.200/32"), // Alibaba Cloud
}

var errIdentityService = errors.New("the controller connects to no link-local or metadata address, where its own identity is served")

// checkAddress refuses the addresses that give credentials to whoever asks.
func checkAddress(address netip.Addr) error {
	address = address.Unmap().WithZone("")
	isService := slices.ContainsFunc(identityServices, func(service netip.Prefix) bool { return service.Contains(address) })
	if isService || address.IsLinkLocalUnicast() {
		return errIdentityService
	}
	return nil
}
