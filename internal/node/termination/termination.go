// Package termination drains the machines that their cloud is about to end, while planner is not running.
//
// It fails open. The cloud holds a machine only for as long as a control plane keeps asking it to, and that only until the group's limit.
package termination

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/internal/node/rollout"
)

// passLimit keeps an API server that does not answer from holding up the next pass.
const passLimit = 30 * time.Second

// A Notice says that a machine is about to end.
type Notice struct {
	// Instance is also the name of its Node. Group is the cloud's name for its group.
	Instance, Group string
	// Held says that the cloud waits for the machine's release. Otherwise the machine goes at a time that the cloud has set.
	Held bool
	// SkipDrain says that the machine no longer runs, or that planner has dealt with its pods already.
	SkipDrain bool
	Timeout   rollout.DrainTimeout
}

// A Cloud tells of the machines that it is about to end.
type Cloud interface {
	// Subscribe has the cloud hold the machines of every group before it ends them. It is called again and again.
	Subscribe(ctx context.Context) error
	// Notices may return some notices together with an error.
	Notices(ctx context.Context) ([]Notice, error)
	// Hold asks for more time, and Release lets the machine go. Neither fails for a machine that has been released.
	Hold(ctx context.Context, notice Notice) error
	Release(ctx context.Context, notice Notice) error
}

// An API is the cluster's API server.
type API interface {
	// Node returns nil if there is none.
	Node(ctx context.Context, name string) (*corev1.Node, error)
	Cordon(ctx context.Context, name string, cordoned bool) error
	// Drain asks for evictions, and returns an error while any pod is left.
	Drain(ctx context.Context, name string) error
}

// A Handler acts on a cloud's notices. Several may run at once, since each step can be repeated.
type Handler struct {
	Cloud Cloud
	API   API
	Log   *slog.Logger

	// since is when each machine's notice was first seen.
	since map[string]time.Time
}

// Handle takes each machine's drain one step further. It is to be called every few seconds.
func (h *Handler) Handle(ctx context.Context) error {
	notices, err := h.Cloud.Notices(ctx)
	h.note(notices, err == nil)
	byInstance := map[string]Notice{}
	var instances []string
	for _, notice := range notices {
		byInstance[notice.Instance] = notice
		instances = append(instances, notice.Instance)
	}
	return errors.Join(err, rollout.Each(instances, func(instance string) error { return h.handle(ctx, byInstance[instance]) }))
}

// note starts the clock of each new notice. If these are all the notices, it forgets any other.
func (h *Handler) note(notices []Notice, areAll bool) {
	earlier := h.since
	if areAll || earlier == nil {
		h.since = map[string]time.Time{}
	}
	for _, notice := range notices {
		began, known := earlier[notice.Instance]
		if !known {
			began = time.Now()
			h.Log.Info("the cloud is about to end a machine", "instance", notice.Instance)
		}
		h.since[notice.Instance] = began
	}
}

func (h *Handler) handle(ctx context.Context, notice Notice) error {
	left := h.drain(ctx, notice)
	if left != nil {
		left = fmt.Errorf("draining %s: %w", notice.Instance, left)
	}
	if !notice.Held {
		return left
	}
	if left != nil && time.Since(h.since[notice.Instance]) < notice.Timeout.LimitOrDefault() {
		return errors.Join(left, h.Cloud.Hold(ctx, notice))
	}
	h.Log.Info("releasing a machine", "instance", notice.Instance, "drained", left == nil)
	return errors.Join(left, h.Cloud.Release(ctx, notice))
}

// drain returns nil once there is nothing to wait for.
func (h *Handler) drain(ctx context.Context, notice Notice) error {
	if notice.SkipDrain {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, passLimit)
	defer cancel()
	node, err := h.API.Node(ctx, notice.Instance)
	if node == nil || isSilent(node) {
		return err
	}
	if err := h.API.Cordon(ctx, node.Name, true); err != nil {
		return err
	}
	return h.API.Drain(ctx, node.Name)
}

// isSilent reports whether a Node's kubelet has stopped reporting, so that no pod would confirm its eviction.
func isSilent(node *corev1.Node) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionUnknown
		}
	}
	return false
}
