package cli

import (
	"runtime"
	"runtime/metrics"
	"sync"
)

const reserveSize = 32 << 20

// reserveHeap counts some memory as in use, which is never touched and so takes no room.
// The collector waits until the heap has doubled. Without this, it would run a dozen times while a small input is read.
var reserveHeap = sync.OnceFunc(func() { holdWhileSmall(make([]byte, reserveSize)) })

// holdWhileSmall keeps the reserve from one collection to the next. It lets go once the heap is large, where it only adds to the peak.
func holdWhileSmall(reserve []byte) {
	if !isHeapLarge() {
		runtime.AddCleanup(new([]byte), holdWhileSmall, reserve)
	}
}

// collectIfLarge lets what follows reuse the memory of something large that has just been dropped.
func collectIfLarge() {
	if isHeapLarge() {
		runtime.GC()
	}
}

func isHeapLarge() bool {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return live[0].Value.Uint64() >= 3*reserveSize
}
