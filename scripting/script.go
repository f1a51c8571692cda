package scripting

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/internal/fspath"
	"meltemi/internal/userfile"
	"meltemi/runtime/store"
	"meltemi/scripting/vm"
	"meltemi/sessions"
)

// runScript is the `run` verb. The sessions that the script opens end with it.
func runScript(c *commands.Call, path string, args []string) error {
	source, err := userfile.Read(c.Path(path))
	if err != nil {
		return err
	}
	s := newState(filepath.Dir(c.Path(path)), nil)
	j := newJob(s.governing(c, fspath.Canonical(c.Path(path))))
	s.home = j
	err = s.perform(j, func(ctx context.Context) error {
		table, values := words(s.Root, args)
		table.RawSetInt(0, lua.LString(path))
		s.Root.SetGlobal("arg", table)
		_, err := s.runChunk(ctx, source, path, values...)
		return err
	})
	s.settle(j.call.Context)
	j.endSessions()
	s.awaitHandlers(j.call.Context)
	err = cmp.Or(err, j.outcome()) // a handler may have failed meanwhile
	j.abort(nil)
	j.endSessions() // or opened a session
	s.close()
	return err
}

// words returns command-line arguments as a list, and one by one.
func words(L *lua.LState, args []string) (*lua.LTable, []lua.LValue) {
	list := newList(L)
	values := make([]lua.LValue, len(args))
	for i, arg := range args {
		values[i] = lua.LString(arg)
		list.Append(values[i])
	}
	return list, values
}

// Prompt evaluates the shell's `=` lines, which share their variables, with the module as `m`.
// The sessions that they open stay open.
type Prompt struct {
	state *state
	call  commands.Call
}

// NewPrompt makes a Prompt whose verbs run as c.
func NewPrompt(c *commands.Call) *Prompt {
	s := newState(c.Dir, nil)
	s.Root.SetGlobal("m", s.module)
	p := &Prompt{state: s, call: *s.governing(c, "the = lines of shell "+store.NewID())}
	p.call.Budget = &sessions.Budget{}
	s.home = newHome(&p.call)
	return p
}

// Eval runs an expression or a statement, and returns its values as text. Calls may overlap.
func (p *Prompt) Eval(ctx context.Context, line string) (string, error) {
	const name = "input"
	s := p.state
	call := p.call
	call.Context = ctx
	j := newJob(&call)
	defer j.abort(nil)
	if _, err := vm.CompileProto("return "+line, name); err == nil {
		line = "return " + line
	}
	var shown []string
	err := s.perform(j, func(ctx context.Context) error {
		values, err := s.runChunk(ctx, line, name)
		for _, value := range values {
			shown = append(shown, s.describe(ctx, value))
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return strings.Join(shown, "\t"), nil
}
