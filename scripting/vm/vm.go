// Package vm is Lua 5.1 on gopher-lua, with that library's faults mended and its standard functions
// fitted to a process that Lua shares with other work. It knows nothing of sessions or verbs.
//
// Each task runs on a goroutine and a Lua thread of its own, under one lock, which every function that
// waits gives up. So Lua code never runs in parallel, and switches only while it waits.
package vm

import (
	"context"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// Host is what a VM needs of the program around it. Every function must be set.
type Host struct {
	// ProcessOf returns the process that L's code runs as.
	ProcessOf func(L *lua.LState) *Process
	// Exit ends that process's work, or raises an error if it may not.
	Exit func(L *lua.LState, status int)
	// Raise throws a Go error in Lua.
	Raise func(L *lua.LState, err error)
	// Explain may reword an error that has just been raised.
	Explain func(*Failure)
	// Waiting is told that the task of ctx has begun to wait.
	Waiting func(ctx context.Context) (over func())
}

// VM is one Lua state.
type VM struct {
	Root *lua.LState

	host Host
	lock chan struct{} // holds a value while some task runs
	// piped maps each process of io.popen to a channel that is closed once its output is written.
	piped sync.Map

	// The lock guards the rest.
	threads    threads
	code       code
	coroutines map[*coroutine]bool // those that have started and not ended
}

// New makes a VM that finds modules in dir. Unless trusted is nil, it holds the only files that may
// be loaded, by path.
func New(host Host, dir string, trusted map[string]string) *VM {
	m := &VM{host: host, lock: make(chan struct{}, 1), code: code{dir: dir, trusted: trusted}}
	m.Root = lua.NewState(lua.Options{
		SkipOpenLibs: true, MinimizeStackMemory: true, CallStackSize: maxCallDepth,
		RegistrySize: 128, RegistryMaxSize: 1 << 20, RegistryGrowStep: 1024,
	})
	// The channel library is left out: it would wait without giving up the lock.
	for _, open := range []lua.LGFunction{
		lua.OpenPackage, lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath, lua.OpenOs,
		lua.OpenIo, lua.OpenDebug,
	} {
		m.Root.Push(m.Root.NewFunction(open))
		m.Root.Call(0, 0)
	}
	m.openBase()
	m.openStrings()
	m.openLoaders()
	m.openCoroutines()
	m.openSystem()
	return m
}

// Close ends the coroutines that are still suspended, and the commands that are still open.
func (m *VM) Close() {
	defer m.endPiped()
	m.UnlessStuck(func() {
		for co := range m.coroutines {
			m.abandon(co)
		}
	})
}

// must raises err, if there is one.
func (m *VM) must(L *lua.LState, err error) {
	if err != nil {
		m.host.Raise(L, err)
	}
}

// library returns one of Lua's standard tables; "_G" is the globals.
func (m *VM) library(name string) *lua.LTable {
	table, _ := m.Root.GetGlobal(name).(*lua.LTable)
	return table
}

// Precede has check run before one of Lua's standard functions. It may change the arguments.
func (m *VM) Precede(library, name string, check func(*lua.LState)) {
	fn, _ := m.library(library).RawGetString(name).(*lua.LFunction)
	original := fn.GFunction
	fn.GFunction = func(L *lua.LState) int {
		check(L)
		return original(L)
	}
}

// Acquire takes the lock, unless ctx ends first.
func (m *VM) Acquire(ctx context.Context) error {
	select {
	case m.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Release gives the lock up.
func (m *VM) Release() { <-m.lock }

// Await runs work, which must not touch Lua, while other tasks run.
func (m *VM) Await(L *lua.LState, work func(ctx context.Context)) {
	ctx := L.Context()
	defer m.host.Waiting(ctx)()
	m.Release()
	defer func() { m.lock <- struct{}{} }()
	work(ctx)
}

// stuckAfter is how long the lock may be held before its holder counts as stuck in a library call,
// such as a pattern match, which nothing can interrupt.
const stuckAfter = time.Second

// UnlessStuck runs work under the lock, and reports whether it could be had.
func (m *VM) UnlessStuck(work func()) bool {
	ctx, cancel := context.WithTimeout(context.Background(), stuckAfter)
	defer cancel()
	if m.Acquire(ctx) != nil {
		return false
	}
	defer m.Release()
	work()
	return true
}

// Results returns values from a Go function.
func Results(L *lua.LState, values ...lua.LValue) int {
	for _, value := range values {
		L.Push(value)
	}
	return len(values)
}

// Arguments returns a Go function's arguments from the given one on.
func Arguments(L *lua.LState, from int) []lua.LValue {
	values := make([]lua.LValue, max(L.GetTop()-from+1, 0))
	for i := range values {
		values[i] = L.Get(from + i)
	}
	return values
}

// First returns the first of values, or nil.
func First(values []lua.LValue) lua.LValue {
	if len(values) == 0 {
		return lua.LNil
	}
	return values[0]
}
