package sessions

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"meltemi/internal/rpc"
)

// Started returns the cursor at which this run of the session began.
func (s *Session) Started() int64 { return s.started }

// Logged returns the cursor at which the next record will start.
func (s *Session) Logged() int64 {
	size, _ := s.log.position()
	return size
}

// Opening passes on what has been logged since this run began, without waiting for more.
func (s *Session) Opening(sink Sink) error { return s.config.Log.Replay(s.Header(), s.started, sink) }

// Follow passes the log from cursor on to sink, as it grows, until the session ends or ctx does.
func (s *Session) Follow(ctx context.Context, cursor int64, sink Sink) error {
	return s.follow(ctx, cursor, func(events []Event) bool {
		sink(events)
		return true
	})
}

func (s *Session) follow(ctx context.Context, cursor int64, take func([]Event) (more bool)) error {
	reader, err := s.config.Log.Open(cursor)
	if err != nil {
		return err
	}
	defer reader.Close()
	for ended := false; ctx.Err() == nil; {
		_, grown := s.log.position()
		events, err := reader.Next()
		switch {
		case err == nil:
			if len(events) > 0 && !take(s.config.Header.Label(events)) {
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
		err := s.follow(present, turn.cursor, func(events []Event) bool {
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
		return turn.Result()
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

// Ask sends a prompt and waits for its turn, as Await does. attended says that a person sees the events.
func (s *Session) Ask(ctx context.Context, prompt Prompt, sink Sink, attended bool) (Result, error) {
	if attended {
		defer s.Attend()()
	}
	turn, err := s.Enqueue(prompt)
	if errors.Is(err, ErrEnding) {
		// A session that fails to open does so at once, perhaps before its first prompt is queued.
		<-s.Done()
		err = cmp.Or(s.Ready(ctx), err)
	}
	if err != nil {
		return s.Header().Blank(), err
	}
	return s.Await(ctx, turn, sink)
}
