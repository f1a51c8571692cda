package scripting

import (
	"cmp"
	"context"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/scripting/vm"
)

// userVerbs returns the verbs that init.lua adds.
// Where the user and a project define the same verb, the user's is kept.
func userVerbs(c *commands.Call) (verbs []*commands.Verb, err error) {
	loaded, err := c.Daemon.Governor.Init(c.Dir)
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
	spec := commands.Spec{
		Name: name, Summary: cmp.Or(summary, "Defined at "+s.Position(L)), Help: help, Long: true, Prints: true,
		Access: commands.Anyone, // each verb that it calls is judged for itself
	}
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
	taken := func(v *commands.Verb) bool { return v.Name == name }
	switch {
	case !s.defining:
		return fault.Usage.Errorf("only init.lua can add a verb, while it loads").
			Try("move this m.command to the top level of init.lua")
	case name == "" || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "":
		return fault.Usage.Errorf("%q cannot name a verb", name).Try("use lower-case letters, digits and hyphens")
	case commands.Reserved(name), slices.ContainsFunc(s.commands, taken),
		slices.Contains([]string{"help", "completion", "exit", "quit", "detach", "meltemi"}, name):
		return fault.Usage.Errorf("there is already a verb %q", name).Try("choose another name")
	}
	return nil
}

// runCommand leaves the sessions of a verb that succeeds to its caller, as built-in verbs do.
func (s *state) runCommand(c *commands.Call, run *lua.LFunction, args []string) (commandResult, error) {
	s.commandsRunning.RLock()
	defer s.commandsRunning.RUnlock()
	call := *c
	machine := c.Console.ForProgram()
	if machine { // standard output is for the result alone
		aside := *c.Console
		aside.Out = aside.Err
		call.Console = &aside
	}
	j := newJob(&call)
	defer j.abort(nil)
	result := &commandResult{encoded: jsonx.Raw("null")}
	err := s.perform(j, func(ctx context.Context) error {
		list, _ := words(s.Root, args)
		values, err := s.Protect(ctx, run, list)
		if value := vm.First(values); value != lua.LNil && machine {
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
