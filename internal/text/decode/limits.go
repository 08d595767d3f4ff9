package decode

import (
	"go.yaml.in/yaml/v3"
)

// These keep aliases from expanding without end. docs/spec.md states them.
const (
	maxValues = 1_000_000
	// maxMoreText is beyond twice the file's own size.
	maxMoreText = 4 << 20
	maxPaths    = 128 << 20
	maxDepth    = 200
)

// An allowance is what the documents of one file may still expand to. Each value's path counts too, since that is kept.
type allowance struct{ values, text, paths int }

func newAllowance(fileSize int) *allowance {
	return &allowance{maxValues, 2*fileSize + maxMoreText, maxPaths}
}

func (a *allowance) spend(cost allowance) bool {
	*a = allowance{a.values - cost.values, a.text - cost.text, a.paths - cost.paths}
	return min(a.values, a.text, a.paths) >= 0
}

// spend reports whether the file is still within the limits.
func (c *converter) spend(node *yaml.Node, path string, depth int) bool {
	if !c.exceeded && (depth > maxDepth || !c.allowance.spend(allowance{1, len(node.Value), len(path)})) {
		c.exceeded = true
		c.fail(node, "", "the file expands past the limit of %d values, twice its size and %d MiB, or %d levels; is an alias repeating itself?", maxValues, maxMoreText>>20, maxDepth)
	}
	return !c.exceeded
}
