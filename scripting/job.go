package scripting

import (
	"context"
	"errors"
	"slices"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/sessions"
)

// job is one run of Lua code for one caller: a script, a `=` line, or a verb that init.lua added.
type job struct {
	call    commands.Call // what its verbs run as
	console *commands.Console
	lines   wholeLines
	// abort ends the job with a cause. It is nil for the home of a state that outlives its callers.
	abort context.CancelCauseFunc

	asking sync.Mutex // one question at a time
	mu     sync.Mutex
	opened []*sessions.Session
	stdin  *stream // guarded by the state's lock, as are input and output
	input  lua.LValue
	output lua.LValue
}

type jobKey struct{}

// newJob makes a job that runs as c. Its sessions share c's budget, or else a new one.
func newJob(c *commands.Call) *job {
	j := &job{call: *c, console: c.Console}
	if out := c.Console.Out; c.Console.InShell && out.Width > 0 { // sessions print there too
		console := *c.Console
		j.lines.to = out.To
		j.console = &console
		console.Out = &view.Stream{To: &j.lines, Color: out.Color, Width: out.Width}
	}
	call := &j.call
	call.Context, j.abort = context.WithCancelCause(context.WithValue(c.Context, jobKey{}, j))
	call.Keep = true
	call.Shell = nil
	call.Console = nil
	if call.Budget == nil {
		call.Budget = &sessions.Budget{}
	}
	outer := c.Opened
	call.Opened = func(session *sessions.Session) {
		call.Budget.Cover(session)
		j.mu.Lock()
		j.opened = append(slices.DeleteFunc(j.opened, hasEnded), session)
		j.mu.Unlock()
		if outer != nil {
			outer(session)
		}
	}
	return j
}

// newHome makes the job of hooks and handlers that have no caller.
func newHome(c *commands.Call) *job {
	j := newJob(c)
	j.abort(nil) // they bring their own contexts
	j.abort = nil
	return j
}

// governing returns c with the state's hooks and handlers applied to the sessions that it opens.
func (s *state) governing(c *commands.Call) *commands.Call {
	inner := *c
	inner.Hooks = append(slices.Clone(c.Hooks), s.judge)
	inner.Opened = func(session *sessions.Session) {
		s.watch(session)
		if c.Opened != nil {
			c.Opened(session)
		}
	}
	return &inner
}

func (s *state) jobOf(L *lua.LState) *job {
	if j, ok := L.Context().Value(jobKey{}).(*job); ok {
		return j
	}
	return s.home
}

func hasEnded(session *sessions.Session) bool {
	select {
	case <-session.Done():
		return true
	default:
		return false
	}
}

// endSessions closes the job's sessions: at once if it was cut short, else when they have run their queues.
func (j *job) endSessions() {
	j.mu.Lock()
	opened := slices.Clone(j.opened)
	j.mu.Unlock()
	var closing sync.WaitGroup
	for _, session := range opened {
		closing.Go(func() {
			session.Drain()
			select {
			case <-session.Done():
			case <-j.call.Context.Done():
				session.Close()
			}
		})
	}
	closing.Wait()
}

// exit is the cause of a job that called os.exit.
type exit int

func (exit) Error() string { return "os.exit was called" }

// outcome is the error that the job has ended with so far.
func (j *job) outcome() error {
	cause := context.Cause(j.call.Context)
	var status exit
	switch {
	case !errors.As(cause, &status):
		return cause
	case status == 0:
		return nil
	}
	return commands.Status(status)
}

// perform runs work under the lock, for j. If it fails, the job is aborted.
func (s *state) perform(j *job, work func(ctx context.Context) error) error {
	ctx := j.call.Context
	defer j.lines.flush()
	if s.acquire(ctx) != nil {
		return j.outcome()
	}
	finished := make(chan error, 1)
	go func() {
		defer s.release()
		err := work(ctx)
		var failed *failure
		switch {
		case ctx.Err() == nil:
			err = s.asFault(ctx, err)
		case errors.Is(context.Cause(ctx), context.Canceled) && errors.As(err, &failed) && failed.where != "":
			err = fault.Cancelled.Errorf("%s: cancelled", failed.where).Try("run it again when you are ready")
		default:
			err = j.outcome()
		}
		if err != nil {
			j.abort(err)
		}
		finished <- err
	}()
	select {
	case err := <-finished:
		return err
	case <-ctx.Done():
	}
	if !s.unlessStuck(func() {}) {
		return j.outcome()
	}
	return <-finished
}

// runChunk compiles and runs source. The caller holds the lock.
func (s *state) runChunk(ctx context.Context, source, name string, args ...lua.LValue) ([]lua.LValue, error) {
	chunk, err := compile(s.root, source, name)
	if err != nil {
		return nil, ScriptFailure.Errorf("%w", err).Try("correct that line")
	}
	return s.protect(ctx, chunk, args...)
}
