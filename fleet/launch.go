package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet/adapters/agentside"
	"meltemi/fleet/autonomy"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/internal/redact"
	"meltemi/internal/scope"
)

// Launch is everything needed to start one agent.
type Launch struct {
	Command scope.Command
	Quirks  Quirks
	Login   string   // the command that signs this account in
	Notes   []string // said as the session opens
	MCP     []acp.McpServer
	Secrets redact.Secrets // values that must reach no log
	// Model and Effort are what the agent's options must hold before a prompt is sent, in its own
	// words. They are empty when none was asked for, and when the launch itself settles it, as for a
	// headless command or most providers.
	Model, Effort string
	// Levers are those that the entry declares: the agent was told them at launch.
	Levers []string
	// Instructions are the project's instruction files, when the agent will not find them by itself.
	// They go with the first prompt of a conversation.
	Instructions []string
	// Programs are those that it is known to run, which a sandbox must show.
	Programs []string
}

// launcher composes one Launch.
type launcher struct {
	Agent
	environment
	site          Site
	args          []string // of the agent's own program
	adapterConfig agentside.Config
	launch        Launch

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
	l.launch = Launch{
		Quirks: e.Quirks,
		Login:  a.LoginCommand(),
		Model:  site.Model,
		Effort: site.Effort,
		Levers: e.Levers,
	}
	l.adapterConfig = agentside.Config{
		Model:     site.Model,
		Effort:    site.Effort,
		Trusted:   site.Trusted,
		Project:   cmp.Or(site.Checkout, site.Project),
		Tree:      site.seen(site.Tree),
		Sandboxed: site.Checkout != "",
		Login:     l.launch.Login,
	}
	if logins := a.loginFolders(); site.Checkout != "" && e.Home.Notes != nil && len(logins) > 0 {
		l.adapterConfig.Notes = e.Home.Notes(logins[0], site.Project)
	}
	if e.Overrides {
		l.Note("%s is your [[fleet.custom]] entry, which overrides the catalog's command", e.ID)
	}
	for _, step := range []func() error{l.gate, l.route, l.deliverConfig, l.passMCP} {
		if err := step(); err != nil {
			return Launch{}, err
		}
	}
	if l.pinned {
		l.adapterConfig.Account = a.Account
		if len(l.withheld) > 0 {
			l.Note("%s uses its own login, so it is not given %s", a.Name, prose.List(l.withheld))
		}
	}
	return l.finish(layers)
}

// Getenv implements agentside.Launcher.
func (l *launcher) Getenv(name string) string { return l.vars.get(name) }

// Setenv implements agentside.Launcher.
func (l *launcher) Setenv(name, value string) { l.vars.set(name, value) }

// TrustedFiles implements agentside.Launcher.
func (l *launcher) TrustedFiles(names []string) []string {
	if !l.site.Trusted {
		return nil
	}
	return l.site.find(names)
}

// Note implements agentside.Launcher.
func (l *launcher) Note(format string, args ...any) {
	l.launch.Notes = append(l.launch.Notes, fmt.Sprintf(format, args...))
}

func (a Agent) checkHeadless(site Site) error {
	isContained := site.Checkout != "" && site.Autonomy == autonomy.Sandboxed
	if a.Entry.Level != LevelHeadless || isContained || (site.Isolated && site.Autonomy == autonomy.Autonomous) {
		return nil
	}
	remedy := "pass --autonomy autonomous"
	if !site.Isolated {
		remedy = "run it in a git repository, without --here, and with --autonomy autonomous"
	}
	return fault.Refused.Errorf("%s is a level 3 agent: it has no permission channel, so it runs only in a worktree "+
		"of its own, and only autonomously or in a sandbox", a.Name).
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
	return fault.LeverUnsupported.Errorf("%s takes no %s", a.Name, lever).Try("%s", remedy)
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
		l.adapterConfig.CLI = own.Path
	}
	if l.Entry.Level == LevelHeadless {
		args := withLevers(l.args, l.adapterConfig.Model, l.adapterConfig.Effort)
		l.adapterConfig.Headless = append([]string{own.Path}, args...)
		for _, dir := range l.Entry.State {
			l.adapterConfig.Writable = append(l.adapterConfig.Writable, l.Expand(dir))
		}
		l.launch.Model = ""
		l.launch.Effort = ""
	}
	// An inherited value belongs to an outer session, in which this meltemi is running.
	name, value, _ := strings.Cut(l.adapterConfig.Variable(), "=")
	l.vars.unset(name)
	if l.Entry.Builtin != "" {
		l.vars.set(name, value)
	}
	if l.site.Dir != "" {
		l.vars.set("PWD", l.site.seen(l.site.Dir)) // some agents believe it over their working directory
	}
	l.launch.Command, err = scope.Program(argv)
	if err != nil {
		return Launch{}, err
	}
	l.launch.Command.Env = l.vars.list()
	l.launch.Command.Dir = l.site.Dir
	l.launch.Secrets = redact.New(l.secrets...)
	l.launch.Programs = []string{own.Path, launched.Path}
	for _, server := range l.launch.MCP {
		if server.Stdio != nil {
			l.launch.Programs = append(l.launch.Programs, server.Stdio.Command)
		}
	}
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
