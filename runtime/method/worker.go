package method

import (
	"cmp"
	"context"

	"meltemi/fleet/autonomy"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/store"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// open gets the session that implements the change. Unlanded work is carried on: by its own session
// where that is live here or can resume as asked, and otherwise by a new one that inherits it.
// release closes the session, unless it was open already.
func (im *implementer) open(ctx context.Context, agent AgentChoice, at standing) (release func(), err error) {
	release = func() {}
	caller := *im.caller
	caller.Dir = im.project.Root
	if at.header != nil {
		earlier, err := im.project.daemon.FindByLog(&caller, at.log)
		if err != nil {
			return release, err
		}
		same := continues(at.header, agent)
		switch live, isOwn := runtime.Own(earlier); {
		case isOwn && same:
			im.session = live
			return release, im.settleIn(ctx)
		case isOwn || earlier.Found().Owner != "":
			return release, fault.NameTaken.Errorf("the session %s is open", at.header.Name).
				Try("`close %s` first; its work is kept", at.header.Name)
		case same && at.unlanded && at.ref == at.header.Name:
			err := im.resume(ctx, &caller, earlier.Found(), agent)
			if err == nil {
				return im.session.Close, nil
			}
			if !fault.NotResumable.Is(err) {
				return release, err
			}
		}
	}
	if err := im.openAnew(ctx, &caller, agent.inheriting(at.header), at); err != nil {
		return release, err
	}
	err = im.settleIn(ctx)
	if err == nil && at.unlanded {
		err = im.work.Inherit(ctx, at.work)
	}
	return im.session.Close, err
}

func (im *implementer) resume(
	ctx context.Context, caller *runtime.Caller, found store.Found, agent AgentChoice,
) (err error) {
	im.session, err = im.project.daemon.Resume(caller, found, runtime.Resumption{AskWait: agent.AskWait})
	if err != nil {
		return err
	}
	if err := im.settleIn(ctx); err != nil {
		im.session.Close()
		return err
	}
	return nil
}

// openAnew opens a session that can inherit any unlanded work.
func (im *implementer) openAnew(
	ctx context.Context, caller *runtime.Caller, agent AgentChoice, at standing,
) (err error) {
	options := runtime.Options{
		Agent:           agent.Agent,
		Name:            sessionName(im.Name),
		Tuning:          agent.Tuning,
		DefaultAutonomy: autonomy.Edits,
	}
	if at.unlanded {
		if options.Here {
			return fault.Usage.Errorf("%s has work in a worktree", im.Name).
				Try("leave out --here, or `land %s` first", at.ref)
		}
		if agent.Agent == at.header.Agent {
			options.Autonomy = cmp.Or(agent.Autonomy, at.header.Settings.Autonomy)
		}
		options.Isolated = true
	}
	im.session, err = im.project.daemon.Open(ctx, caller, options)
	return err
}

// continues reports whether a session is as asked; what is not asked for stays as it was.
func continues(h *sessions.Header, a AgentChoice) bool {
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
	isPlacedAlike := (!a.Here || h.Worktree == nil) && satisfies(h, a.Sandbox)
	return asked == was && cmp.Or(a.Agent, h.Agent) == h.Agent && isPlacedAlike
}

// satisfies reports whether a session has the sandbox that is asked for. A resumed one keeps what it had.
func satisfies(h *sessions.Header, mode sandbox.Mode) bool {
	if h.Sandboxed() {
		return mode.Tries()
	}
	return mode != sandbox.Required
}

// inheriting fills in, when no agent is named, the agent and levers of an earlier session.
func (a AgentChoice) inheriting(h *sessions.Header) AgentChoice {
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
func (im *implementer) settleIn(ctx context.Context) (err error) {
	header := im.session.Header()
	if err := im.session.Ready(ctx); err != nil {
		return err
	}
	im.work, err = im.project.daemon.Files.Of(ctx, header)
	if err != nil {
		return err
	}
	im.tree = im.project.in(header.Tree)
	if header.Worktree != nil {
		return im.work.Ensure(ctx, nil, worktree.Progress{})
	}
	// In place, a task's files could not be told from the user's, nor from those of an attempt that failed.
	dirty, err := im.work.Uncommit(ctx, "")
	if dirty {
		return fault.Refused.Errorf("implementing in place needs every file committed first").
			Try("commit or stash your changes, or work in a worktree")
	}
	return err
}
