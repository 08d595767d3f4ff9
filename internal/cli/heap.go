package cli

import "sync"

// reserveHeap counts some memory as in use, which is never touched and so takes no room.
// The collector waits until the heap has doubled. Without this, it would run a dozen times while a small input is read.
var reserveHeap = sync.OnceValue(func() []byte { return make([]byte, 32<<20) })
