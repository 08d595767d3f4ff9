package rollout

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

const logTailLines = 25

// A bootFailure is a machine's own report that it will not join.
type bootFailure struct{ nodeconfig.Status }

func (f bootFailure) Error() string { return f.Status.Error }

// bringUp makes the machine with a name a node. m is zero if there is none.
func (r *Rollout) bringUp(ctx context.Context, name string, m Machine) error {
	switch {
	case m.Phase == Joined:
		return nil
	case m.Phase == Draining: // it was on its way out, and is wanted again
		if err := call(ctx, "uncordon "+name, func(ctx context.Context) error { return r.API.Cordon(ctx, name, false) }); err != nil {
			return err
		}
		return r.Fleet.SetPhase(ctx, name, Joined)
	case m.Resumable(r.Fingerprint):
		// An earlier run left it. If it has failed meanwhile it gets one more chance.
		if err := r.resume(ctx, m); !errors.As(err, &bootFailure{}) {
			return r.explain(ctx, name, err)
		}
	}
	if m.Name != "" {
		if err := r.retire(ctx, []Machine{m}); err != nil {
			return err
		}
	}

	if err := r.forgetVanished(ctx, name); err != nil {
		return err
	}
	engine.ReportProgress(ctx, "booting "+name)
	m, err := r.Fleet.Launch(ctx, name)
	if err != nil {
		return err
	}
	return r.explain(ctx, name, r.join(ctx, m, false))
}

func (r *Rollout) resume(ctx context.Context, m Machine) error {
	if !m.Running {
		engine.ReportProgress(ctx, "starting "+m.Name)
		if err := r.Fleet.Start(ctx, m.Name); err != nil {
			return err
		}
	}
	return r.join(ctx, m, true)
}

// join sees a booting machine through nodeup, and records the result. Only a
// machine that can be thrown away yields a bootFailure.
func (r *Rollout) join(ctx context.Context, m Machine, resumed bool) error {
	initialised, err := Serving(ctx, r.Store)
	if err != nil {
		return err
	}
	if !initialised && r.Role != nodeconfig.ControlPlane {
		return errors.New("the cluster has not been initialised")
	}
	// A control plane that has begun to join may be an etcd member. Only its own nodeup can undo that.
	mayBeInEtcd := initialised && r.Role == nodeconfig.ControlPlane
	session := &session{Rollout: r, machine: m, initialise: !initialised, mayRerun: resumed && mayBeInEtcd && m.Phase == Joining}
	defer session.disconnect()
	err = engine.Wait(ctx, m.Name+" to join", bootLimit, session.advance)
	if failure, ok := errors.AsType[bootFailure](err); ok {
		if mayBeInEtcd && session.machine.Phase == Joining {
			return errors.New(failure.Error())
		}
		return errors.Join(err, r.Fleet.SetPhase(ctx, m.Name, Failed))
	} else if err != nil {
		return err
	}

	err = call(ctx, "revoke the token of "+m.Name, func(ctx context.Context) error { return r.API.RevokeJoinToken(ctx, m.Instance) })
	if err == nil {
		err = r.mark(ctx, m.Name, kubeapi.LabelsAndTaints{})
	}
	if err == nil && !initialised {
		err = r.finishInitialising(ctx, m)
	}
	if err != nil {
		return err
	}
	engine.ReportProgress(ctx, m.Name+" has joined")
	return r.Fleet.SetPhase(ctx, m.Name, Joined)
}

func (r *Rollout) finishInitialising(ctx context.Context, m Machine) error {
	record, _, err := initialisationRecord.Read(ctx, r.Store)
	if err == nil && record.Restore != "" {
		err = r.finishRestoring(ctx, m)
	}
	if err != nil {
		return err
	}
	return initialisationRecord.Write(ctx, r.Store, initialisation{Machine: m.Name, Instance: m.Instance, Done: true})
}

// finishRestoring corrects what the snapshot says of the machines.
func (r *Rollout) finishRestoring(ctx context.Context, m Machine) error {
	if err := r.unbindVolumes(ctx, m.Name); err != nil {
		return err
	}
	return call(ctx, "match its Nodes to the machines", r.ControlPlane.Resync)
}

// A session answers what nodeup on one machine is waiting for.
type session struct {
	*Rollout
	machine    Machine
	initialise bool
	mayRerun   bool
	agent      Agent
	answered   nodeconfig.Stage
	kubelet    kubeletWatch
}

func (s *session) advance(ctx context.Context) (err error) {
	if s.agent == nil {
		if s.agent, err = s.Fleet.Connect(ctx, s.machine.Name); err != nil {
			s.agent = nil
			return err
		}
	}
	status, err := s.agent.Status(ctx)
	if err == nil && status.Stage == nodeconfig.Joining && !s.mayRerun {
		status.Error = s.kubelet.explain(ctx, s.agent, s.machine.Name, status.Error)
	}
	switch {
	case err != nil:
	case status.Error != "" && s.mayRerun:
		s.mayRerun, err = false, s.agent.Rerun(ctx)
	case status.Error != "":
		return bootFailure{status}
	case status.Stage == nodeconfig.Done:
		return nil
	case status.Stage == s.answered:
	case status.Stage == nodeconfig.AwaitingConfig:
		err = s.agent.SendConfig(ctx, s.Config)
	case status.Stage == nodeconfig.AwaitingCredentials:
		var credentials nodeconfig.Credentials
		if credentials, err = s.credentials(ctx); err != nil {
			return err
		}
		err = s.agent.SendCredentials(ctx, credentials)
	}
	if err != nil {
		s.disconnect()
		return engine.Transient(err)
	}
	if s.answered = status.Stage; status.Stage == "" {
		return engine.Transient(errors.New("cloud-init has not finished"))
	}
	if s.kubelet.cause != "" {
		return engine.Transient(fmt.Errorf("nodeup is %s, and the kubelet exited: %s", status.Stage, s.kubelet.cause))
	}
	return engine.Transient(fmt.Errorf("nodeup is %s", status.Stage))
}

func (s *session) disconnect() {
	if s.agent != nil {
		_ = s.agent.Close()
		s.agent, s.answered = nil, ""
	}
}

func (s *session) credentials(ctx context.Context) (c nodeconfig.Credentials, err error) {
	// The claim comes ahead of the phase, since a restore takes any other machine that is joining for one of the old cluster's.
	var record initialisation
	if s.initialise {
		if record, err = s.claim(ctx); err != nil {
			return c, err
		}
	}
	if s.machine.Phase != Joining {
		if err := s.Fleet.SetPhase(ctx, s.machine.Name, Joining); err != nil {
			return c, err
		}
		s.machine.Phase = Joining
	}
	c = nodeconfig.Credentials{FormatVersion: nodeconfig.FormatVersion, NodeName: s.machine.Name, Initialise: s.initialise, Taints: s.LabelsAndTaints.Taints}
	if s.Role == nodeconfig.ControlPlane {
		c.Keys = map[string]string{}
		for _, name := range s.Keysets {
			if c.Keys[name], err = loadKey(ctx, s.Store, name); err != nil {
				return c, err
			}
		}
	}
	if s.initialise {
		c.Restore = record.Restore != ""
		if !c.Restore {
			return c, nil
		}
		snapshot, err := s.Store.Get(ctx, SnapshotKey(record.Restore))
		if err != nil {
			return c, err
		}
		return c, s.agent.SendSnapshot(ctx, snapshot)
	}
	c.Token, err = s.API.JoinToken(ctx, s.machine.Instance)
	return c, err
}

func loadKey(ctx context.Context, s *store.Store, keyset string) (string, error) {
	signer, err := pki.LoadSigner(ctx, s, keyset)
	if err != nil {
		return "", err
	}
	return pki.LoadKey(ctx, s, keyset, signer.Bundle)
}

// claim reserves the cluster's one initialisation. It passes on only from a machine that is gone.
func (s *session) claim(ctx context.Context) (initialisation, error) {
	record, _, err := initialisationRecord.Read(ctx, s.Store)
	if err != nil || record.Instance == s.machine.Instance {
		return record, err
	}
	machines, err := s.Fleet.List(ctx)
	if err != nil {
		return record, err
	}
	for _, other := range machines {
		if other.Phase.Member() {
			return record, ErrNoInitialisation
		} else if other.Instance == record.Instance {
			return record, fmt.Errorf("%s has claimed the cluster's initialisation, and still exists", other.Name)
		}
	}
	record.Machine, record.Instance = s.machine.Name, s.machine.Instance
	return record, initialisationRecord.Write(ctx, s.Store, record)
}

// explain adds the end of the machine's log to a failed boot.
func (r *Rollout) explain(ctx context.Context, name string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	log, logErr := r.Fleet.BootLog(ctx, name)
	if logErr != nil {
		return fmt.Errorf("%s did not join: %w; its log cannot be read: %w", name, err, logErr)
	}
	lines := strings.Split(strings.TrimSpace(log), "\n")
	tail := strings.Join(lines[max(0, len(lines)-logTailLines):], "\n  | ")
	return fmt.Errorf("%s did not join: %w\n  The end of its log (`planner logs %s` has it all):\n  | %s", name, err, name, tail)
}
