package sessions

import (
	"context"
	"time"

	"meltemi/internal/jsonx"
	"meltemi/sessions/policy"
)

// RecordObserved holds a Decision on an ordinary read that the agent made without asking. Unlike
// RecordUnasked, it is only logged.
const RecordObserved RecordType = "observed"

// argumentsWait is how long a request that names no subject waits for the update that does.
const argumentsWait = 500 * time.Millisecond

// toolCall is a call of the current turn. The session's lock guards it.
type toolCall struct {
	policy.Call
	asked     bool
	over      bool          // it has finished, or stood in for a call that has
	early     bool          // its last update was a placeholder
	described chan struct{} // closed when its arguments come, if a request waits for them
}

func (s *Session) mergeCall(later policy.Call) *toolCall {
	call := s.calls[later.ID]
	if call == nil {
		call = &toolCall{}
		s.calls[later.ID] = call
	}
	call.Merge(later)
	return call
}

// whenDescribed returns nil if the call has its arguments, and otherwise what says that they came.
func (c *toolCall) whenDescribed() <-chan struct{} {
	if (c.early || c.Bare()) && c.described == nil {
		c.described = make(chan struct{})
	}
	return c.described
}

func (s *Session) awaitArguments(ctx context.Context, call *toolCall, described <-chan struct{}) policy.Call {
	if !s.spec.Policy().Subject.TitleIsCommand { // such an agent never sends any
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
	return call.Call
}

// takeToolCall runs under the session's lock, in the read loop.
func (s *Session) takeToolCall(update jsonx.Raw) {
	var later policy.Call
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
	call.Call = call.Outline()
	call.over = true
	// A command that fails has still run, unless the turn was being cancelled. Another tool that fails did nothing.
	ran := call.Status == "completed" ||
		(call.Kind == policy.Execute && s.current != nil && s.current.ctx.Err() == nil && !s.deniedByAgent(update))
	if ran && !call.asked {
		s.review(call.Call)
	}
}

// review judges a call that finished without a request. The rules speak at once, so that the turn is
// stopped before its end can arrive; hooks may wait, so they speak from another goroutine.
func (s *Session) review(call policy.Call) {
	p := s.spec.Policy()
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
func (s *Session) askedUnderAnotherID(p *policy.Policy, call *policy.Call, summary string) bool {
	for _, other := range s.calls {
		if other.asked && !other.over && other.ID != call.ID && p.ReviewByRules(other.Call).Summary == summary {
			other.over = true
			return true
		}
	}
	return false
}

func (s *Session) logUnasked(turn *Turn, subject *policy.Subject, call *policy.Call, ruling *policy.Ruling) {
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
