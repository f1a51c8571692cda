package method

import (
	"cmp"

	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// open gets the session that implements the change. Unlanded work is carried on: by its own session
// where that is live here or can resume as asked, and otherwise by a new one that inherits it.
// release closes the session, unless it was open already.
func (im *implementer) open(agent Staffing, at site) (release func(), err error) {
	release = func() {}
	daemon := im.project.daemon
	caller := *im.caller
	caller.Dir = im.project.Root
	var found runtime.Found
	if at.header != nil {
		found, err = daemon.At(at.log)
		if err != nil {
			return release, err
		}
	}
	same := at.header != nil && continues(at.header, agent)
	switch {
	case found.Local != nil && same:
		im.session = found.Local
		return release, cmp.Or(daemon.CheckReach(&caller, at.header), im.settleIn())
	case !found.Ended():
		return release, runtime.NameTaken.Errorf("the session %s is open", at.header.Name).
			Try("`close %s` first; its work is kept", at.header.Name)
	case same && at.unlanded && at.ref == at.header.Name:
		im.session, err = daemon.Resume(&caller, found, runtime.Options{Tuning: agent.Tuning})
		if err == nil {
			err = im.settleIn()
			if err == nil {
				return im.session.Close, nil
			}
			im.session.Close()
		}
		if !sessions.NotResumable.Is(err) {
			return release, err
		}
	}
	agent = agent.inheriting(at.header)
	if at.unlanded && agent.Agent == at.header.Agent {
		agent.Autonomy = cmp.Or(agent.Autonomy, at.header.Settings.Autonomy)
	}
	options := runtime.Options{
		Agent:           agent.Agent,
		Name:            sessionName(im.Name),
		Tuning:          agent.Tuning,
		DefaultAutonomy: policy.Edits,
	}
	if at.unlanded {
		if options.Here {
			return release, fault.Usage.Errorf("%s has work in a worktree", im.Name).
				Try("leave out --here, or `land %s` first", at.ref)
		}
		options.Base, _, err = at.work.Span(caller.Context)
		if err != nil {
			return release, err
		}
	}
	im.session, err = daemon.Open(&caller, options)
	if err != nil {
		return release, err
	}
	err = im.settleIn()
	if err == nil && at.unlanded {
		err = im.work.Inherit(caller.Context, at.work)
	}
	return im.session.Close, err
}

// continues reports whether a session is as asked; what is not asked for stays as it was.
func continues(h *sessions.Header, a Staffing) bool {
	was := h.Settings
	asked := sessions.Settings{
		Model:     cmp.Or(a.Model, was.Model),
		Effort:    cmp.Or(a.Effort, was.Effort),
		Provider:  cmp.Or(a.Provider, was.Provider),
		Autonomy:  cmp.Or(a.Autonomy, was.Autonomy),
		NoProject: a.NoProject || was.NoProject,
		Timeout:   was.Timeout,
		MaxCost:   cmp.Or(a.MaxCost, was.MaxCost),
		MaxTurns:  cmp.Or(a.MaxTurns, was.MaxTurns),
	}
	return asked == was && cmp.Or(a.Agent, h.Agent) == h.Agent && (!a.Here || h.Worktree == nil)
}

// inheriting fills in, when no agent is named, the agent and levers of an earlier session.
func (a Staffing) inheriting(h *sessions.Header) Staffing {
	if h != nil && a.Agent == "" {
		was := h.Settings
		a.Agent = h.Agent
		a.NoProject = a.NoProject || was.NoProject
		a.Model = cmp.Or(a.Model, was.Model)
		a.Effort = cmp.Or(a.Effort, was.Effort)
		a.Provider = cmp.Or(a.Provider, was.Provider)
	}
	return a
}

// settleIn waits for the session's agent and files.
func (im *implementer) settleIn() (err error) {
	ctx := im.caller.Context
	header := im.session.Header()
	if err := im.session.Ready(ctx); err != nil {
		return err
	}
	im.work, err = im.project.daemon.Work(ctx, header)
	if err != nil {
		return err
	}
	im.tree = im.project.in(header.Tree)
	if header.Worktree != nil {
		return im.work.Ensure(ctx, "", nil)
	}
	// In place, a task's files could not be told from the user's, nor from those of an attempt that failed.
	_, head, err := im.work.Span(ctx)
	if err != nil {
		return err
	}
	dirty, err := im.work.Uncommit(ctx, head)
	if dirty {
		return fault.Refused.Errorf("implementing in place needs every file committed first").
			Try("commit or stash your changes, or work in a worktree")
	}
	return err
}
