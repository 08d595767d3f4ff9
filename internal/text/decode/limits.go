package decode

import "go.yaml.in/yaml/v3"

// These keep aliases from expanding without end. docs/spec.md states them.
const (
	maxValues = 1_000_000
	// maxMoreText is how much text a file may expand to beyond twice its own size.
	maxMoreText = 4 << 20
	maxPaths    = 128 << 20
	maxDepth    = 200
)

// An allowance is what the documents of one file may still expand to. Each value's path counts too, since that is kept.
type allowance struct{ values, text, paths int }

func newAllowance(fileSize int) *allowance {
	return &allowance{values: maxValues, text: 2*fileSize + maxMoreText, paths: maxPaths}
}

// spend takes a cost from the allowance, and reports whether there was enough left.
func (a *allowance) spend(cost allowance) bool {
	a.values -= cost.values
	a.text -= cost.text
	a.paths -= cost.paths
	return min(a.values, a.text, a.paths) >= 0
}

// spend counts a node, and reports whether the file is still within the limits.
func (c *converter) spend(node *yaml.Node, path string, depth int) bool {
	cost := allowance{values: 1, text: len(node.Value), paths: len(path)}
	if !c.exceeded && (depth > maxDepth || !c.allowance.spend(cost)) {
		c.exceeded = true
		c.fail(node, "",
			"the file expands past the limit of %d values, twice its size and %d MiB, or %d levels; is an alias repeating itself?",
			maxValues, maxMoreText>>20, maxDepth)
	}
	return !c.exceeded
}
