// Package project finds the project that a folder is in, and reads what is in force there: the
// configuration, the rules and the Lua, the project's own as far as they are trusted.
package project

import (
	"path/filepath"
	"slices"
	"strings"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/internal/redact"
	"meltemi/internal/userfile"
	"meltemi/runtime/store"
	"meltemi/sessions/policy"
)

// The files that the config folder and a project's folder may each hold.
const (
	projectFolder   = ".meltemi"
	configFile      = "config.toml"
	permissionsFile = "permissions.toml"
	initFile        = "init.lua"
)

// Loader reads projects, afresh each time.
type Loader struct{ Paths store.Paths }

// Project is the configuration in force in one project.
type Project struct {
	Root   string
	Config Config
	Fleet  *fleet.Fleet
	// Trusted says that all its files, the agents' own settings too, are as `trust` recorded them.
	Trusted bool
	// Untrusted lists the files, relative to Root, that wait for `trust`.
	Untrusted []string

	configDir string
	files     ownFiles // as they were read, once, for both the hash and the use
	// inForce says that its own files apply whole, and not only their deny and ask rules.
	inForce bool
}

// Load reads the configuration for dir. An untrusted project's own is left out.
func (l Loader) Load(dir string) (*Project, error) { return l.LoadAs(dir, false) }

// LoadAs is like Load, but with noProject it treats even a trusted project as untrusted.
func (l Loader) LoadAs(dir string, noProject bool) (*Project, error) {
	p := l.at(dir)
	path := filepath.Join(l.Paths.Config, configFile)
	text, err := userfile.ReadOptional(path)
	if err != nil {
		return nil, err
	}
	if err := p.overlayConfig(path, text); err != nil {
		return nil, err
	}
	if err := l.checkTrust(p); err != nil {
		return nil, err
	}
	if noProject {
		p.Trusted = false
		p.inForce = false
	}
	if text, found := p.files[configFile]; found && p.inForce {
		if err := p.overlayConfig(p.ownPath(configFile), text); err != nil {
			return nil, err
		}
	}
	p.Fleet, err = fleet.New(p.Config.Fleet, p.Config.Agent, l.Paths.Config, l.Paths.Data)
	if err != nil {
		return nil, err
	}
	p.Fleet.Root = p.Root
	return p, nil
}

func (l Loader) at(dir string) *Project {
	return &Project{Root: l.Root(dir), configDir: l.Paths.Config}
}

func (p *Project) ownPath(name string) string {
	return filepath.Join(p.Root, projectFolder, filepath.FromSlash(name))
}

func (p *Project) overlayConfig(path, text string) error {
	config, err := parseConfig(path, text)
	if err != nil {
		return err
	}
	p.Config = p.Config.overlay(config)
	return nil
}

// ForSession is LoadAs for a session that is about to start. It may refuse an untrusted project.
func (l Loader) ForSession(dir string, noProject bool) (*Project, error) {
	p, err := l.LoadAs(dir, noProject)
	if err != nil || noProject || p.inForce {
		return p, err
	}
	waiting := slices.DeleteFunc(slices.Clone(p.Untrusted), func(name string) bool {
		return !strings.HasPrefix(name, projectFolder+"/")
	})
	if len(waiting) == 0 {
		return p, nil
	}
	if _, err := policy.Parse(p.ownPath(permissionsFile), p.files[permissionsFile]); err != nil {
		return nil, err // neither remedy would help
	}
	return nil, fault.NotTrusted.Errorf("this project has untrusted files that could run code or grant rights: %s",
		prose.List(waiting)).
		Try("`meltemi trust` shows them and accepts them;\n--no-project uses only the project's deny and ask rules")
}

// Secrets returns the credentials in this process's environment, as far as dir's configuration can be read.
func (l Loader) Secrets(dir string) redact.Secrets {
	p, err := l.Load(dir)
	if err != nil {
		return new(fleet.Fleet).Secrets(fleet.MCP{})
	}
	return p.Fleet.Secrets(p.Config.MCP)
}
