// Package sessions is one conversation with one agent: the ACP client, its queue and its log.
//
// A session has one goroutine, which shakes hands and then runs queued prompts one at a time.
// Everything it learns goes to the log first; watchers read the log, and so cannot slow it.
package sessions

import (
	"context"
	"errors"
	"sync"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet"
	"meltemi/internal/crash"
	"meltemi/internal/fault"
	"meltemi/internal/redact"
	"meltemi/sessions/policy"
)

// Config is all that a session needs from its owner.
type Config struct {
	Header Header
	Log    Log
	// Past is what the owner has read of the log of a session that is resumed.
	Past      History
	Launch    fleet.Launch
	Start     Starter
	Workspace Workspace
	Sandbox   Sandbox // nil if it has none
	// Adopt is the agent's own id of a conversation to continue in a new session.
	Adopt string
	// Policy returns the policy in force; it may change while the session lives.
	Policy  func() *policy.Policy
	Asking  Asking
	Budgets []*Budget // shared with other sessions

	// Announced is where the agent's options are remembered, for completion.
	Announced Announced

	HandshakeWait time.Duration
	LeverWait     time.Duration
	IdleClose     time.Duration // 0 keeps an idle session open

	// Changed is told of every change to the summary, in order, the end last. It must not call the session.
	Changed func(Summary)
}

// Session is a live conversation. Its methods are safe for concurrent use.
type Session struct {
	config  Config
	log     *logWriter
	past    History
	agent   *Connection
	ctx     context.Context // ends when the session is to end
	stop    context.CancelCauseFunc
	wake    chan struct{} // the queue changed
	ready   chan struct{}
	done    chan struct{}
	started int64 // where this run's records begin in the log
	briefed bool  // the agent has been told of its sandbox; only the session's goroutine uses this

	granting sync.Mutex // keeps the sandbox's grants in the order of the log

	mu         sync.Mutex
	opened     bool
	draining   bool     // end when the queue is empty
	end        *Summary // set once it accepts no more prompts
	changed    chan struct{}
	remoteID   acp.SessionId
	prompts    int
	turns      int
	queue      []*Turn
	current    *Turn
	last       *Turn
	prompted   bool // a prompt has been sent to this process; until then, conversation updates are a replay
	calls      map[string]*trackedCall
	commands   []Command
	tray       tray
	options    optionSet
	meter      meter
	governance Governance // as last logged
	ports      []Port
}

// errClosed is the cause of an end that was asked for.
var errClosed = errors.New("the session was closed")

// ErrEnding says that a session takes no more prompts. Once it is Done, it can be resumed.
var ErrEnding = errors.New("the session is ending")

// New opens the session in config.Log, or resumes it if that log has content. It starts nothing and
// tells nobody: the caller must call Start.
func New(config Config) (*Session, error) {
	log, err := openWriter(string(config.Log))
	if err != nil {
		return nil, err
	}
	log.hide(config.Launch.Secrets)
	s := &Session{
		config:  config,
		log:     log,
		started: log.size,
		calls:   map[string]*trackedCall{},
		wake:    make(chan struct{}, 1),
		ready:   make(chan struct{}),
		done:    make(chan struct{}),
		changed: make(chan struct{}),
	}
	if log.size == 0 {
		err = log.append(Record{Type: RecordHeader, Header: &config.Header})
	} else {
		s.past, err = config.Log.continueHistory(config.Past)
	}
	if err != nil {
		log.close()
		return nil, err
	}
	s.prompts = s.past.Prompts
	s.turns = s.past.Turns
	s.briefed = s.past.Turns > 0
	s.governance = s.past.Governance
	if config.Asking.Attended {
		s.tray.attendants++
	}
	s.meter = newMeter(&s.config, s.past)
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	for _, budget := range config.Budgets {
		budget.cover(s)
	}
	return s, nil
}

// Start starts the agent, and returns before it is up. Prompts queue meanwhile.
func (s *Session) Start() {
	s.announce()
	go func() { s.finish(crash.Guard(s.run)) }()
}

// Govern logs what governs the session, if that has changed. The session ends if it cannot be logged.
func (s *Session) Govern(now Governance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !now.equal(s.governance) {
		s.governance = now
		_ = s.record(Record{Type: RecordGovernance, Governance: &now})
	}
}

func (s *Session) run() error {
	if err := s.open(); err != nil {
		return err
	}
	s.update(func() { s.opened = true })
	close(s.ready)
	return s.work()
}

// work runs prompts until the session is to end.
func (s *Session) work() error {
	for s.ctx.Err() == nil {
		if turn := s.nextTurn(); turn != nil {
			s.runTurn(turn)
			continue
		}
		var idle <-chan time.Time
		if s.config.IdleClose > 0 {
			idle = time.After(s.config.IdleClose)
		}
		select {
		case <-s.wake:
		case <-s.ctx.Done():
		case <-idle:
			s.Drain()
		case <-s.agent.peer.Ended():
			return s.agent.exitedIdle()
		}
	}
	return context.Cause(s.ctx)
}

// finish ends the agent, closes the log and releases everyone who waits.
func (s *Session) finish(cause error) {
	s.stop(cause)
	state := Closed
	failure := (*fault.Error)(nil)
	cause = context.Cause(s.ctx)
	if cause != nil && !errors.Is(cause, errClosed) {
		state = Failed
		failure = fault.From(cause)
		if fault.LeverRefused.Is(cause) {
			state = LeverRefused
		}
	}
	if s.agent != nil {
		s.agent.Close()
	}
	if err := s.config.Workspace.Close(); err != nil {
		s.Notice(err.Error())
	}
	s.passOnNotices()

	s.mu.Lock()
	end := s.summaryLocked()
	end.State = state
	end.Error = failure
	end.Pending = nil
	end.Ports = nil
	s.end = &end
	unsent := s.queue
	if s.current != nil { // only a panic leaves a turn unsettled
		unsent = append(unsent, s.current)
	}
	s.queue = nil
	s.mu.Unlock()

	_ = s.log.append(Record{Type: RecordEnd, End: &end}) // without it the session lists as interrupted
	s.log.close()
	s.announce()
	for _, turn := range unsent {
		turn.settle(s.result(turn, StopCancelled), failure)
	}
	close(s.done)
}

// update changes the session's state under its lock and tells those who watch it.
func (s *Session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.announceLocked()
}

// announce tells the session's observers of a change that has already been made.
func (s *Session) announce() { s.update(func() {}) }

func (s *Session) announceLocked() {
	close(s.changed)
	s.changed = make(chan struct{})
	if s.config.Changed != nil {
		s.config.Changed(s.summaryLocked())
	}
}

// record logs, and ends the session if it cannot: nothing may happen off the record.
func (s *Session) record(records ...Record) error {
	err := s.log.append(records...)
	if err != nil {
		s.stop(err)
	}
	return err
}

// save waits until the log is on the disk, and ends the session if it cannot be.
func (s *Session) save() error {
	err := s.log.sync()
	if err != nil {
		s.stop(err)
	}
	return err
}

// Notice says something to whoever watches the session, and logs it.
func (s *Session) Notice(text string) { _ = s.record(Record{Type: RecordNotice, Text: text}) }

// Header returns what the session is.
func (s *Session) Header() *Header { return &s.config.Header }

// Log returns the session's log.
func (s *Session) Log() Log { return s.config.Log }

// Summary describes the session now.
func (s *Session) Summary() Summary {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.summaryLocked()
}

func (s *Session) summaryLocked() Summary {
	if s.end != nil {
		return *s.end
	}
	summary := s.config.Header.Summary(Idle)
	summary.Pending = s.tray.ids()
	if len(s.tray.waiting) > 0 {
		summary.PendingFrom = s.tray.waiting[0].cursor
	}
	switch {
	case len(summary.Pending) > 0:
		summary.State = Waiting
	case !s.opened:
		summary.State = Starting
	case s.current != nil || len(s.queue) > 0:
		summary.State = Running
	}
	summary.Cancelling = s.current != nil && s.current.ctx.Err() != nil
	summary.Ports = s.ports
	summary.Turns = s.turns
	summary.Queued = len(s.queue)
	summary.Cost = s.meter.total()
	summary.Model = s.options.model()
	summary.Effort = s.options.effort()
	return summary
}

// Ready waits for the handshake, and returns why the session ended if it did so first.
func (s *Session) Ready(ctx context.Context) error {
	select {
	case <-s.ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-s.done:
	}
	select {
	case <-s.ready:
		return nil
	default:
	}
	if failure := s.Summary().Error; failure != nil {
		return failure
	}
	return context.Canceled
}

// Done is closed once the agent has ended and the log is closed.
func (s *Session) Done() <-chan struct{} { return s.done }

// Ended reports whether Done is closed.
func (s *Session) Ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// Ending reports whether the session takes no more prompts or changes.
func (s *Session) Ending() bool { return s.ctx.Err() != nil }

// Secrets are the values that the session keeps out of its log.
func (s *Session) Secrets() redact.Secrets { return s.config.Launch.Secrets }

// Close cancels any turn, ends the agent and waits. Queued prompts stay in the log, unsent.
func (s *Session) Close() {
	s.stop(errClosed)
	<-s.done
}

// Drain closes the session once its queue is empty.
func (s *Session) Drain() {
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()
	s.nudge()
}

func (s *Session) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
