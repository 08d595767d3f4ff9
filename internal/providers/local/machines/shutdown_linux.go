package machines

import (
	"context"
	"syscall"
	"time"
)

// haltSignal is SIGRTMIN+3 as the C library counts, on which systemd stops its services and halts.
const haltSignal = syscall.Signal(37)

// haltLimit outlasts systemd's own patience with a service, which is 90 seconds.
const haltLimit = 100 * time.Second

// halt returns once a machine's services have stopped, or have had their time.
func (p process) halt(ctx context.Context) error {
	if err := p.signal(haltSignal); err != nil {
		return err
	}
	for deadline := time.Now().Add(haltLimit); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		alive, err := p.alive()
		if err != nil || !alive {
			return err
		}
		// systemd becomes this program after the last service. It would only wait for containerd's shims, which ignore it.
		if stat, err := readStat(p.PID); err == nil && stat.Comm == "systemd-shutdow" {
			return nil
		}
	}
	return nil
}
