package work

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"meltemi/internal/scope"
	"meltemi/runtime/worktree"
)

// ChoresRole is the hidden argument that makes meltemi do a project's chores and end: closing the large
// worktrees of ended sessions, preparing the spare, and deleting what has been discarded. Nobody waits
// for them, and whatever is left undone is done the next time.
const ChoresRole = "__chores"

// withoutProject is the argument after ChoresRole that keeps the project's own configuration out of it.
const withoutProject = "--no-project"

// chores schedules this process's requests for them, for each project.
type chores struct {
	mu   sync.Mutex
	soon map[string]*time.Timer
	// holders counts the callers of PutOffChores that have not resumed. owed has the chores asked for meanwhile.
	holders int
	owed    map[tending]bool
}

// tending is the arguments of Tend.
type tending struct {
	root      string
	noProject bool
}

// PutOffChores keeps them from competing with several checkouts, until resume is called.
func (f *Files) PutOffChores() (resume func()) {
	f.chores.mu.Lock()
	defer f.chores.mu.Unlock()
	f.chores.holders++
	return func() {
		f.chores.mu.Lock()
		f.chores.holders--
		owed := f.chores.owed
		f.chores.owed = nil
		f.chores.mu.Unlock()
		for due := range owed {
			f.Tend(due.root, due.noProject)
		}
	}
}

// putOff notes chores as due, and reports true, if they are not to be done now.
func (c *chores) putOff(due tending) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holders == 0 {
		return false
	}
	if c.owed == nil {
		c.owed = map[tending]bool{}
	}
	c.owed[due] = true
	return true
}

// Tend has the chores of the project at root done in the background. A failure to start them only costs time later.
func (f *Files) Tend(root string, noProject bool) {
	self, err := scope.Self()
	if err != nil || f.chores.putOff(tending{root, noProject}) {
		return
	}
	args := []string{ChoresRole}
	if noProject {
		args = append(args, withoutProject)
	}
	helper := exec.Command(self, args...)
	helper.Dir = root
	helper.Env = append(os.Environ(), "MELTEMI_CONFIG_DIR="+f.Store.Config, "MELTEMI_DATA_DIR="+f.Store.Data)
	scope.Detach(helper)
	if helper.Start() == nil {
		go helper.Wait() //nolint:errcheck // nobody is there to be told
	}
}

// tendSoon is Tend once a session that has just opened is under way, so that its start has the machine to itself.
func (f *Files) tendSoon(place worktree.Place) {
	const delay = 2 * time.Second
	f.chores.mu.Lock()
	defer f.chores.mu.Unlock()
	if f.chores.soon == nil {
		f.chores.soon = map[string]*time.Timer{}
	}
	if earlier := f.chores.soon[place.Project]; earlier != nil {
		earlier.Stop()
	}
	f.chores.soon[place.Project] = time.AfterFunc(delay, func() { f.Tend(place.Project, place.NoProject) })
}

// Anticipate has a spare prepared for dir's project, if that is likely to gain, since a session may follow.
func (f *Files) Anticipate(dir string) {
	root := f.Projects.Root(dir)
	if !worktree.MayGainFromSpare(root) {
		return
	}
	if p, err := f.Projects.Load(root); err == nil && p.Config.Worktrees().Spare && !p.Config.Sessions.InPlace() {
		f.Tend(root, false)
	}
}

// DoChores is ChoresRole, for the project at root. args are those after the role.
func (f *Files) DoChores(ctx context.Context, root string, args []string) error {
	defer worktree.EmptyTrash(f.Store.Paths)
	repo, err := f.Repo(ctx, root)
	if err != nil {
		return err
	}
	places, err := worktree.Places(f.Store.Paths)
	for _, place := range places {
		if place.Closing && place.Project == root {
			err = errors.Join(err, f.in(repo, place).FinishClosing(ctx))
		}
	}
	scope.Yield() // only now, since a resume may be waiting for a session's lock
	p, unread := f.Projects.LoadAs(root, slices.Contains(args, withoutProject))
	if unread != nil || !p.Config.Worktrees().Spare {
		return errors.Join(err, unread)
	}
	return errors.Join(err, repo.PrepareSpare(ctx, p.Config.Worktrees()))
}

// emptyTrashLater has the worktrees that were too large to delete at once deleted in the background.
func (f *Files) emptyTrashLater(root string) {
	if worktree.HasTrash(f.Store.Paths) {
		f.Tend(root, false)
	}
}
