package models

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

const (
	// exampleBucket begins the names that S3 keeps for documentation. No bucket can have one.
	exampleBucket = "s3://amzn-s3-demo-"
	// exampleAccount is the account of the ARNs in documentation.
	exampleAccount = ":111122223333:"
)

// exampleRanges are kept for documentation, so nobody connects from them.
var exampleRanges = []netip.Prefix{
	netip.MustParsePrefix("192.0.2.0/24"),
	netip.MustParsePrefix("198.51.100.0/24"),
	netip.MustParsePrefix("203.0.113.0/24"),
	netip.MustParsePrefix("2001:db8::/32"),
}

// IsExampleRange reports whether a range lies within one that is kept for documentation.
func IsExampleRange(prefix netip.Prefix) bool {
	return slices.ContainsFunc(exampleRanges, func(r netip.Prefix) bool { return r.Contains(prefix.Addr()) && r.Bits() <= prefix.Bits() })
}

// PlaceholderStore returns an error if the spec's store is an example's bucket.
func (c *Cluster) PlaceholderStore() error {
	if !strings.HasPrefix(c.Spec.Store, exampleBucket) {
		return nil
	}
	return c.placeholder("spec.store", c.Spec.Store, "a bucket of your own, which `planner store create` makes")
}

// PlaceholderRanges returns an error for each example's range that the API server or SSH is to be reached from.
func (c *Cluster) PlaceholderRanges() error {
	var errs []error
	check := func(path string, sources []string) {
		for i, source := range sources {
			prefix, err := netip.ParsePrefix(source)
			if err == nil && IsExampleRange(prefix) {
				errs = append(errs, c.placeholder(ItemPath(path, i), source, "the addresses that you connect from"))
			}
		}
	}
	check("spec.network.apiAccess", c.Spec.Network.APIAccess)
	check("spec.network.sshAccess", c.Spec.Network.SSHAccess)
	return errors.Join(errs...)
}

// PlaceholderARNs returns an error for each example's ARN in the settings of the provider and of the groups.
func (c *Cluster) PlaceholderARNs() error {
	var errs []error
	check := func(path, text string) {
		if strings.HasPrefix(text, "arn:") && strings.Contains(text, exampleAccount) && c.Sets(path) {
			errs = append(errs, c.placeholder(path, text, "an ARN in your own account"))
		}
	}
	provider, _ := json.Marshal(c.Spec.Provider) // These were decoded from the same form.
	groups, _ := json.Marshal(c.Spec.NodeGroups)
	eachText(providerPath, provider, check)
	eachText(GroupsPath, groups, check)
	return errors.Join(errs...)
}

func (c *Cluster) placeholder(path, value, replacement string) error {
	return c.ErrorAt(path, fmt.Errorf("%s is a placeholder; replace it with %s", value, replacement))
}

// eachText visits every string in a JSON value, with its path.
func eachText(path string, value json.RawMessage, visit func(path, text string)) {
	var text string
	var items []json.RawMessage
	var members map[string]json.RawMessage
	switch {
	case json.Unmarshal(value, &text) == nil:
		visit(path, text)
	case json.Unmarshal(value, &items) == nil:
		for i, item := range items {
			eachText(ItemPath(path, i), item, visit)
		}
	case json.Unmarshal(value, &members) == nil:
		for _, name := range slices.Sorted(maps.Keys(members)) {
			eachText(path+"."+name, members[name], visit)
		}
	}
}
