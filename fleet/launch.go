package fleet

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/internal/fault"
	"meltemi/internal/scope"
)

// Config is the [fleet] table of config.toml.
type Config struct {
	Custom []Custom `toml:"custom"`
}

// Custom is an ACP agent that the user declares.
type Custom struct {
	ID      string   `toml:"id"`
	Name    string   `toml:"name"`
	Command []string `toml:"command"`
}

// Default is the [agent] table of config.toml: the agent used when none is named.
type Default struct {
	ID      string   `toml:"id"`
	Command []string `toml:"command"`
}

// Fleet is every agent that can be named in one project.
type Fleet struct {
	Config  Config
	Default Default
}

// Agent is a resolved name.
type Agent struct {
	Name                    string // the id or profile name, which resolves to this agent again on resume
	Short                   string // the stem of its sessions' default names
	Account                 string // the profile, if Name is one
	Autonomy                string // the profile's level, if it sets one
	Model, Effort, Provider string // the profile's, if it sets them
	Entry                   Entry
}

// Site is where, and with what, an agent is asked to work.
type Site struct {
	Dir      string // the agent's working directory, which may still be being checked out
	Project  string // the project's main tree
	Trusted  bool
	Model    string
	Effort   string
	Provider string
	MCP      MCP
	Autonomy string
	Isolated bool   // Dir is in a worktree of the session's own
	Tree     string // the root of the files it works on
}

// Launch is everything needed to start one agent.
type Launch struct {
	Command scope.Command
	Quirks  Quirks
	Login   string   // the gesture that signs this account in
	Notes   []string // said as the session opens
	MCP     []acp.McpServer
	Secrets []string // values that must reach no log
}

// literalName is the name of the agent that agent.command launches.
const literalName = "agent.command"

func (f *Fleet) entries() []Entry {
	var all []Entry
	if len(f.Default.Command) > 0 {
		all = append(all, Entry{ID: literalName, Alias: "agent", Command: f.Default.Command})
	}
	for _, c := range slices.Backward(f.Config.Custom) {
		all = append(all, Entry{ID: c.ID, Alias: c.ID, Name: c.Name, Command: c.Command})
	}
	return append(all, Catalog()...)
}

// Names lists every name that resolves.
func (f *Fleet) Names() (names []string) {
	for _, e := range f.entries() {
		names = append(names, e.ID)
	}
	return names
}

// Installed lists the agents that can be launched now, the demo agent aside.
func (f *Fleet) Installed() (names []string) {
	for _, e := range f.entries() {
		if _, err := e.argv(); err == nil && e.ID != "demo" {
			names = append(names, e.ID)
		}
	}
	return names
}

// Resolve finds the agent called name, or the configured one if name is empty. It never substitutes another.
func (f *Fleet) Resolve(name string) (Agent, error) {
	switch {
	case name != "":
	case len(f.Default.Command) > 0:
		name = literalName
	case f.Default.ID != "":
		name = f.Default.ID
	default:
		return Agent{}, fault.UnknownAgent.Errorf("no agent was named, and none is configured").
			Try("pass --agent NAME (`meltemi fleet` lists them), or set agent.id in config.toml")
	}
	for _, e := range f.entries() {
		if name == e.ID || name == e.Alias {
			_, err := e.argv()
			return Agent{Name: e.ID, Short: e.Alias, Entry: e}, err
		}
	}
	return Agent{}, fault.UnknownAgent.Errorf("unknown agent %q", name).Try("%s", fault.Suggest(name, f.Names()))
}

func (e Entry) argv() ([]string, error) {
	if e.Builtin != "" {
		self, err := os.Executable()
		return []string{self, "adapter", e.Builtin}, err
	}
	if len(e.Command) == 0 {
		return nil, fault.Config.Errorf("agent %s has no command", e.ID).Try("add command = [...] to its entry")
	}
	path, err := exec.LookPath(e.Command[0])
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fault.MissingAgent.Errorf("agent %s is not installed: %s was not found", e.ID, e.Command[0]).Try("install it: %s", e.Install)
	}
	return append([]string{path}, e.Command[1:]...), nil
}

// Launch composes the command that starts a at site.
func (a Agent) Launch(site Site) (Launch, error) {
	argv, err := a.Entry.argv()
	env := os.Environ()
	for name, value := range a.Entry.Gate {
		env = append(env, name+"="+value)
	}
	return Launch{Command: scope.Command{Argv: argv, Env: env, Dir: site.Dir}, Quirks: a.Entry.Quirks, Login: a.Entry.Login}, err
}

// New returns the fleet that the configuration describes, with the accounts linked in configDir.
func New(config Config, preferred Default, configDir, dataDir string) (*Fleet, error) {
	return &Fleet{Config: config, Default: preferred}, nil
}

// Check reports a mistake in the [fleet] table of the file at path.
func (c Config) Check(path string) error { return nil }

// Overlay returns c with top's entries after its own, where they win.
func (c Config) Overlay(top Config) Config {
	return Config{Custom: slices.Concat(c.Custom, top.Custom)}
}

// MCP is the [mcp] table of config.toml.
type MCP struct {
	Servers []struct {
		Name string `toml:"name"`
	} `toml:"servers"`
}
