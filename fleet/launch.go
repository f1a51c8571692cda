package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fault"
	"meltemi/internal/scope"
)

// LeverUnsupported is the refusal of a model or effort by an agent that declares its levers, but not that one.
var LeverUnsupported = fault.Kind{Name: "lever_not_supported", Code: 2006, Exit: fault.ExitRefused}

// Launch is everything needed to start one agent.
type Launch struct {
	Command scope.Command
	Quirks  Quirks
	Login   string   // the gesture that signs this account in
	Notes   []string // said as the session opens
	MCP     []acp.McpServer
	Secrets []string // values that must reach no log
	// Model and Effort are what the agent's options must hold before a prompt is sent, in its own
	// words. They are empty when none was asked for, and when the launch itself settles it, as for a
	// headless command or most providers.
	Model, Effort string
	// Levers are those that the entry declares: the agent was told them at launch.
	Levers []string
	// Instructions are the project's instruction files, when the agent will not find them by itself.
	// They go with the first prompt of a conversation.
	Instructions []string
}

// launcher composes one Launch.
type launcher struct {
	Agent
	environment
	site   Site
	args   []string // of the agent's own program
	told   agentside.Launch
	launch Launch

	config      string // JSON for the entry's Channel
	settingsOff bool   // the project's own
}

// Launch composes the command that starts a at site. It creates nothing in the project.
func (a Agent) Launch(site Site) (Launch, error) {
	layers, err := a.startable()
	if err != nil {
		return Launch{}, err
	}
	if err := cmp.Or(a.checkHeadless(site), a.checkLever("model", site.Model),
		a.checkLever("effort", site.Effort)); err != nil {
		return Launch{}, err
	}
	e := a.Entry
	l := &launcher{Agent: a, site: site, args: slices.Clone(e.Command[min(1, len(e.Command)):])}
	l.environment, err = a.environment()
	if err != nil {
		return Launch{}, err
	}
	l.launch = Launch{Quirks: e.Quirks, Login: a.Gesture(), Model: site.Model, Effort: site.Effort, Levers: e.Levers}
	l.told = agentside.Launch{
		Model:   site.Model,
		Effort:  site.Effort,
		Trusted: site.Trusted,
		Project: site.Project,
		Tree:    site.Tree,
		Login:   l.launch.Login,
	}
	if e.Overrides {
		l.note("%s is your [[fleet.custom]] entry, which overrides the catalog's command", e.ID)
	}
	for _, step := range []func() error{l.gate, l.route, l.deliverConfig, l.passMCP} {
		if err := step(); err != nil {
			return Launch{}, err
		}
	}
	if l.pinned {
		l.told.Account = a.Account
		if len(l.withheld) > 0 {
			l.note("%s uses its own login, so it is not given %s", a.Name, fault.List(l.withheld))
		}
	}
	return l.finish(layers)
}

func (l *launcher) note(format string, args ...any) {
	l.launch.Notes = append(l.launch.Notes, fmt.Sprintf(format, args...))
}

func (a Agent) checkHeadless(site Site) error {
	if a.Entry.Level != LevelHeadless || (site.Isolated && site.Autonomy == "autonomous") {
		return nil
	}
	remedy := "pass --autonomy autonomous"
	if !site.Isolated {
		remedy = "run it in a git repository, without --here, and with --autonomy autonomous"
	}
	return fault.Refused.Errorf("%s is a level 3 agent: it has no permission channel, so it runs only in a worktree "+
		"of its own, and only autonomously", a.Name).
		Try("%s", remedy)
}

func (a Agent) checkLever(lever, value string) error {
	declares := len(a.Entry.Levers) > 0 || a.Entry.Level == LevelHeadless
	if value == "" || !declares || slices.Contains(a.Entry.Levers, lever) {
		return nil
	}
	remedy := "leave out --" + lever
	if a.Account != "" {
		remedy += ", and the profile's " + lever
	}
	if a.Entry.Source == SourceCustom {
		remedy += ", or put {" + lever + "} in its command"
	}
	return LeverUnsupported.Errorf("%s takes no %s", a.Name, lever).Try("%s", remedy)
}

func (l *launcher) finish(layers []Layer) (_ Launch, err error) {
	own := layers[0]
	launched := layers[len(layers)-1]
	argv := append([]string{launched.Path}, l.args...)
	if launched.Found == builtIn {
		argv = []string{launched.Path, "adapter", l.Entry.Builtin}
	} else if l.Entry.Builtin != "" {
		argv = argv[:1]
	}
	// A headless command must not be run outside its confinement, even for its version.
	if l.Entry.Level == LevelAdapter {
		l.told.CLI = own.Path
	}
	if l.Entry.Level == LevelHeadless {
		l.told.Headless = append([]string{own.Path}, withLevers(l.args, l.told.Model, l.told.Effort)...)
		for _, dir := range l.Entry.State {
			l.told.Writable = append(l.told.Writable, l.Expand(dir))
		}
		l.launch.Model = ""
		l.launch.Effort = ""
	}
	// An inherited value belongs to an outer session, in which this meltemi is running.
	name, value, _ := strings.Cut(l.told.Variable(), "=")
	l.vars.unset(name)
	if l.Entry.Builtin != "" {
		l.vars.set(name, value)
	}
	if l.site.Dir != "" {
		l.vars.set("PWD", l.site.Dir) // some agents believe it over their working directory
	}
	l.launch.Command, err = scope.Program(argv)
	if err != nil {
		return Launch{}, err
	}
	l.launch.Command.Env = l.vars.list()
	l.launch.Command.Dir = l.site.Dir
	// Longest first, so that a secret which holds another is hidden whole.
	slices.SortFunc(l.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	l.launch.Secrets = slices.Compact(l.secrets)
	return l.launch, nil
}

// withLevers fills in {model} and {effort}. An argument that names one which is not set is left
// out, with its flag if it stands alone after one.
func withLevers(args []string, model, effort string) (filled []string) {
	fill := strings.NewReplacer("{model}", model, "{effort}", effort)
	for i, arg := range args {
		unset := (model == "" && strings.Contains(arg, "{model}")) ||
			(effort == "" && strings.Contains(arg, "{effort}"))
		switch {
		case !unset:
			filled = append(filled, fill.Replace(arg))
		case i > 0 && !isFlag(arg) && isFlag(args[i-1]) && !strings.ContainsAny(args[i-1], "={"):
			filled = filled[:len(filled)-1]
		}
	}
	return filled
}

func isFlag(arg string) bool { return strings.HasPrefix(arg, "-") }
