package sandbox

import (
	"net/netip"
	"testing"
)

// This test connects to nothing. TestEveryClientKeepsToTheNetwork shows that the clients ask such a function.
func TestTheAddressesThatServeAnIdentityAreRefused(t *testing.T) {
	for address, isRefused := range map[string]bool{
		"169.254.169.254": true, "169.254.170.2": true, "169.254.170.23": true, "::ffff:169.254.169.254": true,
		"fe80::a9fe:a9fe": true, "fe80::1%eth0": true, "fd00:ec2::254": true, "fd00:ec2::23%eth0": true, "fd20:ce::254": true,
		"100.100.100.200": true, "::ffff:168.63.129.16": true,
		"10.96.0.1": false, "203.0.113.7": false, "169.253.255.255": false, "fd00:1::1": false, "2001:db8::1": false, "127.0.0.1": false,
	} {
		if err := checkAddress(netip.MustParseAddr(address)); (err != nil) != isRefused {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
