package vm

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
	running map[*lua.LState]Origin
	idle    []*lua.LState
}

// Origin is where a thread was started from.
type Origin struct {
	caller    *lua.LState // nil for a script's first thread, a hook and a handler
	depth     int
	coroutine *coroutine // the one that a yield suspends
	loading   *loading   // the module that is being required
}

// Nested is the origin of a call that L makes and waits for.
func (m *VM) Nested(L *lua.LState) Origin {
	from := m.threads.running[L]
	from.caller = L
	from.depth++
	return from
}

// Beside is the origin of a task or a callback, which cannot suspend L's coroutine.
func (m *VM) Beside(L *lua.LState) Origin {
	from := m.Nested(L)
	from.coroutine = nil
	return from
}

// Protect calls fn on a thread of its own, under the lock that the caller holds.
func (m *VM) Protect(ctx context.Context, fn lua.LValue, args ...lua.LValue) ([]lua.LValue, error) {
	return m.Spawn(ctx, Origin{}, fn, nil, args...)
}

// Spawn is Protect on behalf of another thread. handler, if set, replaces the value of an error, as in xpcall.
func (m *VM) Spawn(
	ctx context.Context, from Origin, fn lua.LValue, handler *lua.LFunction, args ...lua.LValue,
) ([]lua.LValue, error) {
	if from.depth > maxNesting {
		where := m.Position(from.caller)
		return nil, &Failure{Value: lua.LString(where + ": stack overflow"), Where: where}
	}
	thread := m.takeThread(ctx, from)
	defer m.forgetThread(thread, from)
	values, failed := m.attempt(thread, fn, args...)
	if failed == nil {
		if len(m.threads.idle) < maxIdleThreads {
			m.threads.idle = append(m.threads.idle, thread)
		}
		return values, nil
	}
	if handler != nil {
		failed.Value = m.handle(thread, from, handler, failed)
	}
	if table, ok := failed.Value.(*lua.LTable); ok {
		failed.Message = lua.LVAsString(table.RawGetString("message"))
	}
	return nil, failed
}

// handle runs an xpcall's handler on the stack that failed, so that it can take a traceback.
func (m *VM) handle(thread *lua.LState, from Origin, handler *lua.LFunction, failed *Failure) lua.LValue {
	if failed.overflow {
		thread = m.takeThread(thread.Context(), from)
		defer m.forgetThread(thread, from)
	}
	values, again := m.attempt(thread, handler, failed.Value)
	if again != nil {
		return again.Value
	}
	return First(values)
}

func (m *VM) takeThread(ctx context.Context, from Origin) (thread *lua.LState) {
	if last := len(m.threads.idle) - 1; last >= 0 {
		thread = m.threads.idle[last]
		m.threads.idle = m.threads.idle[:last]
	} else {
		thread, _ = m.Root.NewThread() // the root has no context, so there is nothing to cancel
		thread.Panic = func(L *lua.LState) { panic(&Failure{Value: L.Get(-1)}) }
	}
	thread.Env = m.Root.Env
	thread.SetContext(ctx)
	if m.threads.running == nil {
		m.threads.running = map[*lua.LState]Origin{}
	}
	m.threads.running[thread] = from
	if from.coroutine != nil {
		from.coroutine.threads = append(from.coroutine.threads, thread)
	}
	return thread
}

func (m *VM) forgetThread(thread *lua.LState, from Origin) {
	delete(m.threads.running, thread)
	if from.coroutine != nil {
		from.coroutine.threads = slices.DeleteFunc(from.coroutine.threads, func(t *lua.LState) bool {
			return t == thread
		})
	}
}

// attempt leaves a failed thread's stack as it is, because closures that escaped may still point into it.
func (m *VM) attempt(thread *lua.LState, fn lua.LValue, args ...lua.LValue) (values []lua.LValue, failed *Failure) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		where := m.Position(thread)
		failed, _ = cause.(*Failure)
		if failed == nil {
			text := strings.Replace(fmt.Sprint(cause), "lua callstack", "stack", 1)
			failed = &Failure{Value: lua.LString(where + ": " + text), overflow: text == "stack overflow"}
		}
		failed.Where = where
		m.host.Explain(failed)
	}()
	base := thread.GetTop()
	thread.Push(fn)
	thread.Call(Results(thread, args...), lua.MultRet)
	values = Arguments(thread, base+1)
	thread.SetTop(base)
	return values, nil
}

// Position is the "file:line" of the user's code that L is running for, or nothing.
func (m *VM) Position(L *lua.LState) string {
	for ; L != nil; L = m.threads.running[L].caller {
		for level := range maxNesting {
			where := L.Where(level)
			if where == "" {
				break
			}
			if !strings.HasPrefix(where, LibraryPrefix) && !strings.HasPrefix(where, "[G]") {
				return strings.TrimSuffix(where, ":")
			}
		}
	}
	return ""
}
