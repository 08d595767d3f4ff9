package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
)

// Shutdown ends every process of the cluster, and keeps all that it has on disk. It reports each step, and any machine that
// could not be stopped cleanly. Whatever a kill leaves counts as stopped, so that an apply starts it afresh.
func (a Access) Shutdown(ctx context.Context, report func(string)) error {
	h := a.Host
	_, found, err := networkRecord.Read(ctx, h.Records)
	if err != nil || !found {
		return cmp.Or(err, h.errNoCluster())
	}
	all, err := h.Machines(ctx)
	if err != nil {
		return err
	}
	live := slices.DeleteFunc(slices.Clone(all), func(m Machine) bool { return !m.Running && !m.Stopping })
	for _, m := range live {
		if err := h.markStopping(ctx, m.process()); err != nil {
			return err
		}
	}
	if err := a.stopContainers(ctx, live, report); err != nil {
		return err
	}
	err = eachMachine(live, func(m Machine) error {
		report("shutting " + m.Name + " down")
		return h.powerOff(ctx, m.process())
	})
	if err != nil {
		return err
	}
	if err := h.stopAll(ctx); err != nil {
		return err
	}
	return h.removeNamespace()
}

// stopContainers takes each wave on all the machines together, so that the API server and etcd outlast whatever writes to them.
func (a Access) stopContainers(ctx context.Context, live []Machine, report func(string)) error {
	nodes := slices.DeleteFunc(slices.Clone(live), func(m Machine) bool { return !m.Phase.MayBeNode() })
	if len(nodes) > 0 {
		report("stopping the pods")
	}
	for _, wave := range []wave{workloads, apiServers, etcdMembers} {
		answered := make([]bool, len(nodes))
		_ = eachMachine(nodes, func(m Machine) error {
			err := a.stopWave(ctx, m, wave)
			answered[slices.Index(nodes, m)] = err == nil
			if err != nil && ctx.Err() == nil {
				report(fmt.Sprintf("the pods of %s could not be stopped one by one, so they end with it: %v", m.Name, err))
			}
			return nil
		})
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted: %w", ctx.Err())
		}
		var rest []Machine
		for i, m := range nodes {
			if answered[i] && m.Role == nodeconfig.ControlPlane {
				rest = append(rest, m)
			}
		}
		nodes = rest
	}
	return nil
}

func eachMachine(all []Machine, f func(Machine) error) error {
	byName := map[string]Machine{}
	var names []string
	for _, m := range all {
		byName[m.Name] = m
		names = append(names, m.Name)
	}
	return rollout.Each(names, func(name string) error { return f(byName[name]) })
}

// markStopping comes before a machine is touched. One whose kubelet has been stopped must not pass for running.
func (h *Host) markStopping(ctx context.Context, name string) error {
	p, found, err := processes.Row(name).Read(ctx, h.Records)
	if err != nil || !found {
		return err
	}
	p.Stopping = true
	return processes.Row(name).Write(ctx, h.Records, p)
}

// stopping reports whether a process is still there, although a shutdown has begun on it.
func (h *Host) stopping(ctx context.Context, name string) (bool, error) {
	p, _, err := processes.Row(name).Read(ctx, h.Records)
	if err != nil || !p.Stopping {
		return false, err
	}
	return p.alive()
}

// powerOff has a machine's systemd stop its services, and then cuts the power.
func (h *Host) powerOff(ctx context.Context, name string) error {
	p, _, err := processes.Row(name).Read(ctx, h.Records)
	if err != nil {
		return err
	}
	if err := errors.Join(p.halt(ctx), ctx.Err()); err != nil {
		return fmt.Errorf("shutting %s down: %w", name, err)
	}
	return h.stop(ctx, name)
}
