package sessions_test

import (
	"slices"
	"testing"

	"meltemi/internal/fault"
	"meltemi/sessions"
)

func TestACursorGivesExactlyTheEventsAfterIt(t *testing.T) {
	r := newRig(t)
	for range 2 {
		s := r.start()
		r.ask(s, "say ñ\nsay two")
		s.Close()
	}
	all := r.logged(0)
	for i, event := range all {
		r.check(r.config.Log.CheckCursor(event.Cursor))
		r.equal("the events up to a cursor, and those from it", slices.Concat(all[:i+1], r.logged(event.Cursor)), all)
		if err := r.config.Log.CheckCursor(event.Cursor + 1); !fault.Usage.Is(err) {
			t.Errorf("a position inside a line got %v", err)
		}
	}
}

func TestAStuckFollowerHoldsNothingUpAndMissesNothing(t *testing.T) {
	r := newRig(t)
	s := r.start()
	unstuck := make(chan struct{})
	followed := make(chan error)
	var seen []sessions.Event
	go func() {
		followed <- s.Follow(t.Context(), 0, func(events []sessions.Event) {
			<-unstuck
			seen = append(seen, events...)
		})
	}()
	r.ask(s, "say one")
	r.ask(s, "say two")
	s.Close()
	close(unstuck)
	r.check(<-followed)
	r.equal("events", seen, r.logged(0))
}

func TestWhoeverAwaitsATurnSeesOnlyItsText(t *testing.T) {
	r := newRig(t)
	s := r.start()
	r.enqueue(s, "hold\nsay before")
	release := r.agent.AwaitHold()
	mine := r.enqueue(s, "say mine")
	r.enqueue(s, "say after")
	release()
	var text string
	_, err := s.Await(t.Context(), mine, func(events []sessions.Event) {
		for _, event := range events {
			text += event.ChunkText()
		}
	})
	r.check(err)
	r.equal("text", text, "mine")
}
