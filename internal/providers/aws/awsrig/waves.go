package awsrig

import (
	"sync"
	"time"
)

// quiet is long enough for a busy client to send all that it can without an answer.
const quiet = time.Second

// Waves are requests that were in flight together.
type Waves struct {
	mutex sync.Mutex
	all   [][]string
	// timer and ended are those of the wave that is gathering.
	timer *time.Timer
	ended chan struct{}
}

func (w *Waves) hold(request string) {
	w.mutex.Lock()
	if w.timer == nil || !w.timer.Stop() {
		ended := make(chan struct{})
		w.all = append(w.all, nil)
		w.ended = ended
		w.timer = time.AfterFunc(quiet, func() { close(ended) })
	}
	w.timer.Reset(quiet)
	w.all[len(w.all)-1] = append(w.all[len(w.all)-1], request)
	ended := w.ended
	w.mutex.Unlock()
	<-ended
}

// Take returns the waves since the last call.
func (w *Waves) Take() (all [][]string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	all, w.all = w.all, nil
	return all
}
