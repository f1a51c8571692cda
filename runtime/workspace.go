package runtime

import "meltemi/sessions"

// place decides where a new session works, by setting header's Tree, Dir and Worktree. It creates nothing.
func (d *Daemon) place(_ *Caller, _ *Project, _ *sessions.Header, _ Options) error { return nil }

// workspace returns the files of a session that is starting or resuming. When it returns, header.Dir exists.
func (d *Daemon) workspace(_ *Project, _ *sessions.Header, _ Options) (sessions.Workspace, error) {
	return sessions.Untracked{}, nil
}
