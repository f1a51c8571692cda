package worktree

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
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

// carry rewrites a plan as if the session had started from the user's ledger as it is now, and the
// user had committed the folder. c may be nil.
func (w *Work) carry(ctx context.Context, c *Carry, p *plan) error {
	if c == nil || !slices.Contains(p.offer.touched, c.Ledger) {
		return nil
	}
	users, err := w.objects.EntryAt(ctx, p.users, c.Ledger)
	if err != nil || users.Absent() {
		return err
	}
	if err := p.offer.each(func(step *ownwork.Step) error { return w.carryLedger(ctx, c, users, step) }); err != nil {
		return err
	}
	inFolder := func(path string) bool { return strings.HasPrefix(path, c.Folder+"/") }
	uncommitted, err := w.objects.Changes(ctx, p.onto, p.users)
	if err != nil {
		return err
	}
	uncommitted = slices.DeleteFunc(uncommitted, func(ch git.Change) bool { return !inFolder(ch.Path) })
	p.dirty = slices.DeleteFunc(p.dirty, inFolder)
	p.onto, err = w.objects.Edited(ctx, p.onto, uncommitted)
	return err
}

// carryLedger makes a step start from the user's ledger, and end with its progress added to that.
func (w *Work) carryLedger(ctx context.Context, c *Carry, users git.Entry, step *ownwork.Step) error {
	usersText, unread := w.objects.Content(ctx, users)
	before, unreadBefore := w.objects.ContentAt(ctx, step.Base, c.Ledger)
	after, unreadAfter := w.objects.ContentAt(ctx, step.Tree, c.Ledger)
	if err := cmp.Or(unread, unreadBefore, unreadAfter); err != nil || before == after {
		return err
	}
	merged, err := w.objects.Write("blob", c.Merge(usersText, before, after))
	if err != nil {
		return err
	}
	step.Base, err = w.objects.Edited(ctx, step.Base, []git.Change{{Path: c.Ledger, New: users}})
	if err != nil {
		return err
	}
	step.ID = ""
	progress := git.Change{Path: c.Ledger, New: git.Entry{Mode: users.Mode, Object: merged}}
	step.Tree, err = w.objects.Edited(ctx, step.Tree, []git.Change{progress})
	return err
}
