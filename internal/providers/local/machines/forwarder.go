package machines

import (
	"context"
	"log"
	"time"

	"github.com/planner/planner/internal/providers/local/ports"
	"github.com/planner/planner/internal/state/store"
)

const forwarderRecord store.Record[Forwarder] = "ports"

const forwarderProcess = "ports"

// A Forwarder is the process that brings the chosen ports, and those of Services of type LoadBalancer, to 127.0.0.1.
type Forwarder struct {
	Mappings []ports.Mapping `json:"mappings,omitempty"`
	Login    LoginFacts      `json:"login"`
	Running  bool            `json:"-"`
}

// Forwarder returns the cluster's forwarder, if it has one.
func (h *Host) Forwarder(ctx context.Context) (forwarder Forwarder, found bool, err error) {
	forwarder, found, err = forwarderRecord.Read(ctx, h.Records)
	if err != nil || !found {
		return forwarder, found, err
	}
	forwarder.Running, err = h.running(ctx, forwarderProcess)
	return forwarder, true, err
}

// StartForwarder starts, or restarts, the forwarder. It returns once that has the chosen ports.
func (h *Host) StartForwarder(ctx context.Context, mappings []ports.Mapping, login HelperLogin) (Forwarder, error) {
	// The old process goes first, so that none ever runs with other settings than those on record.
	if err := h.stop(ctx, forwarderProcess); err != nil {
		return Forwarder{}, err
	}
	forwarder := Forwarder{Mappings: mappings, Login: login.Facts(), Running: true}
	if err := forwarderRecord.Write(ctx, h.Records, forwarder); err != nil {
		return Forwarder{}, err
	}
	return forwarder, h.startForwarder(ctx, mappings, login)
}

// DeleteForwarder stops and forgets the forwarder.
func (h *Host) DeleteForwarder(ctx context.Context) error {
	if err := h.stop(ctx, forwarderProcess); err != nil {
		return err
	}
	return forwarderRecord.Delete(ctx, h.Records)
}

// CheckForwardedPort returns an error if anything but the cluster's forwarder has a port.
func (h *Host) CheckForwardedPort(ctx context.Context, port ports.Port) error {
	return h.checkPort(ctx, port, forwarderProcess)
}

// CheckBalancerPort returns an error if anything but the cluster's balancer has a port.
func (h *Host) CheckBalancerPort(ctx context.Context, port ports.Port) error {
	return h.checkPort(ctx, port, balancerProcess)
}

func (h *Host) checkPort(ctx context.Context, port ports.Port, owner string) error {
	own, _, err := processes.Row(owner).Read(ctx, h.Records)
	if err != nil {
		return err
	}
	ownerIsAlive, err := own.alive()
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(portGrace); ports.InUse(port); time.Sleep(50 * time.Millisecond) {
		if ownerIsAlive && ports.IsHeldBy(port, own.PID) {
			return nil
		}
		holder := ports.HolderOf(port)
		mayBeEnding := holder.PID == 0 || holder.Cluster == h.Cluster()
		if !mayBeEnding || time.Now().After(deadline) {
			return ports.InUseBy(port, holder.String())
		}
	}
	return nil
}

// nodes returns the machines that can take traffic.
func (h *Host) nodes(ctx context.Context) (nodes []ports.Node) {
	all, err := h.Machines(ctx)
	if err != nil {
		log.Print(err)
	}
	for _, m := range all {
		if m.Running && m.Phase.MayBeNode() {
			nodes = append(nodes, ports.Node{Name: m.Name, Group: m.Group, Address: m.Address})
		}
	}
	return nodes
}
