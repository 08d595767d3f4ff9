package testrig

import (
	"context"
	"maps"
	"slices"
)

// Members returns the names of etcd's members.
func (c *Cluster) Members() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Sorted(maps.Keys(c.members))
}

// Unhealthy implements rollout.ControlPlane.
func (c *Cluster) Unhealthy(context.Context) ([]string, error) {
	return nil, c.read(func() error { return nil })
}

// RemoveMember implements rollout.ControlPlane.
func (c *Cluster) RemoveMember(_ context.Context, name string) error {
	return c.write(func() {
		delete(c.members, name)
		if len(c.members) == 0 {
			c.Violations = append(c.Violations, name+" was the last member of etcd")
		}
	})
}

// Forget implements rollout.ControlPlane.
func (c *Cluster) Forget(context.Context) error {
	return c.write(func() {
		for name := range c.members {
			if c.Exists != nil && !c.Exists(name) {
				delete(c.members, name)
				delete(c.nodes, name)
			}
		}
	})
}

// Snapshot implements rollout.ControlPlane.
func (c *Cluster) Snapshot(context.Context) (string, error) {
	return "", c.write(func() { c.Snapshots++ })
}

// ReleaseLeases implements rollout.ControlPlane.
func (c *Cluster) ReleaseLeases(context.Context, string) error {
	return c.read(func() error { return nil })
}

// UpgradeAddons implements rollout.ControlPlane.
func (c *Cluster) UpgradeAddons(context.Context, []byte) error {
	return c.read(func() error { return nil })
}

// Resync implements rollout.ControlPlane.
func (c *Cluster) Resync(context.Context) error {
	return c.write(func() { maps.DeleteFunc(c.nodes, func(name string, _ *Node) bool { return !c.Exists(name) }) })
}
