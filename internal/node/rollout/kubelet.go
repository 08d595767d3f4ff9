package rollout

import (
	"context"
	"strings"
	"time"

	"github.com/planner/planner/engine"
)

// kubeletPause is the least time between two looks at a joining machine's kubelet.
const kubeletPause = 3 * time.Second

// A kubeletWatch finds out why a kubelet does not start. kubeadm only says, after minutes, that it is not healthy.
type kubeletWatch struct {
	asked time.Time
	cause string
}

// explain takes nodeup's failure, which is empty while it is still trying, and returns it with the kubelet's.
// A kubelet that refuses its settings will never start, so that is a failure at once.
func (w *kubeletWatch) explain(ctx context.Context, agent Agent, machine, failure string) string {
	if failure != "" || time.Since(w.asked) >= kubeletPause {
		w.ask(ctx, agent, machine)
	}
	switch {
	case w.cause == "":
		return failure
	case failure != "":
		return failure + "; the kubelet exited: " + w.cause
	case strings.Contains(w.cause, "failed to validate kubelet") || strings.Contains(w.cause, "failed to set feature gates"):
		return "the kubelet exited: " + w.cause
	}
	return ""
}

func (w *kubeletWatch) ask(ctx context.Context, agent Agent, machine string) {
	w.asked = time.Now()
	// An error is no news: a machine that does not answer fails the next look at nodeup too.
	cause, _ := agent.KubeletError(ctx)
	if cause != "" && cause != w.cause {
		w.cause = cause
		engine.ReportProgress(ctx, "the kubelet of "+machine+" exited: "+cause)
	}
}
