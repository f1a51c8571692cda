package runtime

import (
	"cmp"
	"context"
	"time"

	"meltemi/fleet"
	"meltemi/fleet/autonomy"
	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/runtime/access"
	"meltemi/runtime/project"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/store"
	"meltemi/runtime/work"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

const (
	// unattendedAskWait is how long a request waits in a process that has no terminal of its own.
	unattendedAskWait = 30 * time.Second
	// detachedIdle is how long a detached session stays open with nothing to do.
	detachedIdle = 30 * time.Minute
)

// Tuning is the flags of `session` that other verbs take too. The tags make flags, Lua options and
// socket parameters of the fields.
type Tuning struct {
	Model     string            `json:"model,omitzero" help:"model to use; no prompt is sent unless the agent takes it" complete:"model"`
	Effort    string            `json:"effort,omitzero" help:"reasoning effort, in the agent's own words" complete:"effort"`
	Provider  string            `json:"provider,omitzero" help:"a [[fleet.provider]] to point this launch at" complete:"provider"`
	Autonomy  autonomy.Level    `json:"autonomy,omitzero" help:"what happens to an action that no rule covers" enum:"read-only,safe,edits,sandboxed,autonomous"`
	Sandbox   sandbox.Mode      `json:"sandbox,omitzero" help:"whether a session with its own tree is sandboxed" enum:"auto,required,agent,off"`
	Here      bool              `json:"here,omitzero" help:"work in place, not in a worktree"`
	From      string            `json:"from,omitzero" help:"start from this branch, tag or commit, without your uncommitted files"`
	NoProject bool              `json:"no_project,omitzero" help:"use only the deny and ask rules of the project's own files"`
	Timeout   duration.Duration `json:"timeout,omitzero" help:"cancel a turn that takes longer"`
	AskWait   duration.Duration `json:"ask_wait,omitzero" help:"how long a request waits for allow or deny when nobody is watching"`
	MaxCost   float64           `json:"max_cost,omitzero" help:"stop once the cost that the agent reports passes this many dollars"`
	MaxTurns  int               `json:"max_turns,omitzero" help:"refuse prompts after this many"`
}

// Options describe a session to open.
type Options struct {
	Agent string
	Name  string
	Tuning
	// Stem replaces the agent's short name in a default session name.
	Stem string
	// DefaultAutonomy applies in place, when neither Autonomy, the profile nor the configuration sets a level.
	DefaultAutonomy autonomy.Level
	// Start, if set, is what a new worktree is made from, in place of the user's files as they are then.
	Start *worktree.Start
	// Isolated gives it a worktree even where the configuration has sessions work in place.
	Isolated bool
	// Unwatched says that the caller waits for the session to be ready before it shows anything.
	Unwatched bool
	// Adopt is the agent's own id of a conversation to continue.
	Adopt string
	// Drafting has the session work in place and write only the file or folder MayWrite, or nothing if
	// that is empty. The restriction goes in its header, so it holds across a resume too.
	Drafting bool
	MayWrite string
}

// run is a session that is about to start, for the first time or again.
type run struct {
	project   *project.Project
	agent     fleet.Agent
	header    *sessions.Header
	ownership *store.Ownership
	past      sessions.History
	restore   sessions.Governance // what governed the last run, and must govern this one
	files     work.Preparation
	sandbox   *sandbox.Sandbox // nil if it has none
	notes     []string         // said as it opens
	askWait   duration.Duration
	adopt     string
}

// Open starts a new session for c. It returns before the agent is up; Ready waits for that.
func (d *Daemon) Open(ctx context.Context, c *Caller, options Options) (_ *sessions.Session, err error) {
	if options.Name != "" {
		if err := store.CheckName(options.Name); err != nil {
			return nil, err
		}
	}
	r := run{askWait: options.AskWait, adopt: options.Adopt, files: work.Preparation{Start: options.Start}}
	if err := d.resolve(&r, c.Dir, options.Agent, options.NoProject); err != nil {
		return nil, err
	}
	if options.Drafting && r.agent.Entry.Level >= fleet.LevelHeadless {
		return nil, fault.UnknownAgent.Errorf("%s asks for no permissions, so it cannot be kept from your other files",
			r.agent.Name).
			Try("choose an agent of level 1 or 2; `fleet` lists them")
	}
	rights, err := access.RightsOf(c.Principal, d.Store)
	if err != nil {
		return nil, err
	}
	r.header = r.newHeader(c.Dir, options)
	r.header.Parents = rights.Parents()
	if err := d.claimNew(&r, options.Stem); err != nil {
		return nil, err
	}
	if err := d.situate(ctx, c, &r, options, rights); err != nil {
		r.ownership.Release()
		return nil, err
	}
	return d.start(c, r)
}

// situate settles where a new session works, what contains it, and so how much it may do unasked.
func (d *Daemon) situate(ctx context.Context, c *Caller, r *run, options Options, rights access.Rights) error {
	mode := cmp.Or(options.Sandbox, r.project.Config.Sandbox.Mode)
	if options.inPlace(r.project) && options.From != "" {
		return fault.Usage.Errorf("--from needs a worktree, and this session works in place").Try("leave out --from")
	}
	if !options.inPlace(r.project) {
		if mode.Tries() && r.agent.Entry.CanBeSandboxed() {
			go sandbox.Try() // its answer is ready sooner so
		}
		if err := d.Files.Isolate(ctx, r.header, options.From, &r.files); err != nil {
			return err
		}
	}
	if err := d.chooseSandbox(r, mode, d.canAsk(c, options)); err != nil {
		return err
	}
	if r.header.Settings.Autonomy == "" {
		usual := options.DefaultAutonomy
		if r.header.Worktree != nil {
			usual = autonomy.Sandboxed
		}
		r.header.Settings.Autonomy = rights.AtMost(usual)
	}
	return rights.RequireReach(r.header)
}

func (o Options) inPlace(p *project.Project) bool {
	needsWorktree := o.Isolated || o.From != ""
	return o.Here || o.Drafting || o.Adopt != "" || (p.Config.Sessions.InPlace() && !needsWorktree)
}

// resolve finds the run's project and agent.
func (d *Daemon) resolve(r *run, dir, agent string, noProject bool) (err error) {
	r.project, err = d.Projects.ForSession(dir, noProject)
	if err != nil {
		return err
	}
	r.files.Settings = r.project.Config.Worktrees()
	r.agent, err = cmp.Or(d.config.Agents, r.project.Fleet).Resolve(agent)
	return err
}

func (r *run) newHeader(dir string, options Options) *sessions.Header {
	level := cmp.Or(options.Autonomy, r.agent.Autonomy, r.project.Config.Sessions.Autonomy)
	if options.Drafting && options.MayWrite == "" {
		level = autonomy.ReadOnly
	}
	return &sessions.Header{
		Version:  sessions.FormatVersion,
		ID:       store.NewID(),
		Name:     options.Name,
		Created:  time.Now().Truncate(time.Millisecond),
		Agent:    r.agent.Name,
		Entry:    r.agent.Entry.ID,
		Level:    r.agent.Entry.Level,
		Account:  r.agent.Account,
		Project:  r.project.Root,
		Tree:     r.project.Root,
		Dir:      dir,
		MayWrite: options.MayWrite,
		Settings: sessions.Settings{
			Model:     cmp.Or(options.Model, r.agent.Model),
			Effort:    cmp.Or(options.Effort, r.agent.Effort),
			Provider:  cmp.Or(options.Provider, r.agent.Provider),
			Autonomy:  level,
			NoProject: options.NoProject,
			MaxCost:   options.MaxCost,
			MaxTurns:  options.MaxTurns,
			Timeout:   options.Timeout.Seconds(),
		},
	}
}

// claimNew takes the name that was asked for, or else makes one from stem.
func (d *Daemon) claimNew(r *run, stem string) error {
	server, err := d.Listen()
	if err != nil {
		return err
	}
	if r.header.Name == "" {
		r.ownership, err = d.Store.ClaimFresh(r.header, cmp.Or(stem, r.agent.Short), server.Endpoint())
	} else {
		r.ownership, err = d.Store.Claim(r.header, d.Store.LogOf(r.header), server.Endpoint())
	}
	return err
}

// Resumption is the options of a resume.
type Resumption struct {
	AskWait       duration.Duration `json:"ask_wait,omitzero" help:"on resume, how long a request waits when nobody is watching"`
	WithoutScript bool              `json:"without_script,omitzero" help:"on resume, drop the hooks and the budget of the script that ran the session" access:"person"`
}

// Resume starts an ended session again from its log alone: with the agent, account, settings and
// restrictions that it last had.
func (d *Daemon) Resume(c *Caller, found store.Found, how Resumption) (*sessions.Session, error) {
	server, err := d.Listen()
	if err != nil {
		return nil, err
	}
	r := run{askWait: how.AskWait}
	// The claim comes first, so that no other run can add to the log once it has been read.
	r.ownership, err = d.Store.Claim(found.Header, found.Log, server.Endpoint())
	if err != nil {
		return nil, err
	}
	if err := d.recall(c, &r, found); err != nil {
		r.ownership.Release()
		return nil, err
	}
	// The history stays as it was logged, so that the session sees what is dropped here, and logs that.
	r.restore = r.past.Governance
	if how.WithoutScript {
		r.restore.Scripts = nil
		r.restore.Budgets = nil
	}
	return d.start(c, r)
}

func (d *Daemon) recall(c *Caller, r *run, found store.Found) (err error) {
	r.past, err = found.Log.History()
	if err != nil {
		return err
	}
	r.header = r.past.Latest(*found.Header)
	if err := d.resolve(r, r.header.Project, r.header.Agent, r.header.Settings.NoProject); err != nil {
		return err
	}
	if r.agent.Entry.ID != r.header.Entry || r.agent.Account != r.header.Account {
		return fault.NotResumable.Errorf("%s ran on %s, and that name now means another agent or account",
			r.header.Name, r.header.Agent).
			Try("restore its profile, or open a new session")
	}
	if r.header.Sandboxed() { // its conversation is filed under the project's path, so it cannot go on without
		r.sandbox, err = d.Governor.NewSandbox(r.project, r.header, &r.agent, r.past.Granted)
		if err != nil {
			return err
		}
	}
	rights, err := access.RightsOf(c.Principal, d.Store)
	return cmp.Or(err, rights.RequireReach(r.header))
}
