package runtime

import (
	"context"
	"os"
	"time"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/sessions"
)

// Announced returns the cache of what the agent or profile called name last announced.
func (d *Daemon) Announced(name string) sessions.Announced {
	return sessions.Announced(d.Paths.InData("announced", ProjectKey(name)+".json"))
}

// Subject is an agent to be asked about itself, outside any session.
type Subject struct {
	fleet.Agent
	Site fleet.Site
	Wait time.Duration // for each answer
}

// Subject places the agent called name in an empty folder, where no project's settings reach it.
func (d *Daemon) Subject(project *Project, name string) (Subject, error) {
	agent, err := project.Fleet.Resolve(name)
	if err != nil {
		return Subject{}, err
	}
	s := Subject{
		Agent: agent,
		Site:  fleet.Site{Dir: d.Paths.InData("empty")},
		Wait:  project.Config.Sessions.HandshakeWait.Or(defaultHandshakeWait),
	}
	if agent.Provider != "" {
		s.Site.Provider = agent.Provider
		s.Site.Model = agent.Model
	}
	return s, os.MkdirAll(s.Site.Dir, 0o700)
}

// Enter moves the subject to dir, under the same gate as a session of project.
func (s *Subject) Enter(project *Project, dir string) {
	s.Site.Dir = dir
	s.Site.Project = project.Root
	s.Site.Trusted = project.Trusted
}

// Inquire starts the subject. heard is as for sessions.Inquire. The caller must Close the result.
func (s *Subject) Inquire(ctx context.Context, heard func(line string)) (*sessions.Inquiry, error) {
	if s.Entry.Level == fleet.LevelHeadless {
		return nil, fault.Refused.Errorf("%s is a level 3 agent, which cannot be asked about itself", s.Name).
			Try("ask its own program")
	}
	launch, err := s.Launch(s.Site)
	if err != nil {
		return nil, err
	}
	return sessions.Inquire(ctx, s.Name, launch, s.Wait, heard)
}

// Offer returns the options that the subject announces for a new conversation.
func (s *Subject) Offer(ctx context.Context) (sessions.Options, error) {
	agent, err := s.Inquire(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer agent.Close()
	return agent.Offer(ctx)
}
