// Package machine is about the agents on this machine, outside any session: whether they are ready,
// signing them in, and asking them what they offer.
package machine

import (
	"context"
	"os"
	"time"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/project"
	"meltemi/runtime/runner"
	"meltemi/sessions"
)

// Machine is this machine, as one caller finds it.
type Machine struct {
	Daemon *runtime.Daemon
	Caller *runtime.Caller
}

func (m Machine) project() (*project.Project, error) { return m.Daemon.Projects.Load(m.Caller.Dir) }

// probe is an agent to be asked about itself.
type probe struct {
	fleet.Agent
	project   *project.Project
	site      fleet.Site
	wait      time.Duration // for each answer
	announced sessions.Announced
}

// probe places the agent called name in an empty folder, where no project's settings reach it.
func (m Machine) probe(name string) (*probe, error) {
	current, err := m.project()
	if err != nil {
		return nil, err
	}
	agent, err := current.Fleet.Resolve(name)
	if err != nil {
		return nil, err
	}
	p := &probe{
		Agent:     agent,
		project:   current,
		site:      fleet.Site{Dir: m.Daemon.Store.InData("empty")},
		wait:      current.Config.Sessions.ForHandshake(),
		announced: m.Daemon.Store.Announced(agent.Name),
	}
	if agent.Provider != "" {
		p.site.Provider = agent.Provider
		p.site.Model = agent.Model
	}
	return p, os.MkdirAll(p.site.Dir, 0o700)
}

// enter moves the agent to a folder of its project, under the same gate as a session there.
func (p *probe) enter(dir string) {
	p.site.Dir = dir
	p.site.Project = p.project.Root
	p.site.Trusted = p.project.Trusted
}

// start starts the agent. heard is as for sessions.Inquire. The caller must Close the result.
func (p *probe) start(ctx context.Context, heard func(line string)) (*sessions.Inquiry, error) {
	if p.Entry.Level == fleet.LevelHeadless {
		return nil, fault.Refused.Errorf("%s is a level 3 agent, which cannot be asked about itself", p.Name).
			Try("ask its own program")
	}
	launch, err := p.Launch(p.site)
	if err != nil {
		return nil, err
	}
	return sessions.Inquire(ctx, p.Name, launch, runner.Runner{}.Start, p.wait, heard)
}

// offer returns the options that the agent announces for a new conversation, and remembers them.
func (p *probe) offer(ctx context.Context) (sessions.Options, error) {
	agent, err := p.start(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer agent.Close()
	options, err := agent.Offer(ctx)
	p.announced.Write(options)
	return options, err
}

// NativeSessions lists an agent's own sessions in the caller's folder.
func (m Machine) NativeSessions(ctx context.Context, name string) ([]sessions.Summary, error) {
	p, err := m.probe(name)
	if err != nil {
		return nil, err
	}
	p.enter(m.Caller.Dir)
	agent, err := p.start(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer agent.Close()
	all, err := agent.Conversations(ctx)
	for i := range all {
		all[i].Account = p.Account
		all[i].Project = p.project.Root
	}
	return all, err
}
