package worktree

import (
	"context"
	"slices"
	"strings"
)

// Carry is a folder of the user's that describes a session's work, with a ledger file in which the
// session records its progress. When the session has changed the ledger, Land commits whatever is
// uncommitted in the folder first, so that it does not keep the session's commits from landing.
type Carry struct {
	Folder, Ledger string // from the top, with slashes
	Message        string // of the folder's commit
	// Merge returns the user's ledger with the progress that the session made from base. The
	// ledger is not merged by lines, since neighbouring edits would conflict.
	Merge func(users, base, sessions string) string
}

func (c *Carry) applies(touched []string) bool { return c != nil && slices.Contains(touched, c.Ledger) }

// carrying is a plan while its trees are those to merge. Its zero value does nothing.
type carrying struct {
	*Carry
	head   point  // the user's commit
	theirs string // the session's files as they really are
}

// carry rewrites p, and returns st and dirty, as if the session had started from the user's ledger
// as it is now, and the user had committed the folder.
func (w *Work) carry(
	ctx context.Context, c *Carry, st *state, p *plan, ours string, touched, dirty []string,
) (carrying, *state, []string, error) {
	if !c.applies(touched) {
		return carrying{}, st, dirty, nil
	}
	users, err := w.repo.blob(ctx, ours, c.Ledger)
	if err != nil || users == "" {
		return carrying{}, st, dirty, err
	}
	base, err := w.repo.blob(ctx, st.Base.Tree, c.Ledger)
	reseated := func(tree string) string {
		var ledger, object string
		if err == nil {
			ledger, err = w.repo.blob(ctx, tree, c.Ledger)
		}
		if merged := c.Merge(users, base, ledger); err == nil && merged != ledger {
			object, err = w.repo.withInput(merged).line(ctx, "hash-object", "-w", "--stdin")
			if err == nil {
				tree, err = w.repo.edited(ctx, tree, []change{{path: c.Ledger, new: entry{"100644", object}}})
			}
		}
		return tree
	}
	active := carrying{c, p.head, p.theirs}
	started := *st
	started.Base.Tree = reseated(st.Base.Tree)
	p.theirs = reseated(p.theirs)
	for i := range p.steps {
		if tree := reseated(p.steps[i].tree); tree != p.steps[i].tree {
			p.steps[i].tree = tree
			p.steps[i].parents = madeAnew
		}
	}
	if err != nil {
		return active, st, dirty, err
	}
	inFolder := func(path string) bool { return strings.HasPrefix(path, c.Folder+"/") }
	uncommitted, err := w.repo.changes(ctx, p.head.Tree, ours)
	if err == nil {
		p.head.Tree, err = w.repo.edited(ctx, p.head.Tree, slices.DeleteFunc(uncommitted, func(ch change) bool {
			return !inFolder(ch.path)
		}))
	}
	return active, &started, slices.DeleteFunc(dirty, inFolder), err
}

// madeAnew is the parents of a step that replay must not take as it is.
const madeAnew = "none"

// conclude gives p its real trees back, and puts the folder's commit before the session's.
func (c carrying) conclude(ctx context.Context, r *Repo, p *plan) error {
	if c.Carry == nil {
		return nil
	}
	carried := p.head.Tree
	p.head = c.head
	p.theirs = c.theirs
	if len(p.steps) == 0 || carried == c.head.Tree {
		return nil
	}
	id, err := r.withInput(c.Message).line(ctx, "commit-tree", "--no-gpg-sign", carried)
	if err != nil {
		return err
	}
	made, err := r.commits(ctx, id)
	if err == nil {
		p.steps = append(made, p.steps...)
		p.indexed = c.head.Tree
		p.steps[0].parents = madeAnew
	}
	return err
}

// stageCarried puts a carried folder, which is on disk already, into the user's index.
func (r *Repo) stageCarried(ctx context.Context, j *landingRecord) error {
	if j.Indexed == "" {
		return nil
	}
	carried, err := r.changes(ctx, j.Indexed, j.From)
	if err != nil {
		return err
	}
	return r.setEntries(ctx, carried)
}
