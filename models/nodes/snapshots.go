package nodes

// SchedulesSnapshots reports whether machines that cannot write to the store are to keep snapshots of etcd by themselves.
// planner cannot restore k3s, which keeps snapshots of its own on its control planes.
func (b *Builder) SchedulesSnapshots() bool {
	return !b.Cluster.Spec.Kubernetes.IsK3s() && b.Cluster.SafeDefault("taking snapshots of etcd on a schedule")
}
