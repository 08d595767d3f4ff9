package fleet

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/planner/planner/internal/cluster"
)

// A Health is a cluster's state in one word.
type Health string

// These are the states of a cluster.
const (
	// Up says that the API server answers, and that each Node is Ready.
	Up Health = "up"
	// Degraded says that a Node is not Ready, or that a machine which should have a Node has none.
	Degraded    Health = "degraded"
	Unreachable Health = "unreachable"
	Stopped     Health = "stopped"
	// Unknown says that the status could not be read.
	Unknown Health = "unknown"
)

// A Status is one member as it is.
type Status struct {
	*Member
	// Status is zero if Failure says why it could not be read.
	Status  cluster.Status
	Failure error
}

// Status asks each member for its status. It plans nothing.
func (f *Fleet) Status(ctx context.Context) []Status {
	return sideBySide(f, f.Members, func(m *Member) Status {
		if m.Err != nil {
			return Status{Member: m, Failure: m.Err}
		}
		status, err := m.Cluster.Status(f.contextOf(ctx, m))
		if err != nil {
			return Status{Member: m, Failure: m.withAdvice(err)}
		}
		return Status{Member: m, Status: status}
	})
}

// Health sums the status up.
func (s Status) Health() Health {
	ready, total := s.Nodes()
	switch {
	case s.Failure != nil:
		return Unknown
	case s.Status.Stopped:
		return Stopped
	case s.Status.ServerError != "":
		return Unreachable
	case ready < total:
		return Degraded
	}
	return Up
}

// Nodes counts the Nodes that are Ready, and the machines that should have one.
func (s Status) Nodes() (ready, total int) {
	for _, machine := range s.Status.Machines {
		if machine.State == cluster.Warm {
			continue
		}
		total++
		if strings.HasPrefix(machine.Node, "Ready") {
			ready++
		}
	}
	return ready, total
}

// Versions returns those of the cluster's kubelets, each once.
func (s Status) Versions() (versions []string) {
	for _, machine := range s.Status.Machines {
		if machine.Version != "" {
			versions = append(versions, machine.Version)
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}

// CertificatesExpire returns when the first of the cluster's certificates ends, or zero if it has none that planner keeps.
func (s Status) CertificatesExpire() time.Time {
	var ends []time.Time
	for _, machine := range s.Status.Machines {
		ends = append(ends, machine.CertificatesExpire)
	}
	for _, keyset := range s.Status.Keysets {
		ends = append(ends, keyset.Expires)
	}
	ends = slices.DeleteFunc(ends, time.Time.IsZero)
	if len(ends) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(ends, time.Time.Compare)
}
