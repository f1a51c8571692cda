package sessions

import (
	"context"
	"errors"
	"io"
	"slices"

	"meltemi/internal/rpc"
)

// Started returns the position in the log at which this run of the session began.
func (s *Session) Started() int64 { return s.started }

// Logged returns the position in the log at which the next record will start.
func (s *Session) Logged() int64 {
	size, _ := s.log.position()
	return size
}

// Opening passes on what has been logged since this run began, without waiting for more.
func (s *Session) Opening(sink Sink) error {
	cursor, err := s.spec.Log.Open(s.started)
	if err != nil {
		return err
	}
	defer cursor.Close()
	return cursor.Drain(func(events []Event) { sink(s.spec.Header.Label(events)) })
}

// Follow passes the log from offset on to sink, as it grows, until the session ends or ctx does.
func (s *Session) Follow(ctx context.Context, offset int64, sink Sink) error {
	return s.follow(ctx, offset, func(events []Event) bool {
		sink(events)
		return true
	})
}

func (s *Session) follow(ctx context.Context, offset int64, take func([]Event) (more bool)) error {
	cursor, err := s.spec.Log.Open(offset)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for ended := false; ctx.Err() == nil; {
		_, grown := s.log.position()
		events, err := cursor.Next()
		switch {
		case err == nil:
			if len(events) > 0 && !take(s.spec.Header.Label(events)) {
				return nil
			}
		case !errors.Is(err, io.EOF):
			return err
		case ended:
			return nil
		default:
			select {
			case <-grown:
			case <-s.done:
				ended = true
			case <-ctx.Done():
			}
		}
	}
	return context.Cause(ctx)
}

// Label marks events as this session's.
func (h *Header) Label(events []Event) []Event {
	for i := range events {
		events[i].Session = h.ID
		events[i].Name = h.Name
	}
	return events
}

// Await waits for turn, and passes its records to sink, which may be nil. If ctx is
// cancelled the turn is withdrawn, and Await still returns its outcome. If ctx ends because the
// caller's connection closed, the turn goes on without it.
func (s *Session) Await(ctx context.Context, turn *Turn, sink Sink) (Result, error) {
	present, left := context.WithCancel(context.WithoutCancel(ctx))
	defer left()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), rpc.ErrClosed) {
			left()
		} else {
			s.Withdraw(turn)
		}
	})()
	if sink != nil {
		begun := false
		over := false
		err := s.follow(present, turn.offset, func(events []Event) bool {
			events = slices.DeleteFunc(events, func(e Event) bool {
				mine := e.Turn == turn.Number
				begun = begun || (mine && e.Type == RecordTurn)
				wanted := !over && (begun || mine || e.concernsEveryone())
				over = over || (mine && (e.Type == RecordResult || e.Type == RecordDropped))
				return !wanted
			})
			sink(events)
			return !over
		})
		if err != nil {
			return Result{}, err
		}
	}
	select {
	case <-turn.done:
		return turn.Outcome()
	case <-present.Done():
		return Result{}, rpc.ErrClosed
	}
}

// concernsEveryone picks what someone whose prompt is still queued should see: a request ahead of
// them may wait on them alone.
func (r *Record) concernsEveryone() bool {
	switch r.Type {
	case RecordHeader, RecordOpened, RecordNotice, RecordRequest, RecordDecision, RecordUnasked:
		return true
	}
	return r.Type == RecordUpdate && r.UpdateKind() == "notice"
}
