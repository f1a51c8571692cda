package scripting

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/runtime"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// loadLimit bounds the loading of an init.lua, for which every session waits.
const loadLimit = 10 * time.Second

// initFiles is runtime.Init. Each file has a state of its own, so that a project's Lua can neither
// undo the user's nor load code by its means.
type initFiles []*state

func loadInit(app *commands.App, dir string, files []runtime.LuaFile) (initFiles, error) {
	var loaded initFiles
	for _, file := range files {
		s := newState(filepath.Dir(file.Path))
		loaded = append(loaded, s)
		s.code.trusted = file.Modules
		if err := s.define(app, dir, file); err != nil {
			loaded.Close()
			return nil, fault.Config.Errorf("%w", err).
				Try("%s; no session opens until it loads", fault.From(err).Remedy)
		}
	}
	return loaded, nil
}

func (s *state) define(app *commands.App, dir string, file runtime.LuaFile) error {
	ctx, cancel := context.WithTimeoutCause(s.life, loadLimit,
		ScriptFailure.Errorf("%s is still running after %s", file.Path, loadLimit).
			Try("move slow work into a handler or a command"))
	defer cancel()
	c := app.NewCall(ctx, dir)
	aside := &view.Stream{To: sayWriter{app}, Color: true, Width: 80}
	c.Console = &commands.Console{Out: aside, Err: aside}
	s.home = newHome(c)
	j := newJob(c)
	defer j.abort(nil)
	return s.perform(j, func(ctx context.Context) error {
		s.defining = true
		_, err := s.runChunk(ctx, file.Text, file.Path)
		s.defining = false
		return err
	})
}

// sayWriter passes text that is already safe to wherever the person is now.
type sayWriter struct{ app *commands.App }

func (w sayWriter) Write(p []byte) (int, error) {
	if w.app.Say != nil {
		w.app.Say(view.Styled(p))
	}
	return len(p), nil
}

// Hook implements runtime.Init.
func (files initFiles) Hook() policy.Hook {
	return func(ctx context.Context, subject policy.Subject, action policy.Action) (said policy.Opinion) {
		for _, s := range files {
			if opinion := s.judge(ctx, subject, action); opinion.Verdict.Stricter(said.Verdict) {
				said = opinion
			}
		}
		return said
	}
}

// Watch implements runtime.Init.
func (files initFiles) Watch(session *sessions.Session) {
	for _, s := range files {
		s.watch(session)
	}
}

// Adopt implements runtime.Init.
func (files initFiles) Adopt(session *sessions.Session, offset int64) {
	for _, s := range files {
		s.watchFrom(session, offset)
	}
}

// Abandon implements runtime.Init.
func (files initFiles) Abandon(session *sessions.Session, offset int64) {
	for _, s := range files {
		s.events.stopAt(session, offset)
	}
}

// Close implements runtime.Init.
func (files initFiles) Close() {
	for _, s := range files {
		s.close()
	}
}

// userVerbs is App.UserVerbs. Where the user and a project define the same verb, the user's is kept.
func userVerbs(c *commands.Call) (verbs []*commands.Verb, err error) {
	loaded, err := c.Daemon.Init(c.Dir)
	files, _ := loaded.(initFiles)
	for _, s := range files {
		for _, verb := range s.commands { // fixed once the file has loaded
			if !slices.ContainsFunc(verbs, func(v *commands.Verb) bool { return v.Name == verb.Name }) {
				verbs = append(verbs, verb)
			}
		}
	}
	return verbs, err
}

type commandParams struct {
	Args []string `json:"args" arg:"[ARG...]" help:"its arguments" complete:"file"`
}

// commandResult is what a user's verb returned.
type commandResult struct {
	text    string
	encoded jsonx.Raw
}

// MarshalJSON implements json.Marshaler.
func (r commandResult) MarshalJSON() ([]byte, error) { return r.encoded, nil }

// command is m.command(name, {help = ..., run = ...}).
func (s *state) command(L *lua.LState) int {
	name := L.CheckString(1)
	definition := L.CheckTable(2)
	must(L, checkOptions("command", definition, "help", "run"))
	must(L, s.checkCommandName(name))
	run, ok := definition.RawGetString("run").(*lua.LFunction)
	if !ok {
		raise(L, fault.Usage.Errorf("the command %s has nothing to run", name).
			Try("give it run = function(args) ... end"))
	}
	summary, help, _ := strings.Cut(strings.TrimSpace(lua.LVAsString(definition.RawGetString("help"))), "\n")
	spec := commands.Spec{Name: name, Summary: cmp.Or(summary, "Defined at "+s.position(L)), Help: help, Long: true}
	s.commands = append(s.commands, commands.Define(spec,
		func(c *commands.Call, p commandParams) (commandResult, error) { return s.runCommand(c, run, p.Args) },
		func(console *commands.Console, r commandResult) {
			if r.text != "" {
				console.Out.Line("%s", view.Clean(r.text).Trimmed())
			}
		}))
	return 0
}

func (s *state) checkCommandName(name string) error {
	taken := func(v *commands.Verb) bool { return strings.HasPrefix(v.Name+" ", name+" ") }
	switch {
	case !s.defining:
		return fault.Usage.Errorf("only init.lua can add a verb, while it loads").
			Try("move this m.command to the top level of init.lua")
	case name == "" || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "":
		return fault.Usage.Errorf("%q cannot name a verb", name).Try("use lower-case letters, digits and hyphens")
	case slices.ContainsFunc(commands.Table(), taken), slices.ContainsFunc(s.commands, taken),
		slices.Contains([]string{"help", "completion", "exit", "quit", "detach", "meltemi"}, name):
		return fault.Usage.Errorf("there is already a verb %q", name).Try("choose another name")
	}
	return nil
}

// runCommand leaves the sessions of a verb that succeeds to its caller, as built-in verbs do.
func (s *state) runCommand(c *commands.Call, run *lua.LFunction, args []string) (commandResult, error) {
	j := newJob(c)
	defer j.abort(nil)
	machine := c.Console.JSON || c.Console.Events
	if machine { // standard output is for the result alone
		aside := *c.Console
		j.console = &aside
		aside.Out = aside.Err
	}
	result := &commandResult{encoded: jsonx.Raw("null")}
	err := s.perform(j, func(ctx context.Context) error {
		list, _ := words(s.root, args)
		values, err := s.protect(ctx, run, list)
		if value := first(values); value != lua.LNil && machine {
			result.encoded, err = toJSON(value)
		} else if value != lua.LNil {
			result.text = s.describe(ctx, value)
		}
		return err
	})
	if err != nil {
		j.endSessions()
		return commandResult{}, err
	}
	return *result, nil
}
