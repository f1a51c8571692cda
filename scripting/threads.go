package scripting

import (
	"context"
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxCallDepth   = 5000 // of one thread
	maxNesting     = 200  // of pcalls, tasks and coroutines, each of which has a stack of its own
	maxIdleThreads = 16
)

// threads are the Lua threads of a state. Every error is caught at the bottom of one, which is then
// thrown away: gopher-lua detaches the upvalues of all the functions on the stack where an error is
// raised, so none of them may go on.
type threads struct {
	running map[*lua.LState]origin
	idle    []*lua.LState
}

// origin is where a thread was started from.
type origin struct {
	caller    *lua.LState // nil for a script's first thread, a hook and a handler
	depth     int
	coroutine *coroutine // the one that a yield suspends
	loading   *loading   // the module that is being required
}

// nested is the origin of a call that L makes and waits for.
func (s *state) nested(L *lua.LState) origin {
	from := s.threads.running[L]
	from.caller = L
	from.depth = from.depth + 1
	return from
}

// beside is the origin of a task or a callback, which cannot suspend L's coroutine.
func (s *state) beside(L *lua.LState) origin {
	from := s.nested(L)
	from.coroutine = nil
	return from
}

// protect calls fn on a thread of its own, under the lock that the caller holds.
func (s *state) protect(ctx context.Context, fn lua.LValue, args ...lua.LValue) ([]lua.LValue, error) {
	return s.spawn(ctx, origin{}, fn, nil, args...)
}

// spawn is protect on behalf of another thread. handler, if set, replaces the value of an error, as in xpcall.
func (s *state) spawn(
	ctx context.Context, from origin, fn lua.LValue, handler *lua.LFunction, args ...lua.LValue,
) ([]lua.LValue, error) {
	if from.depth > maxNesting {
		where := s.position(from.caller)
		return nil, &failure{value: lua.LString(where + ": stack overflow"), where: where}
	}
	thread := s.takeThread(ctx, from)
	defer s.forgetThread(thread, from)
	values, failed := s.attempt(thread, fn, args...)
	if failed == nil {
		if len(s.threads.idle) < maxIdleThreads {
			s.threads.idle = append(s.threads.idle, thread)
		}
		return values, nil
	}
	if handler != nil {
		failed.value = s.handle(thread, from, handler, failed)
	}
	if table, ok := failed.value.(*lua.LTable); ok {
		failed.message = lua.LVAsString(table.RawGetString("message"))
	}
	return nil, failed
}

// handle runs an xpcall's handler on the stack that failed, so that it can take a traceback.
func (s *state) handle(thread *lua.LState, from origin, handler *lua.LFunction, failed *failure) lua.LValue {
	if failed.overflow {
		thread = s.takeThread(thread.Context(), from)
		defer s.forgetThread(thread, from)
	}
	values, again := s.attempt(thread, handler, failed.value)
	if again != nil {
		return again.value
	}
	return first(values)
}

func (s *state) takeThread(ctx context.Context, from origin) (thread *lua.LState) {
	if last := len(s.threads.idle) - 1; last >= 0 {
		thread = s.threads.idle[last]
		s.threads.idle = s.threads.idle[:last]
	} else {
		thread, _ = s.root.NewThread() // the root has no context, so there is nothing to cancel
		thread.Panic = func(L *lua.LState) { panic(&failure{value: L.Get(-1)}) }
	}
	thread.Env = s.root.Env
	thread.SetContext(ctx)
	if s.threads.running == nil {
		s.threads.running = map[*lua.LState]origin{}
	}
	s.threads.running[thread] = from
	if from.coroutine != nil {
		from.coroutine.threads = append(from.coroutine.threads, thread)
	}
	return thread
}

func (s *state) forgetThread(thread *lua.LState, from origin) {
	delete(s.threads.running, thread)
	if from.coroutine != nil {
		from.coroutine.threads = slices.DeleteFunc(from.coroutine.threads, func(t *lua.LState) bool {
			return t == thread
		})
	}
}

// attempt leaves a failed thread's stack as it is, because closures that escaped may still point into it.
func (s *state) attempt(thread *lua.LState, fn lua.LValue, args ...lua.LValue) (values []lua.LValue, failed *failure) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		where := s.position(thread)
		failed, _ = cause.(*failure)
		if failed == nil {
			text := strings.Replace(fmt.Sprint(cause), "lua callstack", "stack", 1)
			failed = &failure{value: lua.LString(where + ": " + text), overflow: text == "stack overflow"}
		}
		failed.where = where
		s.missed.explain(failed)
	}()
	base := thread.GetTop()
	thread.Push(fn)
	thread.Call(results(thread, args...), lua.MultRet)
	values = arguments(thread, base+1)
	thread.SetTop(base)
	return values, nil
}

// position is the "file:line" of the user's code that L is running for, or nothing.
func (s *state) position(L *lua.LState) string {
	for ; L != nil; L = s.threads.running[L].caller {
		for level := range maxNesting {
			where := L.Where(level)
			if where == "" {
				break
			}
			if !strings.HasPrefix(where, libraryPrefix) && !strings.HasPrefix(where, "[G]") {
				return strings.TrimSuffix(where, ":")
			}
		}
	}
	return ""
}
