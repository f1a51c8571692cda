package scripting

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

func (s *state) openCoroutines() {
	s.root.RegisterModule("coroutine", map[string]lua.LGFunction{
		"create": func(L *lua.LState) int { return results(L, s.newCoroutine(L.CheckFunction(1))) },
		"resume": func(L *lua.LState) int {
			values, err := s.resume(L, L.CheckThread(1), arguments(L, 2))
			if err != nil {
				return results(L, lua.LFalse, thrown(err))
			}
			return results(L, lua.LTrue) + results(L, values...)
		},
		"wrap": func(L *lua.LState) int {
			handle := s.newCoroutine(L.CheckFunction(1))
			return results(L, L.NewFunction(func(L *lua.LState) int {
				values, err := s.resume(L, handle, arguments(L, 1))
				rethrow(L, err)
				return results(L, values...)
			}))
		},
		"yield": s.yield,
		"status": func(L *lua.LState) int {
			return results(L, lua.LString(s.status(L, coroutineOf(L.CheckThread(1)))))
		},
		"running": func(L *lua.LState) int {
			if co := s.threads.running[L].coroutine; co != nil && co.handle.Value() != nil {
				return results(L, co.handle.Value())
			}
			return results(L, lua.LNil)
		},
	})
}

// newCoroutine returns a thread that never runs, and only stands for the coroutine.
func (s *state) newCoroutine(body *lua.LFunction) *lua.LState {
	handle := &lua.LState{G: s.root.G, Env: s.root.Env}
	co := &coroutine{handle: weak.Make(handle), body: body}
	handle.SetContext(context.WithValue(context.Background(), coroutineKey{}, co))
	runtime.AddCleanup(handle, func(co weak.Pointer[coroutine]) {
		if co := co.Value(); co != nil {
			go s.unlessStuck(func() { s.abandon(co) })
		}
	}, weak.Make(co))
	return handle
}

func coroutineOf(handle *lua.LState) *coroutine {
	co, _ := handle.Context().Value(coroutineKey{}).(*coroutine)
	return co
}

func (s *state) status(L *lua.LState, co *coroutine) string {
	switch {
	case co.dead:
		return "dead"
	case s.threads.running[L].coroutine == co:
		return "running"
	case co.active:
		return "normal"
	}
	return "suspended"
}

// resume runs a coroutine as part of L's task, and so under its time limit and for its job.
func (s *state) resume(L, handle *lua.LState, args []lua.LValue) ([]lua.LValue, error) {
	defer runtime.KeepAlive(handle)
	co := coroutineOf(handle)
	if status := s.status(L, co); status != "suspended" {
		return nil, &failure{value: lua.LString("cannot resume " + status + " coroutine")}
	}
	if co.next == nil {
		ctx := L.Context()
		from := origin{depth: s.nested(L).depth, coroutine: co}
		co.next, co.stop = iter.Pull(func(yield func([]lua.LValue) bool) {
			co.yield = yield
			co.passed, co.err = s.spawn(ctx, from, co.body, nil, co.passed...)
		})
		if s.coroutines == nil {
			s.coroutines = map[*coroutine]bool{}
		}
		s.coroutines[co] = true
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
	delete(s.coroutines, co)
	return co.passed, co.err
}

func (s *state) yield(L *lua.LState) int {
	co := s.threads.running[L].coroutine
	if co == nil {
		L.RaiseError("attempt to yield from outside a coroutine")
	}
	if !co.yield(arguments(L, 1)) {
		L.RaiseError("the coroutine was abandoned")
	}
	return results(L, co.passed...)
}

// abandon ends a suspended coroutine's goroutine, without running any more of its code.
func (s *state) abandon(co *coroutine) {
	if co.active || !s.coroutines[co] {
		return
	}
	over, cancel := context.WithCancel(context.Background())
	cancel()
	for _, thread := range co.threads {
		thread.SetContext(over)
	}
	co.dead = true
	delete(s.coroutines, co)
	co.stop()
}
