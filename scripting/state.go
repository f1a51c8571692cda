// Package scripting is Meltemi's Lua: the `meltemi` module, hooks and flows.
//
// A script has one Lua state. Each task and each hook call runs on a goroutine and a Lua thread of
// its own, under one lock, which every function that waits gives up. So Lua code never runs in
// parallel, and switches only while it waits.
package scripting

import (
	"context"
	"errors"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/internal/fault"
	"meltemi/runtime"
)

// state is one script, or one project's init.lua files.
type state struct {
	root   *lua.LState
	lock   chan struct{} // holds a value while some task runs
	call   commands.Call // what the script's verbs run as
	module *lua.LTable
	hooks  hooks
}

// Install connects Lua to the application.
func Install(app *commands.App) {
	app.Script = runScript
	app.Daemon.LoadInit = func(dir string, files []runtime.LuaFile) (runtime.Init, error) { return loadInit(app, dir, files) }
}

func newState(c *commands.Call) *state {
	s := &state{lock: make(chan struct{}, 1), call: *c, root: lua.NewState(lua.Options{
		RegistrySize: 256, RegistryMaxSize: 1 << 22, RegistryGrowStep: 1024, MinimizeStackMemory: true,
	})}
	s.call.Keep, s.call.Shell = true, nil
	s.openBase()
	s.openModule()
	return s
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
	s.release()
	defer func() { s.lock <- struct{}{} }()
	work(ctx)
}

// protect calls fn on a new thread, under the lock that the caller holds. An error that is caught on
// the caller's own thread would detach that thread's upvalues.
func (s *state) protect(ctx context.Context, fn lua.LValue, handler *lua.LFunction, args ...lua.LValue) ([]lua.LValue, error) {
	thread, _ := s.root.NewThread() // the root has no context, so there is nothing to cancel
	thread.SetContext(ctx)
	thread.Push(fn)
	for _, arg := range args {
		thread.Push(arg)
	}
	if err := thread.PCall(len(args), lua.MultRet, handler); err != nil {
		return nil, err
	}
	results := make([]lua.LValue, thread.GetTop())
	for i := range results {
		results[i] = thread.Get(i + 1)
	}
	return results, nil
}

// ScriptFailure is an error in Lua code.
var ScriptFailure = fault.Kind{Name: "lua", Code: 4000, Exit: fault.ExitFailed}

// run compiles and runs a chunk as a task of its own.
func (s *state) run(ctx context.Context, source, name string, args ...lua.LValue) ([]lua.LValue, error) {
	if err := s.acquire(ctx); err != nil {
		return nil, err
	}
	defer s.release()
	chunk, err := compile(s.root, source, name)
	if err != nil {
		return nil, ScriptFailure.Errorf("%w", err).Try("correct that line")
	}
	results, err := s.protect(ctx, chunk, nil, args...)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return results, asFault(err)
}

// thrown returns the value that a Lua error carries.
func thrown(err error) lua.LValue {
	var raised *lua.ApiError
	if errors.As(err, &raised) {
		return raised.Object
	}
	return lua.LString(err.Error())
}

// asFault turns an uncaught Lua error back into a fault.
func asFault(err error) error {
	if err == nil {
		return nil
	}
	var known fault.Error
	if table, ok := thrown(err).(*lua.LTable); ok && fromLua(table, &known) == nil && known.Kind != "" {
		known.Message, known.Exit = lua.LVAsString(table.RawGetString("where"))+known.Message, max(known.Exit, fault.ExitFailed)
		return &known
	}
	return ScriptFailure.Errorf("%s", thrown(err)).Try("correct that line")
}
