package scripting

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/fault"
	"meltemi/scripting/vm"
	"meltemi/sessions/policy"
)

const (
	// hookLimit is how long a hook may run, or wait for its script, not counting waits in a `meltemi` call.
	hookLimit = 2 * time.Second
	// hookUnwind is the part of that limit which is kept for stopping the hook.
	hookUnwind = 100 * time.Millisecond
)

var errHookSlow = errors.New("the hook did not answer within " + hookLimit.String())

// hooks are a state's permission hooks, and its policy tests.
type hooks struct {
	list  atomic.Pointer[[]*hook] // read without the state's lock
	stuck atomic.Uint64           // the policy.RequestID during which a hook could not be stopped
	tests []policyTest
}

type hook struct {
	fn     *lua.LFunction
	source string
	// slow is the request in which it last ran out of time. A request pays for that only once.
	slow atomic.Uint64
}

func (h *hooks) all() []*hook {
	if list := h.list.Load(); list != nil {
		return *list
	}
	return nil
}

func definedAt(fn *lua.LFunction) string {
	if fn.Proto == nil {
		return "lua"
	}
	return fmt.Sprintf("%s:%d", fn.Proto.SourceName, fn.Proto.LineDefined)
}

// add registers a hook; the caller holds the state's lock.
func (h *hooks) add(fn *lua.LFunction) {
	list := append(append([]*hook{}, h.all()...), &hook{fn: fn, source: definedAt(fn)})
	h.list.Store(&list)
}

// openHookHelpers adds what hooks and their tests need to the module.
func (s *state) openHookHelpers() {
	s.Root.SetFuncs(s.module, map[string]lua.LGFunction{"regexp": newRegexp, "test": s.defineTest, "expect": s.expect})
}

// Name implements govern.Script.
func (s *state) Name() string { return s.name }

// HasHooks implements govern.Script.
func (s *state) HasHooks() bool { return len(s.hooks.all()) > 0 }

// Judge is the state's hooks as one policy.Hook. A hook that fails counts as ask.
func (s *state) Judge(ctx context.Context, subject policy.Subject, action policy.Action) (said policy.Opinion) {
	for _, h := range s.hooks.all() {
		if opinion := s.consult(ctx, h, &subject, &action); opinion.Verdict.Stricter(said.Verdict) {
			said = opinion
		}
		if said.Verdict == policy.Deny {
			break
		}
	}
	return said
}

// hookCall is one run of one hook. It is in the context of all that the hook starts.
type hookCall struct {
	state   *state
	subject *policy.Subject
	action  *policy.Action

	// The state's lock guards these.
	generous  bool // how action:matches compares
	ambiguous bool // the other way would have answered differently

	mu      sync.Mutex
	timer   *time.Timer
	left    time.Duration
	since   time.Time
	running int // its tasks that are not waiting
}

type hookCallKey struct{}

// consult runs a hook on a goroutine of its own, since nothing can interrupt a library call.
func (s *state) consult(
	request context.Context, h *hook, subject *policy.Subject, action *policy.Action,
) policy.Opinion {
	failed := func(why error) policy.Opinion {
		return policy.Opinion{Verdict: policy.Ask, Source: h.source, Reason: why.Error()}
	}
	if outer, _ := request.Value(hookCallKey{}).(*hookCall); outer != nil && outer.state == s {
		return failed(errors.New("a hook cannot ask the policy that it is part of"))
	}
	id := uint64(action.Request)
	if id != 0 && (h.slow.Load() == id || s.hooks.stuck.Load() == id) {
		return failed(errHookSlow)
	}
	call := &hookCall{
		state:   s,
		subject: subject,
		action:  new(*action),
		left:    hookLimit - hookUnwind,
		since:   time.Now(),
		running: 1,
	}
	ctx, cancel := context.WithCancelCause(context.WithValue(request, hookCallKey{}, call))
	defer cancel(nil)
	call.timer = time.AfterFunc(call.left, func() { cancel(errHookSlow) })
	defer call.timer.Stop()
	answered := make(chan policy.Opinion, 1)
	go func() {
		if s.Acquire(ctx) == nil {
			opinion := s.runHook(ctx, h, call)
			s.Release()
			answered <- opinion
		}
	}()
	select {
	case opinion := <-answered:
		if ctx.Err() == nil {
			return opinion
		}
	case <-ctx.Done():
		select {
		case <-answered:
		case <-time.After(hookUnwind / 2):
			s.hooks.stuck.Store(id)
		}
	}
	h.slow.Store(id)
	return failed(context.Cause(ctx))
}

// runHook cannot know whether a match will lead to an allow, which must match strictly, or to a deny,
// which must match generously. Where the two differ it runs the hook both ways, and the stricter wins.
func (s *state) runHook(ctx context.Context, h *hook, call *hookCall) (said policy.Opinion) {
	for {
		values, err := s.Protect(ctx, h.fn, s.actionTable(call))
		opinion := hookOpinion(values, err)
		opinion.Source = h.source
		if !call.generous || (opinion.Verdict.Stricter(policy.Allow) && opinion.Verdict.Stricter(said.Verdict)) {
			said = opinion
		}
		if call.generous || !call.ambiguous {
			return said
		}
		call.generous = true
	}
}

func hookOpinion(values []lua.LValue, err error) policy.Opinion {
	values = append(values, lua.LNil, lua.LNil)
	text, _ := values[0].(lua.LString)
	switch verdict := policy.Verdict(text); {
	case err != nil:
		return policy.Opinion{Verdict: policy.Ask, Reason: "the hook failed: " + err.Error()}
	case values[0] == lua.LNil:
		return policy.Opinion{}
	case verdict == policy.Allow || verdict == policy.Ask || verdict == policy.Deny:
		return policy.Opinion{Verdict: verdict, Reason: lua.LVAsString(values[1])}
	}
	return policy.Opinion{
		Verdict: policy.Ask,
		Reason:  fmt.Sprintf(`the hook returned %.80s, not "allow", "ask", "deny" or nothing`, values[0].String()),
	}
}

// count changes the number of the call's tasks that run. Its time passes while any does.
func (c *hookCall) count(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running > 0 {
		c.left -= time.Since(c.since)
	}
	c.running += change
	c.since = time.Now()
	if c.running > 0 {
		c.timer.Reset(c.left)
	} else {
		c.timer.Stop()
	}
}

func countInHook(ctx context.Context, change int) (undo func()) {
	call, _ := ctx.Value(hookCallKey{}).(*hookCall)
	if call == nil {
		return func() {}
	}
	call.count(change)
	return func() { call.count(-change) }
}

// pauseHookClock says that a task starts to wait, in case it is a hook's.
func pauseHookClock(ctx context.Context) (resume func()) { return countInHook(ctx, -1) }

// runHookClock says that another task starts, in case a hook started it.
func runHookClock(ctx context.Context) (end func()) { return countInHook(ctx, 1) }

// actionTable is what a hook is given. What an action lacks is nil, but for args, which is empty.
func (s *state) actionTable(call *hookCall) *lua.LTable {
	L := s.Root
	a := call.action
	subject := call.subject
	table := L.CreateTable(0, 12)
	args := L.CreateTable(len(a.Args), 0)
	for _, field := range [...][2]string{
		{"kind", string(a.Kind)}, {"program", a.Program}, {"tool", a.Tool}, {"host", a.Host}, {"url", a.URL},
		{"session", subject.Session}, {"agent", subject.Agent}, {"autonomy", string(subject.Autonomy)},
	} {
		if field[1] != "" {
			table.RawSetString(field[0], lua.LString(field[1]))
		}
	}
	if a.Command != "" && !a.Opaque {
		table.RawSetString("command", lua.LString(a.Command))
	}
	if a.Path != "" {
		table.RawSetString("path", lua.LString(subject.Stores(a.Path)))
		table.RawSetString("relative", lua.LString(subject.Shorten(a.Path)))
	}
	for _, arg := range a.Args {
		args.Append(lua.LString(arg))
	}
	table.RawSetString("args", args)
	table.RawSetString("reads", lua.LBool(a.Reads()))
	table.RawSetString("opaque", lua.LBool(a.Opaque))
	table.RawSetString("matches", L.NewFunction(call.matches))
	return table
}

// matches is action:matches(glob, ...).
func (c *hookCall) matches(L *lua.LState) int {
	if L.Get(1).Type() != lua.LTTable {
		raise(L, fault.Usage.Errorf("matches is a method").Try("write action:matches(glob), with a colon"))
	}
	var strictly, generously bool
	for i := 2; i <= max(2, L.GetTop()); i++ {
		strict, err := c.action.Matches(c.subject, L.CheckString(i), false)
		if err != nil {
			raise(L, fault.Usage.Errorf("%q is not a valid glob", L.CheckString(i)).
				Try("close its brackets and braces"))
		}
		generous, _ := c.action.Matches(c.subject, L.CheckString(i), true)
		strictly = strictly || strict
		generously = generously || generous
	}
	c.ambiguous = c.ambiguous || strictly != generously
	return vm.Results(L, lua.LBool(strictly || (c.generous && generously)))
}
