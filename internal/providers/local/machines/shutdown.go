package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/remote"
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

// stopContainers takes each step on all the machines together, so that the API servers and etcd outlast whatever writes to them.
// A step that fails does not keep the cluster running, so only an interruption is an error.
func (a Access) stopContainers(ctx context.Context, live []Machine, report func(string)) error {
	nodes := slices.DeleteFunc(slices.Clone(live), func(m Machine) bool { return !m.Phase.MayBeNode() })
	if len(nodes) == 0 {
		return nil
	}
	s := &shutdown{Access: a, answering: nodes, report: report}
	controlPlanes := len(s.controlPlanes())
	s.run(ctx, nodes, stopKubelet)
	s.tell(ctx, markPodsNotReady)
	report("stopping the pods")
	s.run(ctx, s.answering, workloads.stop)
	if len(s.controlPlanes()) == controlPlanes {
		s.tell(ctx, releaseLeases)
	}
	s.run(ctx, s.controlPlanes(), apiServers.stop)
	s.run(ctx, s.controlPlanes(), etcdMembers.stop)
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted: %w", ctx.Err())
	}
	return nil
}

// A shutdown keeps track of the machines that have taken every step so far.
type shutdown struct {
	Access
	report    func(string)
	mutex     sync.Mutex
	answering []Machine
}

func (s *shutdown) controlPlanes() []Machine {
	return slices.DeleteFunc(slices.Clone(s.answering), func(m Machine) bool { return m.Role != nodeconfig.ControlPlane })
}

// A machineStep is one step of a shutdown, on one machine.
type machineStep func(ctx context.Context, client *remote.Client, machine string) error

func (s *shutdown) run(ctx context.Context, on []Machine, step machineStep) {
	_ = eachMachine(on, func(m Machine) error {
		err := s.runOn(ctx, m, step)
		if err == nil || ctx.Err() != nil {
			return nil
		}
		s.report(fmt.Sprintf("the pods of %s could not be stopped one by one, so they end with it: %v", m.Name, err))
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.answering = slices.DeleteFunc(slices.Clone(s.answering), func(other Machine) bool { return other.Name == m.Name })
		return nil
	})
}

func (s *shutdown) runOn(ctx context.Context, m Machine, step machineStep) error {
	client, err := s.login(ctx, m)
	if err != nil {
		return err
	}
	defer client.Close()
	return step(ctx, client, m.Name)
}

func (s *shutdown) tell(ctx context.Context, what func(context.Context, kubernetes.Interface) error) {
	if err := s.tellCluster(ctx, s.controlPlanes(), what); err != nil && ctx.Err() == nil {
		s.report(fmt.Sprintf("the API server could not be told of the stop, so its pods may seem ready too soon after a start: %v", err))
	}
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
