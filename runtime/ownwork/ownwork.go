// Package ownwork tells a session's own changes from all else that is in its files.
//
// A session starts with the user's commit and their uncommitted edits. Its agent may then sweep those
// edits into a commit, throw them away, rebase on the user's newer commits or leave for another branch.
// So no fixed commit says where its work begins. The base is worked out afresh, in two steps:
//
//  1. The anchor is the user's part of the session's history.
//  2. Onto the anchor goes whatever else the session was given, as far as it still has it.
//
// The session's own changes are those from that base to its files. What the session was given and has
// dropped is in neither, so it never becomes a deletion of the user's work.
package ownwork

import (
	"context"
	"slices"

	"meltemi/runtime/git"
)

// Start is what a session was given.
type Start struct {
	Head  git.Point `json:"head,omitzero"`
	Files string    `json:"files,omitzero"` // Head's tree with the user's uncommitted edits
	// Landed says that these are the session's own commit and files, all of whose work has just landed.
	Landed bool `json:"landed,omitzero"`
	// Reverted, if set, is what the person turned Files into by going back to before a landing. The uncommitted
	// edits that it lacks were taken back on purpose, so their removal is work, unlike that of edits merely dropped.
	Reverted string `json:"reverted,omitzero"`
}

// History is what must be remembered of a session to tell its work from the user's.
type History struct {
	Start Start `json:"start,omitzero"`
	// Earlier are former starts, whose edits a stash or a branch of the session's may still hold.
	Earlier []Start `json:"earlier,omitempty"`
	// Heads are the commits that the user has been seen at, the latest last.
	Heads []git.Point `json:"heads,omitempty"`
	// First are commits that the session's work has begun with. They stay its own when they turn up in a
	// branch of the user's, as after a push.
	First []string `json:"first,omitempty"`
}

// remembered is how many of each are kept. Each costs a little at every diff.
const remembered = 30

func remember[T comparable](all []T, latest T) []T {
	all = slices.DeleteFunc(slices.Clone(all), func(other T) bool { return other == latest })
	all = append(all, latest)
	return all[max(0, len(all)-remembered):]
}

// See records the user's commit.
func (h *History) See(head git.Point) {
	if head.Commit != "" {
		h.Heads = remember(h.Heads, head)
	}
}

// Own records that a commit and those after it are the session's.
func (h *History) Own(commit string) { h.First = remember(h.First, commit) }

// Restart records a new start. keepOld says that the session has a stash or a branch from before. Without
// one it cannot get back what it was given earlier, so a change that is the same as that is its own.
func (h *History) Restart(start Start, keepOld bool) {
	switch {
	case !keepOld:
		h.Earlier = nil
	case h.Start.Files != h.Start.Head.Tree && !h.Start.Landed:
		h.Earlier = remember(h.Earlier, h.Start)
	}
	h.Start = start
}

// Session is a session's repository at one moment.
type Session struct {
	Head  string // its latest commit, if any
	Files string
	Stash string // its latest stash entry, if any
	// Users lists commits of the user's, beside those in the History. All that they lead to is the user's.
	Users []string
	// TakeRemovals counts it as the session's work where it has dropped the user's uncommitted edits.
	TakeRemovals bool
}

// Work is a session's own changes: those from the tree Base to the tree Files.
type Work struct {
	Base, Files string
	Head        git.Point
	Anchor      git.Point
	// Commits are the session's own, oldest first, along first parents.
	Commits []git.Commit
	// Dropped lists the files with uncommitted edits of the user's that the session no longer has.
	Dropped []string

	finder *finder
}

// finder works out bases for one session at one moment, and so asks git each question once.
type finder struct {
	git.Checkout
	History
	Session

	anchor  git.Point
	layers  []layer
	changed map[[2]string][]git.Change
}

// Find works out a session's own changes. objects must have all of its commits and trees.
func Find(ctx context.Context, objects git.Checkout, history History, session Session) (*Work, error) {
	f := &finder{Checkout: objects, History: history, Session: session, changed: map[[2]string][]git.Change{}}
	w := &Work{Files: session.Files, finder: f}
	if err := f.findAnchor(ctx, w); err != nil {
		return nil, err
	}
	f.anchor = w.Anchor
	if err := f.findLayers(ctx); err != nil {
		return nil, err
	}
	var err error
	w.Base, w.Dropped, err = f.base(ctx, session.Files)
	return w, err
}

// Changes lists the paths that the session has changed.
func (w *Work) Changes(ctx context.Context) ([]git.Change, error) {
	return w.Between(ctx, w.Base, w.Files)
}

// Between lists the paths that differ between two trees. It asks git only once for each pair.
func (w *Work) Between(ctx context.Context, from, to string) ([]git.Change, error) {
	return w.finder.changes(ctx, from, to)
}

func (f *finder) changes(ctx context.Context, from, to string) ([]git.Change, error) {
	if known, has := f.changed[[2]string{from, to}]; has {
		return slices.Clone(known), nil
	}
	found, err := f.Changes(ctx, from, to)
	if err == nil {
		f.changed[[2]string{from, to}] = slices.Clone(found)
	}
	return found, err
}

func byPath(changes []git.Change) map[string]git.Change {
	at := make(map[string]git.Change, len(changes))
	for _, ch := range changes {
		at[ch.Path] = ch
	}
	return at
}
