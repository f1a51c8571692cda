// Package sandbox says what a sandboxed session sees and may reach, and keeps its processes to that.
//
// A Sandbox is one session's: its folders, its grants and its policy. A Run is one process tree inside it: the
// agent, a check, or a hook. Every run has namespaces of its own, which package enclosure drives.
package sandbox

import (
	"os"
	"slices"
	"sync"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/sessions"
	"meltemi/sessions/grant"
	"meltemi/sessions/policy"
)

// Settings is the [sandbox] table of config.toml.
type Settings struct {
	Mode   Mode     `toml:"mode"`
	Grants []string `toml:"grants"`
	Hide   []string `toml:"hide"`
}

// Config is what a session's sandbox is made from.
type Config struct {
	Place
	Name     string // the session's, for what is said of it
	Settings Settings
	// Granted is what the session itself has been granted.
	Granted grant.Set
	// Agent is the footprint of the account that runs inside. It is empty for a check, which gets no login.
	Agent fleet.Footprint
	// Logins are those of every agent and account.
	Logins []string
	// Policy returns the session's policy in force.
	Policy func() *policy.Policy
	// Conceal, if set, keeps the agent's git from taking files that are hidden from it for changed.
	// Their paths are relative to the tree.
	Conceal func(paths []string) error
	// OnPorts, if set, is told of those that are forwarded for a command on the person's terminal.
	OnPorts func([]sessions.Port)
}

// Sandbox is one session's. Its methods are safe for concurrent use.
type Sandbox struct {
	Config
	home       string // empty if the user has none
	configured grant.Set
	hide       []string
	revealed   []string // what is shown of the folders that are private
	layout     func() layout
	sources    func() grant.Set

	mu    sync.Mutex // guards Granted, and this
	saved grant.Set  // by `grant --always`
}

// New returns a session's sandbox. It creates nothing.
func New(config Config) (_ *Sandbox, err error) {
	s := &Sandbox{Config: config, home: Home()}
	where := grant.Where{Home: s.home, Dir: config.Project}
	s.saved, err = savedFor(config.Paths, where)
	if err != nil {
		return nil, err
	}
	s.configured, s.hide, err = config.Settings.parse(where)
	if err != nil {
		return nil, err
	}
	s.revealed = s.toReveal()
	s.layout = sync.OnceValue(s.compose)
	s.sources = func() grant.Set { return packageSources(s.home) }
	return s, nil
}

// Home returns the user's home folder, or nothing if they have none to speak of.
func Home() string {
	home, err := os.UserHomeDir()
	if err != nil || !fspath.Exists(home) || fspath.Canonical(home) == "/" {
		return ""
	}
	return fspath.Canonical(home)
}

// Check reports a mistake in the table of the file at path.
func (s Settings) Check(path string) error {
	_, _, err := s.parse(grant.Where{Home: "/", Dir: "/"})
	if err == nil {
		err = s.Mode.check()
	}
	if mistake := fault.From(err); mistake != nil {
		return fault.Config.Errorf("%s: [sandbox]: %s", path, mistake.Message).Try("%s", mistake.Remedy)
	}
	return nil
}

// Overlay returns s with what top sets. The lists add up.
func (s Settings) Overlay(top Settings) Settings {
	if top.Mode != "" {
		s.Mode = top.Mode
	}
	s.Grants = slices.Concat(s.Grants, top.Grants)
	s.Hide = slices.Concat(s.Hide, top.Hide)
	return s
}

func (s Settings) parse(where grant.Where) (granted grant.Set, hidden []string, err error) {
	for _, text := range s.Grants {
		thing, err := where.Parse(text)
		if err != nil {
			return nil, nil, err
		}
		granted = granted.With(thing)
	}
	for _, text := range s.Hide {
		thing, _ := where.Parse(text)
		kind, path := thing.Split()
		if kind != grant.Readable {
			return nil, nil, fault.Config.Errorf("hide takes paths, and %q is none", text).
				Try("start it with /, ~/ or ./")
		}
		hidden = append(hidden, path)
	}
	return granted, hidden, nil
}

// Standing returns what every session of the project has.
func (s *Sandbox) Standing() grant.Set {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.configured.With(s.saved...)
}

// Configured returns the part of that which is in config.toml.
func (s *Sandbox) Configured() grant.Set { return s.configured }

// Own returns what the session itself has been granted.
func (s *Sandbox) Own() grant.Set {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Granted
}

func (s *Sandbox) setOwn(granted grant.Set) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Granted = granted
}

func (s *Sandbox) grants() grant.Set { return s.Standing().With(s.Own()...) }

// Wanted lists the bundles that the agent needs in order to start at all, and lacks.
func (s *Sandbox) Wanted() (wanted grant.Set) {
	for _, name := range grant.BundleNames() {
		if s.Agent.Bundles[name] != "" && s.Lacks(grant.Thing(name)) {
			wanted = append(wanted, grant.Thing(name))
		}
	}
	return wanted
}
