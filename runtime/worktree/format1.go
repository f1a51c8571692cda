package worktree

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
	"meltemi/runtime/private"
)

// In format 1 a worktree was a linked worktree of the user's repository, on a branch there, and its
// checkpoints were references there. This file converts one on its first use. Until the new state is saved
// nothing old is touched, and what remains to do afterwards is in that state, so a kill loses nothing.

// format1 is what that format's state had, beside the fields that it shares with today's.
type format1 struct {
	// Base is a commit of all that was not the session's to land, with the user's uncommitted files.
	Base git.Point `json:"base"`
	// Parked says that the worktree had given up its branch.
	Parked     bool `json:"parked"`
	Submodules []struct {
		Path   string    `json:"path"`
		GitDir string    `json:"git_dir"`
		Start  git.Point `json:"start"`
	} `json:"submodules"`
	// Shifts are the times that the worktree came back on newer files; a checkpoint's Epoch counted them.
	Shifts  []shift `json:"shifts"`
	Landing struct {
		Tip  string    `json:"tip"`
		Base git.Point `json:"base"`
	} `json:"landing"`
}

// leftovers is what format 1 kept for a session in the user's repository.
type leftovers struct {
	Refs    map[string]string `json:"refs"`
	Folders []string          `json:"folders"`
}

func (st *state) needsUpgrade() bool { return st.Format < stateFormat || st.Leftovers != nil }

func (w *Work) upgrade(ctx context.Context, st *state) error {
	if st.Format < stateFormat {
		if err := w.Ended(); err != nil { // the older meltemi that has it open would go on using the old layout
			return fault.From(err).Try("it was opened by an older meltemi; close it there, and try again")
		}
		if err := w.convert(ctx, st); err != nil {
			return err
		}
	}
	if st.Leftovers == nil {
		return nil
	}
	return w.clearLeftovers(context.WithoutCancel(ctx), st)
}

// conversion is one session on its way from format 1.
type conversion struct {
	*Work
	st   *state
	old  *format1
	user private.State
	// refs has the object of each of its references in the user's repository.
	refs map[string]string
}

func (w *Work) oldRef(name string) string { return "refs/meltemi/" + w.ID + "/" + name }

func (w *Work) convert(ctx context.Context, st *state) (err error) {
	c := &conversion{Work: w, st: st, refs: map[string]string{}}
	c.old, err = readState[format1](w.statePath())
	if err != nil {
		return err
	}
	linked := filepath.Join(w.repo.Common, "worktrees", filepath.Base(w.Tree))
	if w.isolated() && w.onDisk(st) && !fspath.Exists(linked) {
		return w.errOrphaned()
	}
	c.user, err = w.refresh(ctx, st)
	if err != nil {
		return err
	}
	listed, err := w.repo.Run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", w.oldRef(""), w.branchRef())
	if err != nil {
		return err
	}
	for line := range strings.Lines(listed) {
		object, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.HasPrefix(name, w.oldRef("")) || name == w.branchRef() {
			c.refs[name] = object
		}
	}
	st.Leftovers = &leftovers{Refs: c.refs}
	if w.isolated() {
		st.Leftovers.Folders = []string{linked}
		if err := c.convertWorktree(ctx, linked); err != nil {
			return err
		}
	}
	st.Format = stateFormat
	return w.save(st)
}

func (c *conversion) convertWorktree(ctx context.Context, linked string) (err error) {
	base := c.old.Base
	c.st.History.Start = ownwork.Start{Head: base, Files: base.Tree}
	c.st.Latest = moment{base.Commit, cmp.Or(base.Tree, c.objects.Format.EmptyTree())}
	if err := c.noteHidden(ctx); err != nil {
		return err
	}
	if err := c.convertCheckpoints(ctx); err != nil || !c.st.Present {
		return err
	}
	tip, err := c.objects.Resolve(ctx, cmp.Or(c.refs[c.branchRef()], base.Commit))
	if err == nil && c.onDisk(c.st) {
		tip, err = c.convertFolder(ctx, c.private, c.user, linked, c.sideBranches())
	}
	if err != nil {
		return err
	}
	if !c.onDisk(c.st) { // there is no git folder to take its side branches, so they stay where they are
		maps.DeleteFunc(c.st.Leftovers.Refs, func(name, _ string) bool {
			return strings.HasPrefix(name, c.oldRef("left-"))
		})
	}
	c.st.Latest = moment{tip.Commit, tip.Tree}
	// Its commits may be on a branch that the agent made among the user's.
	own, err := c.objects.Commits(ctx, tip.Commit, []string{base.Commit, c.user.Head.Commit})
	if len(own) > 0 {
		c.st.History.Own(own[0].ID)
	}
	if err != nil {
		return err
	}
	if err := c.convertLanding(ctx); err != nil {
		return err
	}
	return c.convertSubmodules(ctx)
}

// convertCheckpoints puts each on the session's latest base, as format 1 did when it went back to one.
func (c *conversion) convertCheckpoints(ctx context.Context) error {
	for i := range c.st.Checkpoints {
		if err := c.convertCheckpoint(ctx, &c.st.Checkpoints[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c *conversion) convertCheckpoint(ctx context.Context, saved *checkpoint) error {
	since := c.old.Shifts[min(saved.Epoch, len(c.old.Shifts)):]
	saved.Epoch = 0
	saved.Head = c.refs[c.oldRef(strconv.Itoa(saved.Number)+"-head")]
	for _, moved := range since {
		merged, err := c.objects.Merge(ctx, moved.From, moved.To, saved.Tree)
		if err != nil {
			return err
		}
		if !merged.Clean() {
			return c.leaveOnEarlierBase(ctx, saved, moved.From)
		}
		saved.Tree = merged.Tree
	}
	saved.Start = c.st.History.Start
	if saved.Head == "" || !c.objects.IsAncestor(ctx, c.old.Base.Commit, saved.Head) {
		saved.Head = c.old.Base.Commit
	}
	return nil
}

// leaveOnEarlierBase gives a checkpoint a start of its own, since on the latest one it would seem to undo
// all that the user has done since.
func (c *conversion) leaveOnEarlierBase(ctx context.Context, saved *checkpoint, base string) error {
	users, err := c.lastShared(ctx, git.Point{Commit: saved.Head}, []string{c.user.Head.Commit})
	if err != nil {
		return err
	}
	users, err = c.objects.Resolve(ctx, users.Commit)
	if err != nil {
		return err
	}
	saved.Head, err = c.objects.Scaffold(base, users.Commit)
	saved.Start = ownwork.Start{Head: git.Point{Commit: saved.Head, Tree: base}, Files: base}
	c.st.Hidden[saved.Head] = users
	return err
}

// sideBranches returns the session's branch, and one for each tip that it had before the agent left it.
func (c *conversion) sideBranches() map[string]string {
	branches := map[string]string{}
	for name, object := range c.refs {
		if name == c.branchRef() {
			branches[name] = object
		} else if strings.HasPrefix(name, c.oldRef("left-")) {
			branches[c.branchRef()+"-"+object[:7]] = object
		}
	}
	return branches
}

// convertFolder makes, beside a linked worktree, the git folder that is to replace its link.
func (c *conversion) convertFolder(
	ctx context.Context, r private.Repository, user private.State, linked string, branches map[string]string,
) (tip git.Point, err error) {
	old := r.Source.Checkout
	old.Dir = linked
	tip, err = old.Resolve(ctx, "HEAD")
	if err != nil {
		return tip, err
	}
	branch, err := old.Optional(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil {
		return tip, err
	}
	if c.old.Parked && r.Tree == c.Tree {
		branch = c.branchRef()
	}
	folder, err := os.OpenRoot(linked)
	if err != nil {
		return tip, err
	}
	defer folder.Close() //nolint:errcheck // it was only read
	index, err := r.Files().CopyIndex(folder)
	defer index.Discard()
	if err == nil {
		err = index.Refresh(ctx) // which also joins a split index
	}
	if err != nil {
		return tip, err
	}
	agent, err := r.MakeAgentAside(user)
	if err != nil {
		return tip, err
	}
	defer agent.Close()
	for name, object := range branches {
		err = errors.Join(err, agent.SetRef(name, object))
	}
	isKept := func(file string) bool {
		first, _, _ := strings.Cut(file, "/")
		return slices.Contains(append(git.OperationFiles(), "ORIG_HEAD", "logs", "info"), first)
	}
	return tip, errors.Join(
		err,
		agent.SetHead(branch, tip.Commit),
		fspath.CopyFolder(linked, agent.Name(), isKept),
		giveIndex(r, agent, index),
		agent.Mirror(user),
	)
}

// convertLanding completes the record of a landing that was cut short.
func (c *conversion) convertLanding(ctx context.Context) (err error) {
	if j := c.st.Landing; j != nil {
		j.Base = c.old.Base.Tree
		j.Session.Files = c.old.Landing.Base.Tree
		j.Session.Head, err = c.objects.Resolve(ctx, c.old.Landing.Tip)
	}
	return err
}

// noteHidden finds the commits of the base that hold uncommitted files of the user's. They are known by their
// author, and not by being on no branch of the user's: an agent may have left a branch there that has them.
func (c *conversion) noteHidden(ctx context.Context) error {
	c.st.Hidden = map[string]git.Point{}
	commits, err := c.objects.Commits(ctx, c.old.Base.Commit, []string{c.user.Head.Commit})
	first := slices.IndexFunc(commits, func(made git.Commit) bool { return made.Author.Email == "meltemi@localhost" })
	if err != nil || first < 0 {
		return err
	}
	users, err := c.objects.Resolve(ctx, commits[first].Parent())
	if err != nil {
		return err
	}
	for _, commit := range commits[first:] {
		c.st.Hidden[commit.ID] = users
	}
	uncommitted, err := c.objects.Changes(ctx, users.Tree, c.old.Base.Tree)
	if err != nil {
		return err
	}
	return c.noteCarried(git.Paths(uncommitted), false)
}

// usersCommit returns a commit that the session builds on, or the user's beneath it if it is a hidden one.
func (st *state) usersCommit(base git.Point) git.Point { return cmp.Or(st.Hidden[base.Commit], base) }

func (c *conversion) convertSubmodules(ctx context.Context) error {
	for _, old := range c.old.Submodules {
		c.st.submoduleAt(old.Path)
		// The name of its git folder may have gone to another worktree since.
		owner, _ := os.ReadFile(filepath.Join(old.GitDir, "gitdir"))
		if old.GitDir == "" || !strings.Contains(string(owner), "/"+filepath.Base(c.Tree)+"/") {
			continue
		}
		if !fspath.Exists(c.files.Path(old.Path)) {
			c.st.Leftovers.Folders = append(c.st.Leftovers.Folders, old.GitDir)
		}
		if !fspath.Exists(c.files.Path(old.Path)) || !IsRepo(c.repo.Path(old.Path)) {
			continue
		}
		r, user, err := c.openInner(ctx, old.Path)
		if err != nil {
			return err
		}
		if _, err := c.convertFolder(ctx, r, user, old.GitDir, nil); err != nil {
			return err
		}
		head, err := r.User().Resolve(ctx, old.Start.Commit)
		if err != nil {
			return err
		}
		c.st.submoduleAt(old.Path).Start = ownwork.Start{Head: head, Files: old.Start.Tree}
		c.st.Leftovers.Folders = append(c.st.Leftovers.Folders, old.GitDir)
	}
	return nil
}

// clearLeftovers puts the new git folders in place, and takes the session out of the user's repository.
func (w *Work) clearLeftovers(ctx context.Context, st *state) error {
	var err error
	if w.isolated() {
		err = w.private.RestoreAgent()
	}
	for _, sub := range st.Submodules {
		err = errors.Join(err, w.inner(sub.Path).RestoreAgent())
	}
	if err != nil {
		return err
	}
	for _, folder := range st.Leftovers.Folders {
		if err := fspath.RemoveAll(folder); err != nil {
			return err
		}
		_ = os.Remove(filepath.Dir(folder)) // if it was the last
	}
	now, err := w.repo.Run(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(worktreepath)",
		w.oldRef(""), w.branchRef())
	if err != nil {
		return err
	}
	var orders strings.Builder
	for line := range strings.Lines(now) {
		// A branch that the user has moved or checked out is theirs, and so are the copies of their own files.
		fields := strings.Fields(line)
		isAsLeft := len(fields) == 2 && st.Leftovers.Refs[fields[1]] == fields[0]
		if isAsLeft && !strings.HasPrefix(fields[1], w.oldRef("yours-")) {
			orders.WriteString("delete " + fields[1] + " " + fields[0] + "\n")
		}
	}
	if err := w.repo.WithInput(orders.String()).Do(ctx, "update-ref", "--no-deref", "--stdin"); err != nil {
		return err
	}
	st.Leftovers = nil
	return w.save(st)
}
