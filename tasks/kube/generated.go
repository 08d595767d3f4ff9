package kube

import (
	"regexp"

	"github.com/planner/planner/internal/kube/objects"
)

// hashSuffix is what kustomize adds to the name of a ConfigMap or a Secret that it generates: ten hex digits, with five replaced.
var hashSuffix = regexp.MustCompile(`-[2456789bcdfghkmt]{10}$`)

// WithoutHash returns the key that all versions of a generated object share. It reports false if the name has no hash.
func WithoutHash(key objects.Key) (objects.Key, bool) {
	hasHash := hashSuffix.MatchString(key.Name)
	key.Name = hashSuffix.ReplaceAllString(key.Name, "")
	return key, hasHash
}

// successor returns the name of the generated object that takes the place of one that has left the input, or "".
func (c *Client) successor(key objects.Key) string {
	shared, hasHash := WithoutHash(key)
	if !hasHash {
		return ""
	}
	return c.Policy.Generated[shared]
}
