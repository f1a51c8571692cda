// Package scripting is Meltemi's Lua: the `meltemi` module, hooks and flows. Package vm is the
// language beneath it.
package scripting

import (
	"context"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/internal/fault"
	"meltemi/scripting/vm"
)

// state is one script, one init.lua, or the shell's `=` lines.
type state struct {
	*vm.VM
	name   string // its name in the logs of the sessions that it governs; empty for an init.lua
	life   context.Context
	kill   context.CancelFunc
	home   *job // what hooks and event handlers run as
	module *lua.LTable
	hooks  hooks
	events events
	// commandsRunning is read-locked by each of its verbs that runs, so that closing waits for them.
	commandsRunning sync.RWMutex

	// The VM's lock guards the rest.
	libraries map[string]*lua.LTable
	missed    miss // the latest
	defining  bool // it is an init.lua that is being loaded
	commands  []*commands.Verb
}

// FrontEnds returns the front ends that this package provides.
func FrontEnds() commands.FrontEnds {
	return commands.FrontEnds{Script: runScript, LoadInit: loadInit, UserVerbs: userVerbs}
}

// newState makes a state that finds modules in dir; trusted is as for vm.New. The caller sets its home.
func newState(dir string, trusted map[string]string) *state {
	s := &state{}
	s.life, s.kill = context.WithCancel(context.Background())
	s.VM = vm.New(vm.Host{
		ProcessOf: func(L *lua.LState) *vm.Process { return &s.jobOf(L).process },
		Exit:      s.exit,
		Raise:     raise,
		Explain:   func(failed *vm.Failure) { s.missed.explain(failed) },
		Waiting:   pauseHookClock,
	}, dir, trusted)
	s.openErrors()
	s.openModule()
	return s
}

// exit is os.exit. It ends the job, whose sessions are then closed.
func (s *state) exit(L *lua.LState, status int) {
	j := s.jobOf(L)
	if j.abort == nil || s.defining {
		raise(L, fault.Usage.Errorf("os.exit ends a script or a command, and this is neither").
			Try("use return or error"))
	}
	j.abort(exit(status))
}

// close lets its verbs and handlers finish, and then stops whatever still runs.
func (s *state) close() {
	s.commandsRunning.Lock()
	defer s.commandsRunning.Unlock()
	s.awaitHandlers(s.life)
	s.kill()
	s.Close()
}
