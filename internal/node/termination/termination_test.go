package termination

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A world has one machine with a notice, and records what is done to it.
type world struct {
	notice          Notice
	node            *corev1.Node
	apiErr, podsErr error
	calls           []string
}

func (w *world) record(call string, err error) error {
	w.calls = append(w.calls, call)
	return err
}

func (w *world) Subscribe(context.Context) error                    { return nil }
func (w *world) Notices(context.Context) ([]Notice, error)          { return []Notice{w.notice}, nil }
func (w *world) Hold(context.Context, Notice) error                 { return w.record("hold", nil) }
func (w *world) Release(context.Context, Notice) error              { return w.record("release", nil) }
func (w *world) Node(context.Context, string) (*corev1.Node, error) { return w.node, w.apiErr }
func (w *world) Cordon(context.Context, string, bool) error         { return w.record("cordon", nil) }
func (w *world) Drain(context.Context, string) error                { return w.record("drain", w.podsErr) }

func TestAMachineIsHeldOnlyWhileADrainCanHelp(t *testing.T) {
	held, running, blocked := Notice{Held: true}, &corev1.Node{}, errors.New("a budget keeps a pod")
	silent := &corev1.Node{}
	silent.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	for name, test := range map[string]struct {
		world
		atOnce, afterSixMinutes string
	}{
		"empty":           {world{notice: held, node: running}, "cordon drain release", "cordon drain release"},
		"blocked":         {world{notice: held, node: running, podsErr: blocked}, "cordon drain hold", "cordon drain release"},
		"no API server":   {world{notice: held, apiErr: errors.New("refused")}, "hold", "release"},
		"no Node":         {world{notice: held}, "release", "release"},
		"a dead kubelet":  {world{notice: held, node: silent, podsErr: blocked}, "release", "release"},
		"planner's own":   {world{notice: Notice{Held: true, SkipDrain: true}, node: running}, "release", "release"},
		"an interruption": {world{node: running, podsErr: blocked}, "cordon drain", "cordon drain"},
		"a longer timeout": {
			world{notice: Notice{Held: true, Timeout: "15m0s"}, node: running, podsErr: blocked}, "cordon drain hold", "cordon drain hold",
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := &test.world
			handler := &Handler{Cloud: w, API: w, Log: slog.New(slog.DiscardHandler)}
			for _, want := range []string{test.atOnce, test.afterSixMinutes} {
				w.calls = nil
				err := handler.Handle(t.Context())
				if got := strings.Join(w.calls, " "); got != want {
					t.Errorf("%s: got %q (%v), and not %q", name, got, err, want)
				}
				time.Sleep(6 * time.Minute)
			}
		})
	}
}
