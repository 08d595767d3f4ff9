package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
)

const (
	// CertificateLife is how long the certificates last that kubeadm and k3s give a control plane.
	CertificateLife = 365 * 24 * time.Hour
	// RenewalTime is how long ahead of their end the machine is replaced.
	RenewalTime = 30 * 24 * time.Hour
)

// MarkedForReplacement is why a machine is stale if someone has asked to have it replaced.
const MarkedForReplacement = "marked for replacement"

// Progress is what a provider records of a group, beyond what its machines show. It is a stored format.
type Progress struct {
	// Reached is the count at which the group last converged. A machine within it that is missing has been lost.
	Reached int `json:"reached"`
	// Unfinished is set from the first write of a change until its last.
	// Earlier then has the old labels and taints that a Node may still carry.
	Unfinished bool                    `json:"unfinished,omitempty"`
	Earlier    kubeapi.LabelsAndTaints `json:"earlier,omitzero"`
	// ToReplace are the instances that someone has asked to have replaced.
	ToReplace []string `json:"doomed,omitempty"`
	// Destroying is set for good before the first control plane is deleted.
	Destroying bool `json:"destroying,omitempty"`
}

// Begin returns the progress of a new change. had are the labels and taints so far, and replace names machines to replace.
func (p Progress) Begin(had kubeapi.LabelsAndTaints, machines []Machine, replace []string) Progress {
	next := Progress{Reached: p.Reached, Unfinished: true}
	taints := slices.Sorted(slices.Values(slices.Concat(p.Earlier.Taints, had.Taints)))
	next.Earlier = kubeapi.LabelsAndTaints{Labels: map[string]string{}, Taints: slices.Compact(taints)}
	maps.Copy(next.Earlier.Labels, p.Earlier.Labels)
	maps.Copy(next.Earlier.Labels, had.Labels)
	for _, m := range machines {
		if slices.Contains(p.ToReplace, m.Instance) || slices.Contains(replace, m.Name) {
			next.ToReplace = append(next.ToReplace, m.Instance)
		}
	}
	return next
}

// Finish returns the progress of a group that has converged. ToReplace stays, for the machines that are held back.
func (p Progress) Finish(count int) Progress { return Progress{Reached: count, ToReplace: p.ToReplace} }

// Judge adds what the record and the clock say of a machine.
func (p Progress) Judge(m Machine, role nodeconfig.Role) Machine {
	switch {
	case p.Destroying:
		m.Phase = Deleting
	case slices.Contains(p.ToReplace, m.Instance):
		m.Stale = MarkedForReplacement
	case role == nodeconfig.ControlPlane && !m.Created.IsZero() && time.Since(m.Created) > CertificateLife-RenewalTime:
		m.Stale = "certificates expiring"
	}
	return m
}

// A State is whether a machine runs as it should, or else what is amiss.
type State string

// Running is the only State that a task asks for.
const Running State = "running"

// States returns the state of each machine by name. With hold, an outdated machine counts as good, and is named in held.
func States(machines []Machine, fingerprint string, hold bool) (states map[string]State, held []string) {
	states = map[string]State{}
	for _, m := range machines {
		if hold && m.Outdated(fingerprint) {
			held = append(held, m.Name)
		}
		switch {
		case m.Phase != Joined:
			states[m.Name] = State(m.Phase)
		case m.Outdated(fingerprint) && !hold:
			states[m.Name] = State(cmp.Or(m.Stale, "outdated"))
		case !m.Running:
			states[m.Name] = "stopped"
		default:
			states[m.Name] = Running
		}
	}
	return states, held
}

// WantedStates returns the states of the machines of a group that has converged.
func WantedStates(group string, count int) map[string]State {
	wanted := map[string]State{}
	for _, name := range Names(group, count) {
		wanted[name] = Running
	}
	return wanted
}
