package cluster

import "github.com/planner/planner/engine"

// An Event tells of the course of an operation. It is one of the types of this file.
type Event interface{ isEvent() }

// A Notice is a sentence for the user.
type Notice string

// A NextStep announces a further part of an operation, such as a second plan.
type NextStep string

// Reading is the engine's progress while a plan is made.
type Reading engine.Event

// Started says that an approved plan is being applied. Progress follows, and then Ended.
type Started struct {
	Plan engine.Plan
}

// Progress is the engine's progress while a plan is applied.
type Progress engine.Event

// Ended says that the apply of one plan is over.
type Ended struct {
	// Err is nil if it succeeded. Outcome then says what state the cluster is in.
	Err     error
	Outcome string
	// NotReady says that the changes were made, and that the outcome names problems which no wait would mend.
	NotReady bool
	// CriticalPath is the chain of tasks that took the longest.
	CriticalPath []engine.Timing
}

func (Notice) isEvent()   {}
func (NextStep) isEvent() {}
func (Reading) isEvent()  {}
func (Started) isEvent()  {}
func (Progress) isEvent() {}
func (Ended) isEvent()    {}

func (o *Options) emit(event Event) {
	if o.OnEvent != nil {
		o.OnEvent(event)
	}
}

func (o *Options) emitReading(event engine.Event)  { o.emit(Reading(event)) }
func (o *Options) emitProgress(event engine.Event) { o.emit(Progress(event)) }
