package testrig

import (
	"errors"
	"net"
	"runtime"
	"testing"

	"github.com/vishvananda/netns"
)

// ListenIn opens a TCP address in the network namespace at a path, until the test ends.
func ListenIn(t testing.TB, namespacePath, address string) (listener net.Listener) {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // It is never unlocked, so that the thread ends with the goroutine.
		namespace, err := netns.GetFromPath(namespacePath)
		if err == nil {
			err = errors.Join(netns.Set(namespace), namespace.Close())
		}
		if err == nil {
			listener, err = net.Listen("tcp4", address)
		}
		done <- err
	}()
	Must(t, <-done)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}
