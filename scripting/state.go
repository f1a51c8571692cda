// Package scripting is Meltemi's Lua: the `meltemi` module, hooks and flows.
//
// A script has one Lua state. Each task and each hook call runs on a goroutine and a Lua thread of
// its own, under one lock, which every function that waits gives up. So Lua code never runs in
// parallel, and switches only while it waits.
package scripting

import (
	"context"
	"slices"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/runtime"
)

// state is one script, one init.lua, or the shell's `=` lines.
type state struct {
	root   *lua.LState
	lock   chan struct{} // holds a value while some task runs
	life   context.Context
	kill   context.CancelFunc
	home   *job // what hooks and event handlers run as
	module *lua.LTable
	hooks  hooks
	events events

	// The lock guards the rest.
	threads    threads
	code       code
	libraries  map[string]*lua.LTable
	coroutines map[*coroutine]bool // those that have started and not ended
	missed     miss                // the latest
	defining   bool                // it is an init.lua that is being loaded
	commands   []*commands.Verb
}

// Install connects Lua to the application. drain is Daemon.Drain that also lets init.lua's handlers
// act on how the sessions ended, while they still can.
func Install(app *commands.App) (drain func(context.Context)) {
	var mu sync.Mutex
	var inits []*state
	app.Script = runScript
	app.UserVerbs = userVerbs
	app.Daemon.LoadInit = func(dir string, files []runtime.LuaFile) (runtime.Init, error) {
		loaded, err := loadInit(app, dir, files)
		if err != nil {
			return nil, err
		}
		mu.Lock()
		defer mu.Unlock()
		inits = append(slices.DeleteFunc(inits, func(s *state) bool { return s.life.Err() != nil }), loaded...)
		return loaded, nil
	}
	return func(ctx context.Context) {
		mu.Lock()
		loaded := slices.Clone(inits)
		mu.Unlock()
		for _, s := range loaded {
			s.settle(ctx)
		}
		app.Daemon.Drain(ctx)
		for _, s := range loaded {
			if ctx.Err() == nil {
				s.awaitHandlers(ctx)
			}
		}
	}
}

// newState makes a state that finds modules in dir. The caller sets its home.
func newState(dir string) *state {
	s := &state{lock: make(chan struct{}, 1), code: code{dir: dir}, root: lua.NewState(lua.Options{
		SkipOpenLibs: true, MinimizeStackMemory: true, CallStackSize: maxCallDepth,
		RegistrySize: 128, RegistryMaxSize: 1 << 20, RegistryGrowStep: 1024,
	})}
	s.life, s.kill = context.WithCancel(context.Background())
	// The channel library is left out: it would wait without giving up the lock.
	for _, open := range []lua.LGFunction{
		lua.OpenPackage, lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath, lua.OpenOs,
		lua.OpenIo, lua.OpenDebug,
	} {
		s.root.Push(s.root.NewFunction(open))
		s.root.Call(0, 0)
	}
	s.openBase()
	s.openLimits()
	s.openLoaders()
	s.openCoroutines()
	s.openSystem()
	s.openModule()
	return s
}

// library returns one of Lua's standard tables; "_G" is the globals.
func (s *state) library(name string) *lua.LTable {
	table, _ := s.root.GetGlobal(name).(*lua.LTable)
	return table
}

// precede has check run before one of Lua's standard functions. It may change the arguments.
func (s *state) precede(library, name string, check func(*lua.LState)) {
	fn, _ := s.library(library).RawGetString(name).(*lua.LFunction)
	original := fn.GFunction
	fn.GFunction = func(L *lua.LState) int {
		check(L)
		return original(L)
	}
}

func (s *state) acquire(ctx context.Context) error {
	select {
	case s.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *state) release() { <-s.lock }

// await runs work, which must not touch Lua, while other tasks run.
func (s *state) await(L *lua.LState, work func(ctx context.Context)) {
	ctx := L.Context()
	defer pauseHookClock(ctx)()
	s.release()
	defer func() { s.lock <- struct{}{} }()
	work(ctx)
}

// stuckAfter is how long the lock may be held before its holder counts as stuck in a library call,
// such as a pattern match, which nothing can interrupt.
const stuckAfter = time.Second

// unlessStuck runs work under the lock, and reports whether it could be had.
func (s *state) unlessStuck(work func()) bool {
	ctx, cancel := context.WithTimeout(context.Background(), stuckAfter)
	defer cancel()
	if s.acquire(ctx) != nil {
		return false
	}
	defer s.release()
	work()
	return true
}

// close lets the handlers of ended sessions finish, and then stops whatever still runs.
func (s *state) close() {
	s.awaitHandlers(s.life)
	s.kill()
	s.unlessStuck(func() {
		for co := range s.coroutines {
			s.abandon(co)
		}
	})
}

// results returns values from a Go function.
func results(L *lua.LState, values ...lua.LValue) int {
	for _, value := range values {
		L.Push(value)
	}
	return len(values)
}

// arguments returns a Go function's arguments from the given one on.
func arguments(L *lua.LState, from int) []lua.LValue {
	values := make([]lua.LValue, max(L.GetTop()-from+1, 0))
	for i := range values {
		values[i] = L.Get(from + i)
	}
	return values
}

func first(values []lua.LValue) lua.LValue {
	if len(values) == 0 {
		return lua.LNil
	}
	return values[0]
}
