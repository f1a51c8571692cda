package worktree

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/prose"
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
	tip    point  // the session's latest commit
	theirs string // the session's files
	head   point  // the user's latest commit; its tree is the empty one if there is none
	ref    string // the branch that the user is on, or HEAD
	// steps are the commits to make, each with its tree after the merge. One with no ID is not
	// committed in the worktree either.
	steps []Commit
	// from and to are the user's files before and after, as far as they change.
	from, to string
	// indexed is set when from holds a carried folder: it is the tree without it.
	indexed string
}

// unfinished names the files that git keeps during an operation in which a commit has a meaning of its own.
var unfinished = [][2]string{
	{"MERGE_HEAD", "merge"},
	{"rebase-merge", "rebase"},
	{"rebase-apply", "rebase"},
	{"CHERRY_PICK_HEAD", "cherry-pick"},
	{"REVERT_HEAD", "revert"},
	{"BISECT_LOG", "bisect"},
}

// plan needs the repository's lock.
func (w *Work) plan(ctx context.Context, st *state, o LandOptions) (*plan, error) {
	p := &plan{}
	if !st.Present {
		return p, nil
	}
	now, err := w.current(ctx, st)
	if err != nil {
		return nil, err
	}
	p.theirs = now.tree
	p.Left, err = w.leftOut(ctx, st, now)
	if err != nil || p.theirs == st.Base.Tree {
		return p, err
	}
	for _, marker := range unfinished {
		if fspath.Exists(filepath.Join(w.repo.gitDir, marker[0])) {
			return nil, fault.Conflict.
				Errorf("nothing was landed, because a %s is in progress in %s", marker[1], w.Project).
				Try("finish or abort it, then land again")
		}
	}
	p.tip, err = w.tip(ctx, st)
	if err != nil {
		return nil, err
	}
	p.steps, err = w.steps(ctx, st, p, o)
	if err != nil {
		return nil, err
	}
	touched, err := w.touched(ctx, st.Base.Tree, p.steps, o.Vet)
	if err != nil {
		return nil, err
	}
	if err := w.readHead(ctx, p); err != nil {
		return nil, err
	}
	ours, dirty, err := w.usersFiles(ctx, st, p, touched, o.Carry)
	if err != nil {
		return nil, err
	}
	carried, st, dirty, err := w.carry(ctx, o.Carry, st, p, ours, touched, dirty)
	if err != nil {
		return nil, err
	}
	p.Overlap = overlap(touched, dirty)
	switch {
	case o.NoCommit:
		p.Uncommitted = AsAsked
	case len(p.Overlap) > 0:
		p.Uncommitted = OverEdits
	case !w.repo.HasIdentity(ctx):
		p.Uncommitted = WithoutIdent
	default:
		err = w.planCommits(ctx, st, p, o, dirty)
	}
	if err == nil && p.Uncommitted != "" {
		p.steps = nil
		p.from = ours
		p.to, err = w.mergeAll(ctx, st, p, ours)
	}
	if err == nil {
		err = carried.conclude(ctx, w.repo, p)
	}
	if err != nil {
		return nil, err
	}
	changes, err := w.repo.changes(ctx, p.from, p.to)
	if err != nil {
		return nil, err
	}
	if inTheWay := w.repo.obstacles(changes); len(inTheWay) > 0 {
		return nil, errInTheWay(inTheWay)
	}
	p.Commits = p.steps
	p.Token = p.ref + p.from + p.to + p.Uncommitted
	p.Stat, err = w.repo.stat(ctx, p.from, p.to)
	return p, err
}

// steps returns the session's commits and then its uncommitted files; or all as one step, if a
// message was given or its history no longer runs straight from its base.
func (w *Work) steps(ctx context.Context, st *state, p *plan, o LandOptions) ([]Commit, error) {
	commits, err := w.repo.commits(ctx, p.tip.Commit, "^"+st.Base.Commit)
	if err != nil {
		return nil, err
	}
	straight := true
	at := st.Base
	for _, c := range commits {
		straight = straight && c.parents == at.Commit
		at = point{c.ID, c.tree}
	}
	switch {
	case o.Message != "" || !straight || at != p.tip:
		return w.squashed(st, p, o), nil
	case at.Tree != p.theirs:
		commits = append(commits, Commit{Message: w.message(st, o), tree: p.theirs})
	}
	return commits, nil
}

func (w *Work) squashed(st *state, p *plan, o LandOptions) []Commit {
	return []Commit{{Message: w.message(st, o), tree: p.theirs}}
}

func (w *Work) message(st *state, o LandOptions) string {
	var turns []int
	for _, c := range st.Checkpoints[st.Settled:] {
		if c.Reason == BeforeTurn {
			turns = append(turns, c.Turn)
		}
	}
	if o.Message == "" && o.Describe != nil {
		o.Message = o.Describe(turns)
	}
	return strings.TrimSpace(cmp.Or(o.Message, "Changes from session "+w.Name)) + "\n"
}

// touched lists every path that any step changes, once vet has accepted them.
func (w *Work) touched(
	ctx context.Context, base string, steps []Commit, vet func([]string) error,
) (paths []string, err error) {
	for _, step := range steps {
		changes, err := w.repo.changes(ctx, base, step.tree)
		if err != nil {
			return nil, err
		}
		base = step.tree
		paths = append(paths, pathsOf(changes)...)
		for _, ch := range changes {
			if ch.new.gitlink() && !ch.old.gitlink() && !slices.Contains(paths, ".gitmodules") {
				return nil, fault.Conflict.Errorf(
					"nothing was landed, because %s is a git repository of its own, whose files would be left behind",
					ch.path).
					Try("delete its .git, or ignore it, in %s", w.Tree).After(Conflicts{[]string{ch.path}})
			}
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if vet != nil {
		err = vet(paths)
	}
	return paths, err
}

func (w *Work) readHead(ctx context.Context, p *plan) (err error) {
	p.ref, err = w.repo.optional(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil {
		return err
	}
	p.ref = cmp.Or(p.ref, "HEAD")
	p.Branch = strings.TrimPrefix(p.ref, "refs/heads/")
	p.Detached = p.ref == "HEAD"
	p.head, err = w.repo.resolve(ctx, "HEAD")
	if err == nil {
		p.head.Tree, err = w.repo.treeOf(ctx, p.head)
	}
	return err
}

// usersFiles returns the user's files, and the paths at which those or the index differ from their
// commit. If all that the landing reaches is as committed, that commit's tree stands for their files,
// and no others are read or stored.
func (w *Work) usersFiles(
	ctx context.Context, st *state, p *plan, touched []string, carry *Carry,
) (tree string, dirty []string, err error) {
	staged, err := w.repo.records(ctx, "diff-index", "--cached", "-z", "--name-only", "--no-renames",
		"--ignore-submodules=none", p.head.Tree, "--")
	if err != nil {
		return "", nil, err
	}
	if !carry.applies(touched) && len(overlap(touched, staged)) == 0 {
		if clean, err := w.reachesNoEdit(ctx, st, p, touched); clean || err != nil {
			return p.head.Tree, staged, err
		}
	}
	if err := w.repo.CheckSize(ctx); err != nil {
		return "", nil, fault.From(err).Try("add it to .gitignore, or commit your edits, then land again")
	}
	now, err := w.repo.snapshot(ctx)
	if err != nil {
		return "", nil, err
	}
	ahead, err := w.repo.changes(ctx, now.tree, p.theirs)
	if err != nil {
		return "", nil, err
	}
	ahead = slices.DeleteFunc(ahead, func(ch change) bool {
		_, is := slices.BinarySearch(touched, ch.path)
		return !is
	})
	tree, err = w.repo.exact(ctx, now.tree, ahead)
	if err != nil {
		return "", nil, err
	}
	edited, err := w.repo.changes(ctx, p.head.Tree, tree)
	return tree, append(pathsOf(edited), staged...), err
}

// reachesNoEdit reports whether merging into the user's commit changes exactly the touched paths,
// each of which is on disk as that commit has it, with nothing in its way.
func (w *Work) reachesNoEdit(ctx context.Context, st *state, p *plan, touched []string) (bool, error) {
	merged, conflicts, err := w.repo.merge(ctx, st.Base.Tree, p.head.Tree, p.theirs)
	if err != nil || len(conflicts) > 0 {
		return false, err
	}
	changes, err := w.repo.changes(ctx, p.head.Tree, merged)
	if err != nil || !slices.Equal(slices.Sorted(slices.Values(pathsOf(changes))), touched) ||
		slices.ContainsFunc(changes, change.inSubmodule) || len(w.repo.obstacles(changes)) > 0 {
		return false, err
	}
	found, err := w.repo.surprises(ctx, changes)
	return len(found) == 0, err
}

// planCommits replays the steps on the user's commit; if one conflicts by itself, it tries them all as one.
func (w *Work) planCommits(ctx context.Context, st *state, p *plan, o LandOptions, dirty []string) (err error) {
	var replayed []Commit
	base := st.Base.Tree
	p.from = p.head.Tree
	p.to = p.head.Tree
	for _, step := range p.steps {
		merged, conflicts, err := w.repo.merge(ctx, base, p.to, step.tree)
		if err != nil {
			return err
		}
		if len(conflicts) > 0 {
			p.to, err = w.mergeAll(ctx, st, p, p.from)
			if err != nil {
				return err
			}
			replayed = nil
			if p.to != p.from {
				replayed = w.squashed(st, p, o)
				replayed[0].tree = p.to
			}
			break
		}
		base = step.tree
		if merged != p.to {
			step.tree = merged
			p.to = merged
			replayed = append(replayed, step)
		}
	}
	p.steps = replayed
	// The merge follows renames, and so may reach files that the session never named.
	changes, err := w.repo.changes(ctx, p.from, p.to)
	p.Overlap = overlap(pathsOf(changes), dirty)
	if len(p.Overlap) > 0 {
		p.Uncommitted = OverEdits
	}
	return err
}

// mergeAll returns ours with all of the session's changes.
func (w *Work) mergeAll(ctx context.Context, st *state, p *plan, ours string) (string, error) {
	merged, conflicts, err := w.repo.merge(ctx, st.Base.Tree, ours, p.theirs)
	if len(conflicts) > 0 {
		return "", fault.Conflict.Errorf("nothing was landed, because %s conflicts with your changes in %s",
			w.Name, prose.List(conflicts)).
			Try("make those files agree, here or in %s, then land again", w.Tree).After(Conflicts{conflicts})
	}
	return merged, err
}
