package worktree

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/prose"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
)

// Why a landing commits nothing.
const (
	AsAsked      = "no_commit"
	OverEdits    = "uncommitted_edits"
	WithoutIdent = "no_identity"
)

// plan is a landing, worked out on trees alone.
type plan struct {
	Landing
	offer *offer
	ref   string // the branch that the user is on, or HEAD
	// users is the user's files, and dirty the paths at which those or their index differ from their commit.
	users string
	dirty []string
	// staged is the tree of their index, or of their commit if the index has conflicts.
	staged string
	// onto is the tree that commits go on: that of the user's commit, with any folder that is carried.
	onto string
	// from and to are the user's files before and after, as far as they change.
	from, to string
}

// plan works out a landing. It changes nothing.
func (w *Work) plan(ctx context.Context, st *state, o LandOptions) (p *plan, err error) {
	p = &plan{}
	if !st.Present {
		return p, nil
	}
	p.offer, err = w.offer(ctx, st, o.Handover, toCheckout)
	if err != nil {
		return nil, err
	}
	p.Left = p.offer.left
	p.OwnToken = p.offer.Base + p.offer.Files
	if p.offer.isEmpty() {
		return p, nil
	}
	if err := w.readUser(ctx, p); err != nil {
		return nil, err
	}
	if err := w.carry(ctx, o.Carry, p); err != nil {
		return nil, err
	}
	if err := w.planMerge(ctx, p, o); err != nil {
		return nil, err
	}
	if err := w.keepUntracked(ctx, st, p); err != nil {
		return nil, err
	}
	p.Token = p.ref + p.from + p.to + p.Uncommitted
	p.Stat, err = w.objects.Stat(ctx, p.from, p.to)
	if err != nil {
		return nil, err
	}
	changes, err := w.fileChanges(ctx, p)
	if err != nil {
		return nil, err
	}
	if inTheWay := w.objects.Obstacles(changes); len(inTheWay) > 0 {
		return nil, git.InTheWay(inTheWay)
	}
	p.Replaced, err = w.losingLines(ctx, p.offer.user.Head.Tree, git.Only(changes, p.Overlap))
	return p, err
}

// readUser sets what the plan needs to know of the user's checkout.
func (w *Work) readUser(ctx context.Context, p *plan) (err error) {
	if err := w.requireNoOperation(); err != nil {
		return err
	}
	p.ref, err = w.repo.HeadRef(ctx)
	if err != nil {
		return err
	}
	p.Branch = strings.TrimPrefix(p.ref, "refs/heads/")
	p.Detached = p.ref == "HEAD"
	p.onto = p.offer.user.Head.Tree
	users, err := w.private.SnapshotUser(ctx, git.SnapshotOptions{PastLimit: git.TrackedOnly, Staged: true})
	if err != nil {
		return err
	}
	// The snapshot lacks what the user ignores, and the session may have written to such a path.
	ahead, err := p.offer.Between(ctx, users.Tree, p.offer.whole.Tree)
	if err != nil {
		return err
	}
	p.users, err = w.objects.Exact(ctx, users.Tree, git.Only(ahead, p.offer.touched))
	if err != nil {
		return err
	}
	p.staged = cmp.Or(users.Staged, p.onto)
	p.dirty = users.Unmerged
	for _, tree := range []string{p.users, cmp.Or(users.Staged, p.users)} {
		changes, err := p.offer.Between(ctx, p.onto, tree)
		if err != nil {
			return err
		}
		p.dirty = append(p.dirty, git.Paths(changes)...)
	}
	return nil
}

// requireNoOperation refuses while the user is in a merge, a rebase or the like.
func (w *Work) requireNoOperation() error {
	operation := git.Operation(func(name string) bool { return fspath.Exists(w.repo.Dir, name) })
	if operation == "" {
		return nil
	}
	return fault.Conflict.Errorf("nothing was landed, because a %s is in progress in %s", operation, w.Project).
		Try("finish or abort it, then land again")
}

// planMerge decides between commits and a merge into the user's files, and works out either.
func (w *Work) planMerge(ctx context.Context, p *plan, o LandOptions) error {
	merged, err := w.objects.Merge(ctx, p.offer.whole.Base, p.users, p.offer.whole.Tree)
	if err != nil {
		return err
	}
	if !merged.Clean() {
		return fault.Conflict.Errorf("nothing was landed, because %s conflicts with your changes in %s",
			w.Name, prose.List(merged.Paths())).
			Try("`sync %s` has its agent resolve that; then land again", w.Name).
			After(git.Conflicts{Paths: merged.Paths()})
	}
	// The merge follows renames, and so may reach files that the session never named.
	reached, err := p.offer.Between(ctx, p.users, merged.Tree)
	if err != nil {
		return err
	}
	p.Overlap = git.Overlap(append(git.Paths(reached), p.offer.touched...), p.dirty)
	switch {
	case o.NoCommit:
		p.Uncommitted = AsAsked
	case len(p.Overlap) > 0:
		p.Uncommitted = OverEdits
	case !w.repo.HasIdentity(ctx):
		p.Uncommitted = WithoutIdent
	default:
		err = w.planCommits(ctx, p, o.Carry)
	}
	if p.Uncommitted != "" {
		p.Commits = nil
		p.from = p.users
		p.to = merged.Tree
	}
	return err
}

func (w *Work) planCommits(ctx context.Context, p *plan, carry *Carry) error {
	commits, conflicts, err := w.commitsOn(ctx, p.offer, p.onto)
	if err != nil {
		return err
	}
	p.from = p.onto
	p.to = lastTree(commits, p.onto)
	p.Commits = commits
	if len(commits) > 0 && p.onto != p.offer.user.Head.Tree {
		p.Commits = slices.Insert(commits, 0, git.Commit{Message: carry.Message, Tree: p.onto})
	}
	changes, err := p.offer.Between(ctx, p.from, p.to)
	p.Overlap = slices.Concat(conflicts, git.Overlap(git.Paths(changes), p.dirty))
	if len(p.Overlap) > 0 {
		p.Uncommitted = OverEdits
	}
	return err
}

// keepUntracked notes the files that the session has only stopped tracking. They leave the commit, never the disk.
func (w *Work) keepUntracked(ctx context.Context, st *state, p *plan) error {
	changes, err := p.offer.Between(ctx, p.from, p.to)
	for _, ch := range changes {
		if !ch.New.Absent() || !w.onDisk(st) {
			continue
		}
		if info, _ := w.files.Lstat(ch.Path); info != nil && !info.IsDir() && p.offer.now.ignores(ch.Path) {
			p.Untracked = append(p.Untracked, ch.Path)
		}
	}
	return err
}

// fileChanges returns what the plan changes on the user's disk.
func (w *Work) fileChanges(ctx context.Context, p *plan) ([]git.Change, error) {
	changes, err := p.offer.Between(ctx, p.from, p.to)
	return git.Without(changes, p.Untracked), err
}

// losingLines returns the paths of the changes that take away something which the tree committed does not have.
func (w *Work) losingLines(ctx context.Context, committed string, changes []git.Change) (paths []string, err error) {
	for _, ch := range changes {
		var texts [3]string
		entry, err := w.objects.EntryAt(ctx, committed, ch.Path)
		for i, version := range []git.Entry{entry, ch.Old, ch.New} {
			if err == nil {
				texts[i], err = w.objects.Content(ctx, version)
			}
		}
		if err != nil {
			return nil, err
		}
		if ownwork.LosesLines(texts[0], texts[1], texts[2]) {
			paths = append(paths, ch.Path)
		}
	}
	return paths, nil
}
