package scripting

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/internal/fault"
	"meltemi/internal/userfile"
	"meltemi/runtime"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// runScript is the `run` verb. The sessions that the script opens end with it.
func runScript(c *commands.Call, path string, args []string) error {
	source, err := userfile.Read(c.Path(path))
	if err != nil {
		return err
	}
	s := newState(c)
	s.searchIn(filepath.Dir(c.Path(path)))
	var mu sync.Mutex
	var opened []*sessions.Session
	s.call.Hooks = append(slices.Clone(c.Hooks), s.judge)
	s.call.Opened = func(session *sessions.Session) {
		mu.Lock()
		defer mu.Unlock()
		opened = append(opened, session)
	}
	table, values := s.root.NewTable(), make([]lua.LValue, len(args))
	table.RawSetInt(0, lua.LString(path))
	for i, arg := range args {
		values[i] = lua.LString(arg)
		table.Append(values[i])
	}
	s.root.SetGlobal("arg", table)
	_, err = s.run(c.Context, source, path, values...)
	for _, session := range opened {
		session.Close()
	}
	return err
}

// searchIn makes require look in dir alone.
func (s *state) searchIn(dir string) {
	s.root.SetField(s.root.GetGlobal("package"), "path", lua.LString(filepath.Join(dir, "?.lua")+";"+filepath.Join(dir, "?", "init.lua")))
}

func loadInit(app *commands.App, dir string, files []runtime.LuaFile) (runtime.Init, error) {
	s := newState(app.NewCall(context.Background(), dir))
	for _, file := range files {
		s.searchIn(filepath.Dir(file.Path))
		if _, err := s.run(context.Background(), file.Text, file.Path); err != nil {
			return nil, fault.Config.Errorf("%w", err).Try("correct that line; no session opens until it loads")
		}
	}
	return s, nil
}

// Hook implements runtime.Init.
func (s *state) Hook() policy.Hook { return s.judge }

// Close implements runtime.Init.
func (s *state) Close() {}

// Prompt evaluates the shell's `=` lines, which share their variables, with the module as `m`.
type Prompt struct{ state *state }

// NewPrompt makes a Prompt whose verbs run as c.
func NewPrompt(c *commands.Call) *Prompt {
	s := newState(c)
	s.searchIn(c.Dir)
	s.call.Hooks = append(slices.Clone(c.Hooks), s.judge)
	s.root.SetGlobal("m", s.module)
	return &Prompt{s}
}

// Eval runs an expression or a statement, and returns its values as text.
func (p *Prompt) Eval(ctx context.Context, line string) (string, error) {
	if _, err := compile(p.state.root, "return "+line, "="); err == nil {
		line = "return " + line
	}
	values, err := p.state.run(ctx, line, "=")
	var shown []string
	for _, value := range values {
		if encoded, err := toJSON(value, 0); err == nil && value.Type() == lua.LTTable {
			shown = append(shown, string(encoded))
		} else {
			shown = append(shown, value.String())
		}
	}
	return strings.Join(shown, "\t"), err
}
