//go:build !linux

package netpolicy

import (
	"errors"
	"net/netip"
)

var errNotLinux = errors.New("network policies are enforced only on Linux")

// Close fails, since there is no nftables here.
func Close(netip.Prefix) error { return errNotLinux }

// Install fails, since there is no nftables here.
func Install(Rules) error { return errNotLinux }
