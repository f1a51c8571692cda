package sessions

import (
	"cmp"
	"context"
	"slices"
	"time"

	"meltemi/internal/fault"
)

// Turn is a prompt on its way through a session.
type Turn struct {
	Number int

	cursor  int64 // a position in the log before all of this turn's records
	prompt  Prompt
	timeout time.Duration
	ctx     context.Context // ends when the turn is to stop
	cancel  context.CancelCauseFunc
	done    chan struct{}
	outcome Result
	err     *fault.Error

	// Guarded by the session's lock while the turn runs.
	text       answer
	unanswered int
	denied     int
	unasked    []string
}

func (t *Turn) settle(result Result, err *fault.Error) {
	t.cancel(nil)
	t.outcome = result
	t.err = err
	t.text = answer{}
	t.prompt = Prompt{}
	close(t.done)
}

// Result waits for the turn to end. A failure carries what was done so far.
func (t *Turn) Result() (Result, error) {
	<-t.done
	if t.err != nil {
		return t.outcome, t.err.After(t.outcome)
	}
	return t.outcome, nil
}

// Enqueue accepts a prompt: when it returns, the prompt is in the log.
func (s *Session) Enqueue(prompt Prompt) (*Turn, error) {
	if err := prompt.Check(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, ErrEnding
	}
	if err := s.meter.admit(s.turns + len(s.queue)); err != nil {
		return nil, err
	}
	timeout := time.Duration(cmp.Or(prompt.Timeout, s.config.Header.Settings.Timeout) * float64(time.Second))
	turn := &Turn{Number: s.prompts + 1, prompt: prompt, timeout: timeout, done: make(chan struct{})}
	turn.cursor, _ = s.log.position()
	if s.prompts == s.past.Prompts {
		turn.cursor = s.started // whoever sends the first prompt also sees what was said at the opening
	}
	if err := s.record(Record{Type: RecordPrompt, Turn: turn.Number, Prompt: &prompt}); err != nil {
		return nil, err
	}
	turn.ctx, turn.cancel = context.WithCancelCause(s.ctx)
	s.prompts = turn.Number
	s.queue = append(s.queue, turn)
	s.announceLocked()
	s.nudge()
	return turn, nil
}

// nextTurn makes the first queued prompt the current one. A draining session that has none ends.
func (s *Session) nextTurn() *Turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		if s.draining {
			s.stop(errClosed)
		}
		return nil
	}
	s.current = s.queue[0]
	s.queue = slices.Delete(s.queue, 0, 1)
	return s.current
}

// Queue lists the prompts that have not been sent.
func (s *Session) Queue() (queued []Queued) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, turn := range s.queue {
		queued = append(queued, Queued{turn.Number, turn.prompt})
	}
	return queued
}

// Drop takes a prompt out of the queue, and reports whether it was there.
func (s *Session) Drop(number int) bool {
	s.mu.Lock()
	i := slices.IndexFunc(s.queue, func(t *Turn) bool { return t.Number == number })
	if i < 0 {
		s.mu.Unlock()
		return false
	}
	turn := s.queue[i]
	s.queue = slices.Delete(s.queue, i, i+1)
	_ = s.record(Record{Type: RecordDropped, Turn: number})
	s.announceLocked()
	s.mu.Unlock()
	turn.settle(s.result(turn, StopCancelled), nil)
	return true
}

// Cancel stops the running turn; queued prompts go on. A session that is still starting ends, and
// sends nothing. The channel is closed when that is over, and is nil if there was nothing to stop.
func (s *Session) Cancel() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	turn := s.current
	if turn == nil && len(s.queue) > 0 {
		turn = s.queue[0] // about to start
	}
	if !s.opened {
		s.stop(errClosed)
		return s.done
	}
	if turn == nil {
		return nil
	}
	turn.cancel(stopped(StopCancelled))
	return turn.done
}

// Withdraw drops turn if it is queued, and cancels it if it runs.
func (s *Session) Withdraw(turn *Turn) {
	if !s.Drop(turn.Number) {
		turn.cancel(stopped(StopCancelled))
	}
}

// Settled waits until nothing runs or is queued, and returns the latest turn of this run, if any.
func (s *Session) Settled(ctx context.Context) (*Turn, error) {
	for {
		s.mu.Lock()
		state := s.summaryLocked().State
		last := s.last
		changed := s.changed
		s.mu.Unlock()
		if state == Idle || !state.Live() {
			return last, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
