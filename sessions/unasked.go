package sessions

import (
	"context"
	"time"

	"meltemi/internal/jsonx"
	"meltemi/sessions/dialect"
	"meltemi/sessions/policy"
)

// RecordObserved holds a Decision on an ordinary read that the agent made without asking. Unlike
// RecordUnasked, it is only logged.
const RecordObserved RecordType = "observed"

// argumentsWait is how long a request that names no subject waits for the update that does.
const argumentsWait = 500 * time.Millisecond

// trackedCall is a call of the current turn. The session's lock guards it.
type trackedCall struct {
	dialect.ToolCall
	asked     bool
	over      bool          // it has finished, or stood in for a call that has
	early     bool          // its last update was a placeholder
	described chan struct{} // closed when its arguments come, if a request waits for them
}

func (s *Session) mergeCall(later dialect.ToolCall) *trackedCall {
	call := s.calls[later.ID]
	if call == nil {
		call = &trackedCall{}
		s.calls[later.ID] = call
	}
	call.Merge(later)
	return call
}

// whenDescribed returns nil if the call has its arguments, and otherwise what says that they came.
func (c *trackedCall) whenDescribed() <-chan struct{} {
	if (c.early || c.Bare()) && c.described == nil {
		c.described = make(chan struct{})
	}
	return c.described
}

func (s *Session) awaitArguments(ctx context.Context, call *trackedCall, described <-chan struct{}) dialect.ToolCall {
	if !s.config.Policy().Subject.Dialect.TitleIsCommand { // such an agent never sends any
		select {
		case <-described:
		case <-ctx.Done():
		case <-time.After(argumentsWait):
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	call.early = false
	call.described = nil
	return call.ToolCall
}

// takeToolCall runs under the session's lock, in the read loop.
func (s *Session) takeToolCall(update jsonx.Raw) {
	var later dialect.ToolCall
	if jsonx.Unmarshal(update, &later) != nil {
		return
	}
	call := s.mergeCall(later)
	call.early = call.Placeholder()
	if call.described != nil && !call.early && !call.Bare() {
		close(call.described)
		call.described = nil
	}
	if !call.Finished() || call.over {
		return
	}
	if s.config.Sandbox != nil {
		s.config.Sandbox.Finished(call.ID, dialect.Output(update))
	}
	call.ToolCall = call.Outline()
	call.over = true
	// A command that fails has still run, unless the turn was being cancelled. Another tool that fails did nothing.
	turnGoesOn := s.current != nil && s.current.ctx.Err() == nil
	failedCommand := call.Kind == dialect.Execute && turnGoesOn && !dialect.Of(s.config.Launch.Quirks).NeverRan(update)
	ran := call.Status == "completed" || failedCommand
	if ran && !call.asked {
		s.review(call.ToolCall)
	}
}

// review judges a call that finished without a request. The rules speak at once, so that the turn is
// stopped before its end can arrive; hooks may wait, so they speak from another goroutine.
func (s *Session) review(call dialect.ToolCall) {
	p := s.config.Policy()
	turn := s.current
	ruling := p.ReviewByRules(call)
	if !ruling.Ordinary(&p.Subject) && s.askedUnderAnotherID(p, &call, ruling.Summary) {
		return
	}
	if turn != nil && ruling.Violation() {
		turn.cancel(stopped(StopViolation))
	}
	if len(p.Hooks) == 0 || turn == nil || turn.ctx.Err() != nil {
		s.logUnasked(turn, &p.Subject, &call, &ruling)
		return
	}
	s.tray.open.Add(1)
	go func() {
		defer s.tray.open.Done()
		ruling := p.Review(s.ctx, call)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.logUnasked(turn, &p.Subject, &call, &ruling)
	}()
}

// askedUnderAnotherID finds, and uses up, a request for the same thing that no finished call has claimed.
func (s *Session) askedUnderAnotherID(p *policy.Policy, call *dialect.ToolCall, summary string) bool {
	for _, other := range s.calls {
		if other.asked && !other.over && other.ID != call.ID && p.ReviewByRules(other.ToolCall).Summary == summary {
			other.over = true
			return true
		}
	}
	return false
}

func (s *Session) logUnasked(turn *Turn, subject *policy.Subject, call *dialect.ToolCall, ruling *policy.Ruling) {
	r := Record{Type: RecordObserved, Decision: &Decision{
		Outcome: Allowed,
		By:      ruling.Source,
		Title:   ruling.Summary,
		Reason:  ruling.Reason,
		Call:    call,
		Actions: ruling.Actions,
	}}
	if !ruling.Ordinary(subject) {
		r.Type = RecordUnasked
		if turn != nil {
			turn.unasked = append(turn.unasked, ruling.Summary)
		}
		if ruling.Verdict == policy.Deny {
			r.Decision.Outcome = Denied
			r.Decision.Reason = "which " + ruling.Source + " denies"
			if ruling.Reason != "" {
				r.Decision.Reason += ": " + ruling.Reason
			}
		}
	}
	_ = s.record(r) // a failure ends the session
}
