package scripting

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/scripting/vm"
	"meltemi/sessions"
)

// job is one run of Lua code for one caller: a script, a `=` line, or a verb that init.lua added.
type job struct {
	call    commands.Call // what its verbs run as
	console *commands.Console
	lines   wholeLines
	process vm.Process
	// abort ends the job with a cause. It is nil for the home of a state that outlives its callers.
	abort context.CancelCauseFunc

	asking sync.Mutex // one question at a time
	mu     sync.Mutex
	opened []*sessions.Session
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
	j.process = vm.Process{
		Dir:   c.Dir,
		In:    j.console.In,
		Out:   exactly(j.console.Out),
		Err:   exactly(j.console.Err),
		Print: func(line string) { j.console.Out.Line("%s", line) },
		Life:  call.Context,
	}
	call.KeepsSessions = true
	call.Show = nil
	call.Stdin = nil
	call.Shell = nil
	call.Console = nil
	if call.Budget == nil {
		call.Budget = &sessions.Budget{}
	}
	outer := c.Opened
	call.Opened = func(session *sessions.Session) {
		j.mu.Lock()
		j.opened = append(slices.DeleteFunc(j.opened, (*sessions.Session).Ended), session)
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
	j.process.Life = nil
	return j
}

// governing returns c with the state's hooks and handlers applied to the sessions that it opens, whose
// logs know the state by name.
func (s *state) governing(c *commands.Call, name string) *commands.Call {
	s.name = name
	inner := *c
	inner.Scripts = append(slices.Clone(c.Scripts), s)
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
	if s.Acquire(ctx) != nil {
		return j.outcome()
	}
	finished := make(chan error, 1)
	go func() {
		defer s.Release()
		err := work(ctx)
		var failed *vm.Failure
		switch {
		case ctx.Err() == nil:
			err = s.asFault(ctx, err)
		case errors.Is(context.Cause(ctx), context.Canceled) && errors.As(err, &failed) && failed.Where != "":
			err = fault.Cancelled.Errorf("%s: cancelled", failed.Where).Try("run it again when you are ready")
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
	if !s.UnlessStuck(func() {}) {
		return j.outcome()
	}
	return <-finished
}

// runChunk compiles and runs source. The caller holds the lock.
func (s *state) runChunk(ctx context.Context, source, name string, args ...lua.LValue) ([]lua.LValue, error) {
	chunk, err := vm.Compile(s.Root, source, name)
	if err != nil {
		return nil, fault.Lua.Errorf("%w", err).Try("correct that line")
	}
	return s.Protect(ctx, chunk, args...)
}

// exactly returns where to write data: as it is to a pipe or a file, and made safe for a terminal.
func exactly(out *view.Stream) io.Writer {
	if out.Width > 0 {
		return out
	}
	return out.To
}
