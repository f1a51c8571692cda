package runtime

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"meltemi/fleet"
	"meltemi/internal/duration"
	"meltemi/runtime/govern"
	"meltemi/runtime/runner"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/wire"
	"meltemi/sessions"
)

// start is the one way a session starts. It takes over the run's claim on its name.
func (d *Daemon) start(c *Caller, r run) (*sessions.Session, error) {
	governed, err := d.Governor.Prepare(govern.Run{
		Project: r.project,
		Header:  r.header,
		Entry:   &r.agent.Entry,
		By:      c.Principal,
		Terms:   c.Terms,
		Sandbox: r.sandbox,
		Earlier: r.restore,
	})
	if err != nil {
		r.ownership.Release()
		return nil, err
	}
	o := &owned{governed: governed, sandbox: r.sandbox}
	o.Session, err = d.assemble(r, o)
	if err != nil {
		governed.End()
		r.ownership.Release()
		return nil, err
	}
	governed.Begin(o.Session)
	if c.Opened != nil {
		c.Opened(o.Session)
	}
	c.show(d.local(c, o), true)
	accepted := d.own(o)
	o.Start()
	if !accepted {
		o.Close()
		return nil, errShuttingDown
	}
	return o.Session, nil
}

// assemble makes the session, its launch and its files. Whatever can refuse comes before anything is created.
func (d *Daemon) assemble(r run, o *owned) (_ *sessions.Session, err error) {
	config := sessions.Config{
		Header:        *r.header,
		Log:           r.ownership.Log,
		Past:          r.past,
		Start:         d.config.StartAgent,
		Adopt:         r.adopt,
		Policy:        o.governed.Policy,
		Budgets:       o.governed.Budgets,
		Announced:     d.Store.Announced(r.header.Agent),
		HandshakeWait: r.project.Config.Sessions.ForHandshake(),
		LeverWait:     r.project.Config.Sessions.ForLevers(),
		Changed: func(summary sessions.Summary) {
			r.ownership.Publish(summary)
			d.watchers.tell(o, summary)
		},
	}
	d.fitToRole(&config, r.askWait)
	config.Launch, err = r.launch()
	if err != nil {
		return nil, err
	}
	var live *sandbox.Live
	switch processes := d.Files.Runner(r.header); {
	case r.sandbox != nil:
		live = d.enliven(&r, config.Launch)
		config.Sandbox = live
		config.Start = processes.StartIn(live)
	case config.Start == nil:
		config.Start = processes.Start
	}
	if err := os.MkdirAll(filepath.Dir(string(config.Log)), 0o700); err != nil {
		return nil, err
	}
	config.Workspace, err = d.Files.Workspace(r.header, r.files)
	if err != nil {
		return nil, err
	}
	s, err := sessions.New(config)
	if err != nil {
		return nil, errors.Join(err, config.Workspace.Close())
	}
	if live != nil {
		live.Session = s
	}
	return s, nil
}

// fitToRole says how the session reaches a person from this kind of process, and how long it stays.
func (d *Daemon) fitToRole(config *sessions.Config, askWait duration.Duration) {
	role := d.currentRole()
	config.Asking = sessions.Asking{
		Wait:     time.Duration(askWait),
		Attended: role == wire.RoleShell,
		NextID:   d.Store.NextRequestID,
	}
	if role.HasNoTerminal() {
		config.Asking.Wait = askWait.Or(unattendedAskWait)
	}
	if role == wire.RoleDetached {
		config.IdleClose = detachedIdle
	}
}

func (r *run) launch() (fleet.Launch, error) {
	header := r.header
	var checkout string
	if r.sandbox != nil {
		checkout = r.sandbox.Checkout()
	}
	launch, err := r.agent.Launch(fleet.Site{
		Checkout: checkout,
		Dir:      header.Dir,
		Tree:     header.Tree,
		Project:  header.Project,
		Isolated: header.Worktree != nil,
		Trusted:  r.project.Trusted,
		Model:    header.Settings.Model,
		Effort:   header.Settings.Effort,
		Provider: header.Settings.Provider,
		Autonomy: header.Settings.Autonomy,
		MCP:      r.project.Config.MCP,
	})
	if header.Worktree != nil {
		launch.Command.Env = runner.WithoutGitRedirects(launch.Command.Env)
	}
	launch.Notes = append(r.notes, launch.Notes...)
	return launch, err
}
