package engine

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Wait calls probe until it returns nil, for as long as it returns a
// [Transient] error and the limit allows. what completes "waiting for ...".
//
// Inside a kind's method it gives up the method's slot, reports progress, and
// stops when the run is interrupted; so a probe must be safe to cut short.
func Wait(ctx context.Context, what string, limit time.Duration, probe func(context.Context) error) error {
	link := linkOf(ctx)
	link.release()
	if err := link.interrupted.Err(); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(link.interrupted, cancel)()
	// A probe that succeeds at once is not worth a line.
	defer time.AfterFunc(time.Second, func() { link.report(Waiting, what) }).Stop()

	began := time.Now()
	var last error
	for bounded.Err() == nil {
		err := probe(bounded)
		if err == nil {
			return nil
		}
		if last == nil || bounded.Err() == nil {
			last = err // the last real cause says more than "deadline exceeded"
		}
		if bounded.Err() == nil && classOf(err) != transient {
			return err
		}
		_ = sleep(bounded, pauseAfter(err, time.Since(began)))
	}
	if err := link.interrupted.Err(); err != nil {
		return err
	}
	return classify(fmt.Errorf("gave up after %s of waiting for %s: %w", limit, what, last), permanent)
}

// pauseAfter keeps the delay in noticing within a twentieth of the wait, or within a hundredth if the probe is cheap.
func pauseAfter(err error, waited time.Duration) time.Duration {
	pause := min(max(waited/20, 100*time.Millisecond), 5*time.Second)
	if _, isCheap := errors.AsType[cheapError](err); isCheap {
		return pause / 5
	}
	return pause
}

// ReportProgress tells the user what a long Create, Update or Delete is doing.
func ReportProgress(ctx context.Context, message string) { linkOf(ctx).report(Progress, message) }

// ReportRetry tells the user of an error after which a client is going to try again by itself.
func ReportRetry(ctx context.Context, err error) { linkOf(ctx).report(Retrying, err.Error()) }

// WithReports returns a context in which [ReportRetry] and [ReportProgress] reach a receiver even outside a run.
// Such an event has no address, and the receiver may be called from several goroutines at once.
func WithReports(ctx context.Context, receive func(Event)) context.Context {
	return context.WithValue(ctx, receiverKey{}, receive)
}

type receiverKey struct{}

// A runLink connects a kind's method to the run that called it.
type runLink struct {
	interrupted context.Context
	release     func()
	report      func(EventType, string)
}

type linkKey struct{}

func (r *run) withLink(ctx context.Context, address Address, release func()) context.Context {
	return context.WithValue(ctx, linkKey{}, runLink{
		interrupted: ctx,
		release:     release,
		report:      func(t EventType, message string) { r.emit(Event{Type: t, Address: address, Message: message}) },
	})
}

// linkOf returns the context's link. Outside a run, reports go to the receiver of [WithReports], if there is one.
func linkOf(ctx context.Context) runLink {
	if link, ok := ctx.Value(linkKey{}).(runLink); ok {
		return link
	}
	report := func(t EventType, message string) {
		if receive, ok := ctx.Value(receiverKey{}).(func(Event)); ok {
			receive(Event{Type: t, Message: message})
		}
	}
	return runLink{interrupted: ctx, release: func() {}, report: report}
}
