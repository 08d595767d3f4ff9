// Package outputs holds what a cluster tells the tools that come after planner: its addresses, IDs and ARNs.
package outputs

import (
	"encoding/json"
	"net/netip"
	"slices"
)

// These are the names that more than one provider has. Scripts rely on every name, so none can change.
const (
	APIServer     = "apiServer"
	APIServerName = "apiServerName"
	CACertificate = "caCertificate"
	NetworkCIDR   = "network.cidr"
)

// A Value is a text, or a sorted list of texts.
type Value struct {
	Items  []string
	IsList bool
}

// MarshalJSON gives a string or an array.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.IsList {
		return json.Marshal(append([]string{}, v.Items...))
	}
	return json.Marshal(v.Items[0])
}

// A Set has a cluster's outputs, by name. None may be a secret.
type Set map[string]Value

// Add adds a text, unless it is empty. While an object is being replaced, two have one name, and the first text in order is kept.
func (s Set) Add(name, text string) {
	if earlier, exists := s[name]; text == "" || (exists && earlier.Items[0] < text) {
		return
	}
	s[name] = Value{Items: []string{text}}
}

// AddAddress adds an address, unless it is zero.
func (s Set) AddAddress(name string, address netip.Addr) {
	if address.IsValid() {
		s.Add(name, address.String())
	}
}

// Append adds items to a list. With no items, it only makes sure that the list exists.
func (s Set) Append(name string, items ...string) {
	s[name] = Value{Items: slices.Sorted(slices.Values(slices.Concat(s[name].Items, items))), IsList: true}
}

// AddGroup gives a group its lists, so that a script finds them even while the group has no machines.
func (s Set) AddGroup(group string) {
	s.Append("group." + group + ".machines")
	s.Append("group." + group + ".addresses")
}

// AddMachine adds a machine, and enters it in its group's lists if it has a group. Either address may be zero.
func (s Set) AddMachine(name, group string, address, public netip.Addr) {
	s.AddAddress("machine."+name+".address", address)
	s.AddAddress("machine."+name+".publicAddress", public)
	if group == "" {
		return
	}
	s.AddGroup(group)
	s.Append("group."+group+".machines", name)
	if address.IsValid() {
		s.Append("group."+group+".addresses", address.String())
	}
}
