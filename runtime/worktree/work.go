package worktree

import (
	"context"
	"maps"
	"strings"

	"meltemi/internal/fspath"
	"meltemi/runtime/git"
	"meltemi/runtime/private"
	"meltemi/runtime/runner"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/store"
)

// Place says whose files these are, and where.
type Place struct {
	ID      string `json:"session"`
	Name    string `json:"name"`
	Project string `json:"project"`
	Tree    string `json:"tree"`
	Dir     string `json:"dir"`             // the agent's working directory, in Tree
	Branch  string `json:"branch,omitzero"` // empty for a session that works in place
	// From is the commit that it starts from in place of the user's files, until it lands or syncs.
	From string `json:"from,omitzero"`
	// NoProject says that the project's own commands are not to run for it.
	NoProject bool `json:"no_project,omitzero"`
	// Sandboxed says that its processes see Tree at Project's path.
	Sandboxed bool `json:"sandboxed,omitzero"`
	// Closing, which Places sets, says that FinishClosing is due.
	Closing bool `json:"-"`
	// HasWorktree, which Places sets, says that a worktree was made and has not been removed.
	HasWorktree bool `json:"-"`
}

// Settings are what a project's configuration says about its worktrees.
type Settings struct {
	Setup, Teardown string // command lines
	CopyLimit       int64  // for dependency folders, in bytes
	Spare           bool
}

// Work is one session's files and their history. All of its state is on disk, so any process may
// make one, whether the session is live or has ended.
type Work struct {
	Place
	Settings func() (Settings, error)
	// Idle refuses while the session is in a turn, and Ended while it is live. They are asked under
	// the session's lock, which the next turn and a resume wait for.
	Idle, Ended func() error
	// Notify tells the person something that is no failure.
	Notify func(text string)
	// Runner starts the session's processes. A sandboxed session's hooks need its Load.
	Runner runner.Runner

	repo    *Repo
	private private.Repository
	// objects is where trees are merged and compared. files is the session's folder.
	objects, files git.Checkout
	// fresh says that this Work has just made the worktree, so that its files are known without a look.
	fresh bool
}

// Work returns the work at a place. It reads and creates nothing.
func (r *Repo) Work(place Place) *Work {
	repository := r.privateAt(r.folders.own(place.ID), place.Tree)
	return &Work{
		Place:    place,
		Settings: func() (Settings, error) { return Settings{}, nil },
		Idle:     func() error { return nil },
		Ended:    func() error { return nil },
		Notify:   func(string) {},
		repo:     r,
		private:  repository,
		objects:  repository.User(),
		files:    repository.Files(),
		Runner:   place.Runner(r.folders.Paths),
	}
}

// Runner returns that of the session's processes.
func (p Place) Runner(paths store.Paths) runner.Runner {
	processes := runner.Runner{Session: p.ID, Project: p.Project, Tree: p.Tree}
	if p.Sandboxed {
		processes.Place = &sandbox.Place{Paths: paths, ID: p.ID, Project: p.Project, Tree: p.Tree, Dir: p.Dir}
	}
	return processes
}

func (w *Work) isolated() bool    { return w.Branch != "" }
func (w *Work) branchRef() string { return "refs/heads/" + w.Branch }

// onDisk reports whether the session's files are there to be read.
func (w *Work) onDisk(st *state) bool {
	return !w.isolated() || (st.Present && !st.Restoring && fspath.Exists(w.Tree))
}

// locked runs act under the session's lock, unless guard, which may be nil, refuses. It first finishes
// whatever a killed process left half done in the session's folder.
func locked[T any](ctx context.Context, w *Work, guard func() error, act func(*state) (T, error)) (none T, err error) {
	release, err := hold(ctx, w.repo.folders.Paths, "session-"+w.ID)
	if err != nil {
		return none, err
	}
	defer release()
	if guard != nil {
		if err := guard(); err != nil {
			return none, err
		}
	}
	st, err := w.load()
	if err != nil {
		return none, err
	}
	if err := w.upgrade(ctx, st); err != nil {
		return none, err
	}
	if err := w.resumeSeat(ctx, st); err != nil {
		return none, err
	}
	return act(st)
}

// change is locked for an act that returns nothing.
func (w *Work) change(ctx context.Context, guard func() error, act func(*state) error) error {
	_, err := locked(ctx, w, guard, func(st *state) (struct{}, error) { return struct{}{}, act(st) })
	return err
}

// read returns the state for something that changes nothing, and so may happen during a turn or a landing.
func (w *Work) read(ctx context.Context) (*state, error) {
	st, err := w.load()
	if err != nil || !st.needsUpgrade() {
		return st, err
	}
	return locked(ctx, w, nil, func(st *state) (*state, error) { return st, nil })
}

// observe runs look, which changes nothing, on the state. It takes no lock, so the worktree may be removed or
// rearranged under it. The state is saved before that is done, and look then runs again.
func observe[T any](ctx context.Context, w *Work, look func(*state) (T, error)) (seen T, err error) {
	const attempts = 4
	for range attempts {
		before := w.savedState()
		st, unread := w.read(ctx)
		if unread != nil {
			return seen, unread
		}
		seen, err = look(st)
		if w.savedState() == before {
			break
		}
	}
	return seen, err
}

// refresh brings the private repository up to date with the user's, and returns that as it is now.
func (w *Work) refresh(ctx context.Context, st *state) (private.State, error) {
	user, err := w.private.Refresh(ctx)
	return w.adopt(st, user), err
}

// adopt notes the user's commit, and returns their repository as far as it is theirs.
func (w *Work) adopt(st *state, user private.State) private.State {
	// Format 1 kept sessions' branches among the user's.
	maps.DeleteFunc(user.Refs, func(name, _ string) bool { return strings.HasPrefix(name, "refs/heads/meltemi/") })
	st.History.See(user.Head)
	return user
}

// follow is refresh for the user's commit alone.
func (w *Work) follow(ctx context.Context, st *state) error {
	head, err := w.repo.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	st.History.See(head)
	return w.private.Follow(head)
}
