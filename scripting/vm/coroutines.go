package vm

import (
	"context"
	"iter"
	"runtime"
	"weak"

	lua "github.com/yuin/gopher-lua"
)

// coroutine runs on a goroutine of its own. gopher-lua's own coroutines end silently when they yield
// across a pcall, an iterator or a metamethod, and they assume that a state has one task.
type coroutine struct {
	handle  weak.Pointer[lua.LState] // what Lua code holds; weak, so that a dropped coroutine can be ended
	body    *lua.LFunction
	threads []*lua.LState // its own, and those of the pcalls that it is inside
	next    func() ([]lua.LValue, bool)
	stop    func()
	yield   func([]lua.LValue) bool
	passed  []lua.LValue // the arguments of the latest resume, and at last the results
	err     error
	active  bool
	dead    bool
}

type coroutineKey struct{}

func (m *VM) openCoroutines() {
	m.Root.RegisterModule("coroutine", map[string]lua.LGFunction{
		"create": func(L *lua.LState) int { return Results(L, m.newCoroutine(L.CheckFunction(1))) },
		"resume": func(L *lua.LState) int {
			values, err := m.resume(L, L.CheckThread(1), Arguments(L, 2))
			if err != nil {
				return Results(L, lua.LFalse, Thrown(err))
			}
			return Results(L, lua.LTrue) + Results(L, values...)
		},
		"wrap": func(L *lua.LState) int {
			handle := m.newCoroutine(L.CheckFunction(1))
			return Results(L, L.NewFunction(func(L *lua.LState) int {
				values, err := m.resume(L, handle, Arguments(L, 1))
				Rethrow(L, err)
				return Results(L, values...)
			}))
		},
		"yield": m.yield,
		"status": func(L *lua.LState) int {
			return Results(L, lua.LString(m.status(L, coroutineOf(L.CheckThread(1)))))
		},
		"running": func(L *lua.LState) int {
			if co := m.threads.running[L].coroutine; co != nil && co.handle.Value() != nil {
				return Results(L, co.handle.Value())
			}
			return Results(L, lua.LNil)
		},
	})
}

// newCoroutine returns a thread that never runs, and only stands for the coroutine.
func (m *VM) newCoroutine(body *lua.LFunction) *lua.LState {
	handle := &lua.LState{G: m.Root.G, Env: m.Root.Env}
	co := &coroutine{handle: weak.Make(handle), body: body}
	handle.SetContext(context.WithValue(context.Background(), coroutineKey{}, co))
	runtime.AddCleanup(handle, func(co weak.Pointer[coroutine]) {
		if co := co.Value(); co != nil {
			go m.UnlessStuck(func() { m.abandon(co) })
		}
	}, weak.Make(co))
	return handle
}

func coroutineOf(handle *lua.LState) *coroutine {
	co, _ := handle.Context().Value(coroutineKey{}).(*coroutine)
	return co
}

func (m *VM) status(L *lua.LState, co *coroutine) string {
	switch {
	case co.dead:
		return "dead"
	case m.threads.running[L].coroutine == co:
		return "running"
	case co.active:
		return "normal"
	}
	return "suspended"
}

// resume runs a coroutine as part of L's task, and so under its time limit and for its job.
func (m *VM) resume(L, handle *lua.LState, args []lua.LValue) ([]lua.LValue, error) {
	defer runtime.KeepAlive(handle)
	co := coroutineOf(handle)
	if status := m.status(L, co); status != "suspended" {
		return nil, &Failure{Value: lua.LString("cannot resume " + status + " coroutine")}
	}
	if co.next == nil {
		ctx := L.Context()
		from := Origin{depth: m.Nested(L).depth, coroutine: co}
		co.next, co.stop = iter.Pull(func(yield func([]lua.LValue) bool) {
			co.yield = yield
			co.passed, co.err = m.Spawn(ctx, from, co.body, nil, co.passed...)
		})
		if m.coroutines == nil {
			m.coroutines = map[*coroutine]bool{}
		}
		m.coroutines[co] = true
	}
	for _, thread := range co.threads {
		thread.SetContext(L.Context())
	}
	co.passed = args
	co.active = true
	yielded, more := co.next()
	co.active = false
	if more {
		return yielded, nil
	}
	co.dead = true
	delete(m.coroutines, co)
	return co.passed, co.err
}

func (m *VM) yield(L *lua.LState) int {
	co := m.threads.running[L].coroutine
	if co == nil {
		L.RaiseError("attempt to yield from outside a coroutine")
	}
	if !co.yield(Arguments(L, 1)) {
		L.RaiseError("the coroutine was abandoned")
	}
	return Results(L, co.passed...)
}

// abandon ends a suspended coroutine's goroutine, without running any more of its code.
func (m *VM) abandon(co *coroutine) {
	if co.active || !m.coroutines[co] {
		return
	}
	over, cancel := context.WithCancel(context.Background())
	cancel()
	for _, thread := range co.threads {
		thread.SetContext(over)
	}
	co.dead = true
	delete(m.coroutines, co)
	co.stop()
}
