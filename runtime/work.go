package runtime

import (
	"context"
	"path/filepath"

	"meltemi/internal/fault"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// Busy is the failure to change the files of a session that is using them.
var Busy = fault.Kind{Name: "busy", Code: 4105, Exit: fault.ExitFailed}

// Repo opens the git repository whose top is root.
func (d *Daemon) Repo(ctx context.Context, root string) (*worktree.Repo, error) {
	if !worktree.IsRepo(root) {
		return nil, fault.Refused.Errorf("%s is not a git repository, so it has no worktrees or checkpoints", root).
			Try("run `git init` there")
	}
	return worktree.Open(ctx, root, d.Paths.Data)
}

// SiteOf says where a session works.
func SiteOf(header *sessions.Header) worktree.Site {
	site := worktree.Site{ID: header.ID, Name: header.Name, Project: header.Project, Tree: header.Tree, Dir: header.Dir}
	if header.Worktree != nil {
		site.Branch = header.Worktree.Branch
	}
	return site
}

// Work returns a session's files and their history, whichever process owns it, and also once it has
// ended. Outside git it is refused.
func (d *Daemon) Work(ctx context.Context, header *sessions.Header) (*worktree.Work, error) {
	work, err := d.WorkAt(ctx, SiteOf(header))
	if err == nil && header.Settings.NoProject {
		work.Setup = func() (string, error) { return d.setupLine(header.Project, true) }
	}
	return work, err
}

// WorkAt is Work for a session that may have no log.
func (d *Daemon) WorkAt(ctx context.Context, site worktree.Site) (*worktree.Work, error) {
	repo, err := d.Repo(ctx, site.Project)
	if err != nil {
		return nil, err
	}
	return d.workIn(repo, site), nil
}

func (d *Daemon) workIn(repo *worktree.Repo, site worktree.Site) *worktree.Work {
	work := repo.Work(site)
	work.Setup = func() (string, error) { return d.setupLine(site.Project, false) }
	work.Idle = func() error {
		if state := d.StateOf(site.ID, site.Name); state != "" && state != sessions.Idle {
			return Busy.Errorf("%s is in the middle of a turn", site.Name).
				Try("`wait %s` or `cancel %[1]s` first", site.Name)
		}
		return nil
	}
	work.Ended = func() error { return d.CheckEnded(site.ID, site.Name) }
	return work
}

// CheckEnded refuses a session that is live.
func (d *Daemon) CheckEnded(id, name string) error {
	if d.StateOf(id, name) != "" {
		return Busy.Errorf("%s is still open", name).Try("`close %s` first", name)
	}
	return nil
}

// SessionProject is the configuration that a session opened in dir would have.
func (d *Daemon) SessionProject(dir string, noProject bool) (*Project, error) {
	return d.projectForSession(dir, noProject)
}

func (d *Daemon) setupLine(root string, noProject bool) (string, error) {
	project, err := d.projectForSession(root, noProject)
	if err != nil {
		return "", err
	}
	return project.Config.Project.Setup, nil
}

// StateOf returns the state of a session that some process owns, or nothing if none does.
func (d *Daemon) StateOf(id, name string) sessions.State {
	if live, held := d.LiveState(&sessions.Header{ID: id, Name: name}); held {
		return live.State
	}
	return ""
}

// HomeOf returns dir, or if that is in a session's worktree, the project that the session belongs to.
func (d *Daemon) HomeOf(dir string) string {
	if IsWithin(d.Paths.InData("worktrees"), dir) {
		sites, _ := worktree.Sites(d.Paths.Data)
		for _, site := range sites {
			if site.Branch != "" && IsWithin(site.Tree, dir) {
				return site.Project
			}
		}
	}
	return dir
}

// IsWithin reports whether path is root or lies under it. Both are canonical.
func IsWithin(root, path string) bool {
	relative, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(relative)
}

// ChangesOf sums a diff up.
func ChangesOf(stat worktree.Stat, inWorktree bool) *sessions.Changes {
	return &sessions.Changes{
		Files:    len(stat.Files),
		Added:    stat.Added,
		Removed:  stat.Removed,
		Landable: inWorktree && len(stat.Files) > 0,
	}
}

// WorkDir returns the folder that a session works in, after bringing its worktree back if it has gone away.
func (d *Daemon) WorkDir(ctx context.Context, header *sessions.Header) (string, error) {
	if header.Worktree == nil {
		return header.Dir, nil
	}
	work, err := d.Work(ctx, header)
	if err != nil {
		return "", err
	}
	return header.Dir, work.Ensure(ctx, "", nil)
}
