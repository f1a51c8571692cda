package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meltemi/fleet/autonomy"
	"meltemi/internal/fault"
)

// Config is the [fleet] table of config.toml. Of two entries with one name, the later wins.
type Config struct {
	Custom   []Custom   `toml:"custom"`
	Profile  []Profile  `toml:"profile"`
	Provider []Provider `toml:"provider"`
}

// Default is the [agent] table of config.toml: the agent used when none is named.
type Default struct {
	ID      string   `toml:"id"`
	Command []string `toml:"command"`
}

// Custom is an agent that the user declares.
type Custom struct {
	ID      string            `toml:"id"`
	Name    string            `toml:"name"`
	Command []string          `toml:"command"`
	Env     map[string]string `toml:"env"`
	Level   Level             `toml:"level"`   // 3 for a headless command; otherwise it speaks ACP
	CLI     string            `toml:"cli"`     // the program that Command, an adapter, pilots
	State   []string          `toml:"state"`   // the folders that it writes to; with them it can be sandboxed
	Context string            `toml:"context"` // the variable that names its login folder, for `link`
	Login   string            `toml:"login"`
	Quirks  *Quirks           `toml:"quirks"`
}

// Profile is an agent with an environment and defaults of its own, most often an account.
type Profile struct {
	Name     string            `toml:"name"`
	Agent    string            `toml:"agent"`
	Env      map[string]string `toml:"env,omitempty"`
	Model    string            `toml:"model,omitempty"`
	Effort   string            `toml:"effort,omitempty"`
	Provider string            `toml:"provider,omitempty"`
	Autonomy autonomy.Level    `toml:"autonomy,omitempty"`
}

// Overlay returns c with top's entries after its own, where they win.
func (c Config) Overlay(top Config) Config {
	return Config{
		slices.Concat(c.Custom, top.Custom), slices.Concat(c.Profile, top.Profile),
		slices.Concat(c.Provider, top.Provider),
	}
}

// Check reports a mistake in the [fleet] table of the file at path. It never repeats a secret.
func (c Config) Check(path string) error {
	return cmp.Or(
		checkTables(path, "fleet.custom", c.Custom),
		checkTables(path, "fleet.profile", c.Profile),
		checkTables(path, "fleet.provider", c.Provider),
	)
}

// table is an entry of an array of tables.
type table interface {
	label() string
	check() *fault.Error
}

func checkTables[T table](path, kind string, tables []T) error {
	seen := map[string]bool{}
	for i, t := range tables {
		err := checkName(t.label())
		if err == nil && seen[t.label()] {
			err = fault.Config.Errorf("it is declared twice").Try("remove or rename one")
		}
		seen[t.label()] = true
		err = cmp.Or(err, t.check())
		if err != nil {
			which := cmp.Or(t.label(), fmt.Sprint("number ", i+1))
			return fault.Config.Errorf("%s: [[%s]] %s: %s", path, kind, which, err.Message).Try("%s", err.Remedy)
		}
	}
	return nil
}

// winners drops each table that a later one of the same name replaces.
func winners[T table](tables []T) (kept []T) {
	at := map[string]int{}
	for _, t := range tables {
		if i, seen := at[t.label()]; seen {
			kept[i] = t
		} else {
			at[t.label()] = len(kept)
			kept = append(kept, t)
		}
	}
	return kept
}

func lastNamed[T table](tables []T, name string) (found T, ok bool) {
	for _, t := range slices.Backward(tables) {
		if t.label() == name {
			return t, true
		}
	}
	return found, false
}

const longestName = 64

// checkName keeps names usable in a path, in a list with commas and after a flag.
func checkName(name string) *fault.Error {
	odd := func(r rune) bool { return !isWordRune(r) && r != '-' && r != '.' }
	switch {
	case name == "":
		return fault.Config.Errorf("it has no name").
			Try(`give it one: id = "..." for a custom agent, name = "..." for the rest`)
	case len(name) > longestName || strings.ContainsFunc(name, odd) || strings.ContainsAny(name[:1], "-."):
		return fault.Config.Errorf("%q cannot be a name", name).
			Try("use up to %d of a-z, A-Z, 0-9, '-', '_' and '.', starting with a letter or digit", longestName)
	}
	return nil
}

func (c Custom) label() string { return c.ID }

func (c Custom) check() *fault.Error {
	switch {
	case len(c.Command) == 0 || c.Command[0] == "":
		return fault.Config.Errorf("it has no command").Try(`add command = ["program", "argument"]`)
	case c.Level < 0 || c.Level > LevelHeadless:
		return fault.Config.Errorf("its level is %d", c.Level).
			Try("leave level out for an ACP agent, or use 3 for a headless command")
	case c.Level != LevelHeadless && mentions(c.Command, "prompt"):
		return fault.Config.Errorf("only a headless command has {prompt}").Try("add level = 3")
	case c.Context != "" && !isVariableName(c.Context):
		return fault.Config.Errorf("context is not the name of a variable").Try(`write it as context = "MY_AGENT_HOME"`)
	}
	if l, ok := listed(c.ID); ok && l.ID != c.ID {
		return fault.Config.Errorf("that is the alias of %s", l.ID).
			Try("use id = %q to override it, or choose another id", l.ID)
	}
	return checkVariables("env", c.Env)
}

// entry makes the custom agent's entry. One that overrides the catalog keeps what still holds of
// that agent: where its login and skills are and, unless Meltemi's adapter is replaced, its gate.
func (c Custom) entry() Entry {
	e := Entry{ID: c.ID, Alias: c.ID, Name: c.ID}
	if known, ok := listed(c.ID); ok {
		e = known
		if e.Builtin != "" {
			e = Entry{ID: e.ID, Alias: e.Alias, Name: e.Name, Login: e.Login, Context: e.Context, Skills: e.Skills}
		}
		if len(e.Provider.Args) > 0 || (e.Config.File && e.Config.Variable == "" && !mentions(c.Command, "config")) {
			e.Provider = Routing{} // it needs arguments, and the command is launched as written
		}
		e.Overrides = true
		e.Install = ""
		e.Measured = ""
		e.Candidates = nil
		e.Models = nil
	}
	e.Source = SourceCustom
	e.Command = c.Command
	e.env = c.Env
	e.pilots = c.CLI
	e.State = c.State
	e.Home = Home{} // it describes the catalog's command
	e.Name = cmp.Or(c.Name, e.Name)
	e.Login = cmp.Or(c.Login, e.Login)
	e.Context.Variable = cmp.Or(c.Context, e.Context.Variable)
	if c.Quirks != nil {
		e.Quirks = *c.Quirks
	}
	e.Level = max(c.Level, LevelNative)
	if c.CLI != "" {
		e.Level = max(e.Level, LevelAdapter)
	}
	if e.Level == LevelHeadless {
		e.Builtin = "headless"
		e.Quirks.DropsMCP = true
		e.Levers = slices.DeleteFunc([]string{"model", "effort"}, func(lever string) bool {
			return !mentions(c.Command, lever)
		})
	}
	return gated(e)
}

func mentions(argv []string, placeholder string) bool {
	return slices.ContainsFunc(argv, func(arg string) bool { return strings.Contains(arg, "{"+placeholder+"}") })
}

func (p Profile) label() string { return p.Name }

func (p Profile) check() *fault.Error {
	switch l, taken := listed(p.Name); {
	case taken:
		return fault.Config.Errorf("that name means the agent %s", l.ID).
			Try("choose another, such as %q", l.Alias+"-work")
	case p.Agent == "":
		return fault.Config.Errorf("it names no agent").Try(`add agent = "..."; ` + "`meltemi fleet` lists them")
	}
	return cmp.Or(p.Autonomy.Check(), checkVariables("env", p.Env))
}
