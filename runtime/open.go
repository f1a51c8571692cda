package runtime

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"meltemi/fleet"
	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

const (
	// detachedAskWait is how long a request waits in a process that has no terminal of its own.
	detachedAskWait = 30 * time.Second
	// detachedIdle is how long a detached session stays open with nothing to do.
	detachedIdle = 30 * time.Minute
)

// Tuning is the flags of `session` that other verbs take too. The tags make flags, Lua options and
// socket parameters of the fields.
type Tuning struct {
	Model     string   `json:"model,omitzero" help:"model to use; no prompt is sent unless the agent takes it" complete:"model"`
	Effort    string   `json:"effort,omitzero" help:"reasoning effort, in the agent's own words" complete:"effort"`
	Provider  string   `json:"provider,omitzero" help:"a [[fleet.provider]] to point this launch at" complete:"provider"`
	Autonomy  string   `json:"autonomy,omitzero" help:"what happens to an action that no rule covers" enum:"read-only,safe,edits,autonomous"`
	Here      bool     `json:"here,omitzero" help:"work in place, not in a worktree"`
	NoProject bool     `json:"no_project,omitzero" help:"use only the deny and ask rules of the project's own files"`
	Timeout   Duration `json:"timeout,omitzero" help:"cancel a turn that takes longer"`
	AskWait   Duration `json:"ask_wait,omitzero" help:"how long a request waits for allow or deny when nobody is watching"`
	MaxCost   float64  `json:"max_cost,omitzero" help:"stop once the cost that the agent reports passes this many dollars"`
	MaxTurns  int      `json:"max_turns,omitzero" help:"refuse prompts after this many"`
}

// Options describe a session to open.
type Options struct {
	Agent string
	Name  string
	Tuning
	// Stem replaces the agent's short name in a default session name.
	Stem string
	// DefaultAutonomy applies when neither Autonomy, the profile nor the configuration sets a level.
	DefaultAutonomy string
	// Base is the snapshot that a new worktree starts from; empty takes one now.
	Base string
	// Adopt is the agent's own id of a conversation to continue.
	Adopt string
	// MayWrite is the header's; see OpenConfined.
	MayWrite string

	repo *worktree.Repo // set once place has opened it
}

// Open starts a new session for c. It returns before the agent is up; Ready waits for that.
func (d *Daemon) Open(c *Caller, options Options) (*sessions.Session, error) {
	if options.Name != "" {
		if err := checkName(options.Name); err != nil {
			return nil, err
		}
	}
	project, agent, err := d.resolve(c.Dir, options.Agent, options.NoProject)
	if err != nil {
		return nil, err
	}
	header := &sessions.Header{
		Version:  sessions.FormatVersion,
		ID:       newID(),
		Name:     options.Name,
		Created:  time.Now().Truncate(time.Millisecond),
		Agent:    agent.Name,
		Entry:    agent.Entry.ID,
		Level:    agent.Entry.Level,
		Account:  agent.Account,
		Project:  project.Root,
		Tree:     project.Root,
		Dir:      c.Dir,
		MayWrite: options.MayWrite,
		Settings: sessions.Settings{
			Model:    cmp.Or(options.Model, agent.Model),
			Effort:   cmp.Or(options.Effort, agent.Effort),
			Provider: cmp.Or(options.Provider, agent.Provider),
			Autonomy: cmp.Or(options.Autonomy, agent.Autonomy, project.Config.Sessions.Autonomy,
				options.DefaultAutonomy),
			NoProject: options.NoProject,
			MaxCost:   options.MaxCost,
			MaxTurns:  options.MaxTurns,
			Timeout:   time.Duration(options.Timeout).Seconds(),
		},
	}
	endpoint, err := d.Listen()
	if err != nil {
		return nil, err
	}
	var name *claim.Claim
	if header.Name == "" {
		name, err = d.claimFreshName(header, cmp.Or(options.Stem, agent.Short), endpoint)
	} else {
		name, err = d.claimName(header, d.logPath(header), endpoint)
	}
	if err != nil {
		return nil, err
	}
	if err := d.place(c, project, header, &options); err != nil {
		name.Release()
		return nil, err
	}
	return d.start(c, launching{project, agent, header, d.logPath(header), name, endpoint, options})
}

// Resume starts an ended session again, on the same account and with the settings it last had.
// Of options, only AskWait applies.
func (d *Daemon) Resume(c *Caller, found Found, options Options) (*sessions.Session, error) {
	header := *found.Header
	project, agent, err := d.resolve(header.Project, header.Agent, header.Settings.NoProject)
	if err != nil {
		return nil, err
	}
	if agent.Entry.ID != header.Entry || agent.Account != header.Account {
		return nil, sessions.NotResumable.Errorf("%s ran on %s, and that name now means another agent or account",
			header.Name, header.Agent).
			Try("restore its profile, or open a new session")
	}
	past, err := found.Log.History()
	if err != nil {
		return nil, err
	}
	header.Settings = past.Settings
	endpoint, err := d.Listen()
	if err != nil {
		return nil, err
	}
	name, err := d.claimName(&header, found.Log, endpoint)
	if err != nil {
		return nil, err
	}
	return d.start(c, launching{project, agent, &header, found.Log, name, endpoint, options})
}

func (d *Daemon) resolve(dir, name string, noProject bool) (*Project, fleet.Agent, error) {
	project, err := d.projectForSession(dir, noProject)
	if err != nil {
		return nil, fleet.Agent{}, err
	}
	agent, err := cmp.Or(d.Agents, project.Fleet).Resolve(name)
	return project, agent, err
}

// launching is a session that has its name and its place.
type launching struct {
	project  *Project
	agent    fleet.Agent
	header   *sessions.Header
	log      sessions.Log
	name     *claim.Claim
	endpoint string
	options  Options
}

// start is the one way a session starts. It takes over the claim on the name.
func (d *Daemon) start(c *Caller, l launching) (s *sessions.Session, err error) {
	release := sync.OnceFunc(l.name.Release)
	defer func() {
		if err != nil {
			release()
		}
	}()
	header := l.header
	settings := l.header.Settings
	config := l.project.Config
	spec := sessions.Spec{
		Log: l.log, Adopt: l.options.Adopt, Budget: c.Budget, Announced: d.Announced(header.Agent),
		HandshakeWait: config.Sessions.HandshakeWait.Or(defaultHandshakeWait), LeverWait: config.Sessions.leverWait(),
		Asking: sessions.Asking{Wait: time.Duration(l.options.AskWait), NextID: d.nextRequestID, Attended: d.Attended},
		Changed: func(summary sessions.Summary) {
			if summary.State.Live() {
				_ = l.name.Publish(Live{summary, l.log, l.endpoint}) // only listings depend on it
			} else {
				release()
			}
			if d.OnChange != nil {
				d.OnChange(summary)
			}
		},
	}
	if d.Role == RoleDetached || d.Role == RoleServe || d.Role == RoleBridge {
		spec.Asking.Wait = l.options.AskWait.Or(detachedAskWait)
		spec.Asking.Offer = d.offerToShells
	}
	if d.Role == RoleDetached {
		spec.IdleClose = detachedIdle
	}
	var init Init
	spec.Policy, init, err = d.govern(c.confinedBy(header), l.project, header, l.agent)
	if err != nil {
		return nil, err
	}
	spec.Launch, err = l.agent.Launch(fleet.Site{
		Dir:      header.Dir,
		Tree:     header.Tree,
		Project:  header.Project,
		Isolated: header.Worktree != nil,
		Trusted:  l.project.Trusted,
		Model:    settings.Model,
		Effort:   settings.Effort,
		Provider: settings.Provider,
		Autonomy: settings.Autonomy,
		MCP:      config.MCP,
	})
	if err != nil {
		return nil, err
	}
	if header.Worktree != nil {
		spec.Launch.Command.Env = worktree.Confined(spec.Launch.Command.Env)
	}
	if err := os.MkdirAll(filepath.Dir(string(l.log)), 0o700); err != nil {
		return nil, err
	}
	spec.Workspace, err = d.workspace(l.project, header, l.options)
	if err != nil {
		return nil, err
	}
	spec.Header = *header
	s, err = sessions.Start(spec)
	if err != nil {
		return nil, errors.Join(err, spec.Workspace.Close())
	}
	d.Sessions() // forgets those that have ended
	d.mu.Lock()
	closed := d.closed
	d.sessions = append(d.sessions, s)
	d.mu.Unlock()
	if closed {
		s.Close()
		return nil, errShuttingDown
	}
	if init != nil {
		init.Watch(s)
	}
	if c.Opened != nil {
		c.Opened(s)
	}
	if d.OnSession != nil {
		d.OnSession(s)
	}
	return s, nil
}

var errShuttingDown = fault.Refused.Errorf("this meltemi is shutting down").Try("run the command again")

// Ask sends a prompt and waits for its turn to end, showing it to c and taking c's answers to its requests.
func (d *Daemon) Ask(
	c *Caller, s *sessions.Session, prompt sessions.Prompt, timeout time.Duration,
) (sessions.Result, error) {
	if c.Attended {
		defer s.Attend()()
	}
	turn, err := s.Enqueue(prompt, timeout)
	if errors.Is(err, sessions.ErrEnding) {
		// A session that fails to open does so at once, perhaps before its first prompt is queued.
		<-s.Done()
		err = cmp.Or(s.Ready(c.Context), err)
	}
	if err != nil {
		return s.Header().Blank(), err
	}
	return s.Await(c.Context, turn, c.Sink)
}
