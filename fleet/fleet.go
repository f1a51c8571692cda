package fleet

import (
	"cmp"
	"path/filepath"
	"slices"
	"sync"

	"meltemi/fleet/autonomy"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/internal/redact"
)

// Fleet is every agent that can be named in one project.
type Fleet struct {
	Config  Config
	Default Default
	// Root is the folder that a relative path in a command starts from; by default, the current one.
	Root string

	configDir, dataDir string
	linked             []Profile
	imported           func() ([]Imported, error)
}

// New returns the fleet that the configuration describes, with the accounts linked in configDir.
func New(config Config, preferred Default, configDir, dataDir string) (*Fleet, error) {
	f := &Fleet{Config: config, Default: preferred, configDir: configDir, dataDir: dataDir}
	f.imported = sync.OnceValues(f.readRegistry)
	var err error
	f.linked, err = f.readLinks()
	return f, err
}

// Agent is a resolved name.
type Agent struct {
	Name                    string         // the id or profile name, which resolves to this agent again on resume
	Short                   string         // the stem of its sessions' default names
	Account                 string         // the profile, if Name is one
	Autonomy                autonomy.Level // the profile's level, if it sets one
	Model, Effort, Provider string         // the profile's, if it sets them
	Entry                   Entry

	env   map[string]string // the profile's, unexpanded
	fleet *Fleet
}

// literalName is the name of the agent that agent.command launches.
const literalName = "agent.command"

// profiles returns the linked accounts and the hand-written profiles, which win.
func (f *Fleet) profiles() []Profile { return winners(slices.Concat(f.linked, f.Config.Profile)) }

// entry finds an agent that is not a profile, by id or alias.
func (f *Fleet) entry(name string) (Entry, error) {
	if name == literalName && len(f.Default.Command) > 0 {
		return gated(Entry{
			ID:      literalName,
			Alias:   "agent",
			Name:    filepath.Base(f.Default.Command[0]),
			Level:   LevelNative,
			Command: f.Default.Command,
			Source:  SourceCustom,
		}), nil
	}
	l, inCatalog := listed(name)
	if custom, ok := lastNamed(f.Config.Custom, cmp.Or(l.ID, name)); ok {
		return custom.entry(), nil
	}
	if inCatalog {
		return l, nil
	}
	imported, err := f.imported()
	if err != nil {
		return Entry{}, err
	}
	if i := slices.IndexFunc(imported, func(r Imported) bool { return r.ID == name }); i >= 0 {
		return imported[i].entry(f.dataDir), nil
	}
	if p, ok := lastNamed(f.profiles(), name); ok {
		return Entry{}, fault.UnknownAgent.Errorf("%s is a profile, not an agent", name).
			Try("name the agent itself; that profile's is %s", p.Agent)
	}
	known := f.Names()
	for _, l := range Catalog() {
		known = append(known, l.Alias)
	}
	remedy, found := fault.Nearest(name, known)
	if !found {
		remedy = "`meltemi fleet` lists the agents and profiles"
	}
	return Entry{}, fault.UnknownAgent.Errorf("unknown agent %q", name).Try("%s", remedy)
}

// Names lists every name that resolves, aliases aside: profiles, custom agents, the catalog, the registry.
func (f *Fleet) Names() (names []string) {
	seen := map[string]bool{}
	add := func(name string) {
		if !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	for _, p := range f.profiles() {
		add(p.Name)
	}
	if len(f.Default.Command) > 0 {
		add(literalName)
	}
	for _, c := range f.Config.Custom {
		add(c.ID)
	}
	for _, l := range Catalog() {
		add(l.ID)
	}
	imported, _ := f.imported() // Rows reports a damaged file
	for _, r := range imported {
		add(r.ID)
	}
	return names
}

// Installed lists the agents and profiles that can hold a session now, the demo agent aside.
func (f *Fleet) Installed() []string {
	return slices.DeleteFunc(f.Names(), func(name string) bool {
		_, err := f.Resolve(name)
		return err != nil || name == Demo
	})
}

// Lookup finds the agent or profile called name, or the configured one if name is empty, whether or
// not it is installed.
func (f *Fleet) Lookup(name string) (Agent, error) {
	if name == "" && len(f.Default.Command) > 0 {
		name = literalName
	}
	name = cmp.Or(name, f.Default.ID)
	if name == "" {
		return Agent{}, f.noneNamed()
	}
	p, isProfile := lastNamed(f.Config.Profile, name)
	if !isProfile {
		p, isProfile = lastNamed(f.linked, name)
	}
	if !isProfile {
		e, err := f.entry(name)
		return Agent{Name: e.ID, Short: e.Alias, Entry: e, fleet: f}, err
	}
	e, err := f.entry(p.Agent)
	if err != nil {
		return Agent{}, fault.UnknownAgent.Errorf("profile %s: %w", name, err).
			Try("correct its agent; `meltemi fleet` lists them")
	}
	return Agent{
		Name: name, Short: name, Account: name, Entry: e, env: p.Env, fleet: f,
		Autonomy: p.Autonomy, Model: p.Model, Effort: p.Effort, Provider: p.Provider,
	}, nil
}

func (f *Fleet) noneNamed() error {
	err := fault.UnknownAgent.Errorf("no agent was named, and none is configured")
	if installed := f.Installed(); len(installed) > 0 {
		return err.Try("pass --agent with one of %s, or set agent.id in config.toml", prose.List(installed))
	}
	return err.Try("`meltemi fleet` says how to install one; --agent demo tries the scripted one")
}

// Resolve is Lookup for an agent that must be able to start. It never substitutes another.
func (f *Fleet) Resolve(name string) (Agent, error) {
	agent, err := f.Lookup(name)
	if err == nil {
		_, err = agent.startable()
	}
	return agent, err
}

func (a Agent) host() host { return thisHost(a.fleet.Root) }

// Detect looks for the agent's programs, afresh.
func (a Agent) Detect() Detection { return a.host().detect(a.Entry) }

// startable returns the layers of an agent that Meltemi can start.
func (a Agent) startable() ([]Layer, error) {
	if a.Entry.Level == LevelArtifacts {
		return nil, fault.Refused.Errorf("%s is a level 4 agent, which Meltemi does not start", a.Name).
			Try("`meltemi project` writes the project's context to AGENTS.md, where %s reads it", a.Entry.Name)
	}
	found := a.Detect()
	if err := found.obstacle(a.Entry); err != nil {
		return nil, err
	}
	return found.Layers, nil
}

// Secrets returns the credentials in this process's environment: the variables that look like credentials, and
// those that the configuration uses as such, whatever their names.
func (f *Fleet) Secrets(mcp MCP) redact.Secrets {
	var x expander
	for _, custom := range f.Config.Custom {
		x.expandAll(custom.Env)
	}
	for _, profile := range f.profiles() {
		x.expandAll(profile.Env)
	}
	for _, provider := range f.Config.Provider {
		x.expand("key", provider.Key)
	}
	for _, server := range mcp.Servers {
		x.expandAll(server.Env)
		x.expandAll(server.Headers)
	}
	return redact.New(append(x.secrets, inherited().secrets()...)...)
}
