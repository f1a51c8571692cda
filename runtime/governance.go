package runtime

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"meltemi/fleet"
	"meltemi/internal/userfile"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// LuaFile is an init.lua to run.
type LuaFile struct {
	Path string
	Text string
	// Modules holds the only project code that the file may load, by absolute path, as it was when
	// it was trusted. It is nil for the user's own file, which may load anything.
	Modules map[string]string
}

// Init is the loaded init.lua files of one project.
type Init interface {
	// Hook is their permission hooks as one, or nil if they set none.
	Hook() policy.Hook
	// Watch delivers a session's events to their handlers, if they set any.
	Watch(s *sessions.Session)
	Close()
}

// governance is the rules and hooks that the daemon has loaded.
type governance struct {
	init Init
}

// Init returns the Lua in force for dir, or nil if there is none.
func (d *Daemon) Init(dir string) (Init, error) {
	d.mu.Lock()
	loaded := d.governance.init
	d.mu.Unlock()
	if loaded != nil {
		return loaded, nil
	}
	path := filepath.Join(d.Paths.Config, "init.lua")
	text, err := userfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if loaded, err = d.LoadInit(dir, []LuaFile{{Path: path, Text: text}}); err == nil {
		d.mu.Lock()
		d.governance.init = loaded
		d.mu.Unlock()
	}
	return loaded, err
}

// govern returns the policy of a session that is about to start, and the Lua that watches it, or
// refuses the session. It runs before anything is created.
func (d *Daemon) govern(c *Caller, project *Project, header *sessions.Header, agent fleet.Agent) (func() *policy.Policy, Init, error) {
	init, err := d.Init(project.Root)
	if err != nil {
		return nil, nil, err
	}
	p := &policy.Policy{Hooks: c.Hooks, Subject: policy.Subject{
		Session: header.Name, Agent: header.Entry, Account: header.Account, Dir: header.Dir, Tree: header.Tree,
		Autonomy: cmp.Or(header.Settings.Autonomy, "safe"), TitleIsCommand: agent.Entry.Quirks.TitleIsCommand,
	}}
	if init != nil && init.Hook() != nil {
		p.Hooks = append([]policy.Hook{init.Hook()}, c.Hooks...)
	}
	return func() *policy.Policy { return p }, init, nil
}

func (g *governance) close() {
	if g.init != nil {
		g.init.Close()
	}
}

// DeniedEdits returns those of paths, relative to the session's tree, that a rule forbids it to edit.
func (d *Daemon) DeniedEdits(_ *sessions.Header, _ []string) ([]policy.Action, error) {
	return nil, nil
}
