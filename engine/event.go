package engine

import "time"

// An EventType says what an [Event] reports.
type EventType string

// Started, Finished and Failed bracket a change that is being made. Done ends all work on an address, its waits
// included, whether or not anything changed. The others carry a Message.
const (
	Started  EventType = "started"
	Finished EventType = "finished"
	Failed   EventType = "failed"
	Done     EventType = "done"
	Progress EventType = "progress"
	Waiting  EventType = "waiting"
	Retrying EventType = "retrying"
)

// An Event reports the progress of a run.
type Event struct {
	Type    EventType
	Address Address
	Action  Action
	Message string
	Elapsed time.Duration
}

func (r *run) emit(event Event) {
	if r.options.OnEvent != nil {
		r.observing.Lock()
		defer r.observing.Unlock()
		r.options.OnEvent(event)
	}
}
