package worktree

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/parallel"
	"meltemi/internal/prose"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
	"meltemi/runtime/private"
)

// Handover says how a session's work is to leave it, whether it lands, becomes a branch or is pushed.
type Handover struct {
	consent.Confirm
	// Message makes the work one commit with this message.
	Message string
	// Describe, if set, returns a message for uncommitted changes, given the turns since the last landing.
	Describe func(turns []int) string
	// NoVerify skips the commit hooks, and the search for conflict markers.
	NoVerify bool
	// TakeRemovals counts it as work where the session has dropped uncommitted edits of the user's.
	TakeRemovals bool
	// Vet, if set, may refuse the paths that the session has changed. It runs before any hook does.
	Vet func(paths []string) error
	// Check, if set, runs while the worktree holds the result, and may refuse it.
	Check func(ctx context.Context) error
}

// destination is where a session's work goes.
type destination int

const (
	toCheckout destination = iota
	toBranch
	toRemote
	toSession // a sync, from which nothing is held back
)

// offer is a session's own changes, ready to be put on another commit.
type offer struct {
	*ownwork.Work
	now  sight
	user private.State
	// steps are its commits and then its uncommitted changes. There are none if they can only go as one.
	steps []ownwork.Step
	// whole is all of them as one.
	whole    ownwork.Step
	touched  []string // by any step
	left     []string
	pointers []pointerMove
}

func (o *offer) isEmpty() bool { return o.whole.Base == o.whole.Tree }

// each lets change alter every step, and the whole.
func (o *offer) each(change func(*ownwork.Step) error) error {
	for i := range o.steps {
		if err := change(&o.steps[i]); err != nil {
			return err
		}
	}
	return change(&o.whole)
}

// offer works out what the session has to give. It changes nothing.
func (w *Work) offer(ctx context.Context, st *state, h Handover, to destination) (o *offer, err error) {
	o = &offer{}
	refresh := func() (err error) {
		o.user, err = w.refresh(ctx, st)
		return err
	}
	look := func() (err error) {
		o.now, err = w.look(ctx, st)
		return err
	}
	if err := parallel.All(refresh, look); err != nil {
		return nil, err
	}
	session := o.now.session()
	session.TakeRemovals = h.TakeRemovals
	o.Work, err = ownwork.Find(ctx, w.objects, st.History, session)
	if err != nil {
		return nil, err
	}
	if err := w.requireFinished(ctx, st, o.now, o.Work, !h.NoVerify); err != nil {
		return nil, err
	}
	if err := w.divide(ctx, st, h, o); err != nil || to == toSession {
		return o, err
	}
	o.left, err = w.leftOut(ctx, st, o.now)
	if err != nil {
		return nil, err
	}
	o.left = append(o.left, describeDropped(o.Dropped)...)
	if err := w.holdBack(ctx, st, o, to); err != nil || h.Vet == nil {
		return o, err
	}
	return o, h.Vet(o.touched)
}

// requireFinished refuses a session that is in the middle of a merge or the like.
func (w *Work) requireFinished(ctx context.Context, st *state, now sight, own *ownwork.Work, markers bool) error {
	if now.Operation != "" {
		return fault.Conflict.Errorf("%s is in the middle of a %s", w.Name, now.Operation).
			Try("have its agent finish or abort that with `direct %s`", w.Name)
	}
	open, err := w.unresolved(ctx, st, now)
	if err == nil && len(open) == 0 && markers {
		open, err = w.objects.AddedMarkers(ctx, own.Base, own.Files)
		if len(open) > 0 {
			return fault.Conflict.Errorf("%s has conflict markers in %s", w.Name, prose.List(open)).
				Try("have its agent resolve them with `direct %s`; if they are meant, pass --no-verify", w.Name).
				After(git.Conflicts{Paths: open})
		}
	}
	if len(open) > 0 {
		return fault.Conflict.Errorf("%s has unresolved conflicts in %s", w.Name, prose.List(open)).
			Try("`sync %s` has its agent resolve them; or edit them in %s, and `git add` them", w.Name, w.Tree).
			After(git.Conflicts{Paths: open})
	}
	return err
}

// divide sets the offer's steps and its whole.
func (w *Work) divide(ctx context.Context, st *state, h Handover, o *offer) error {
	rest := ownwork.Step{Base: o.Base, Commit: git.Commit{Tree: o.Files, Message: w.describe(st, h)}}
	o.whole = rest
	if h.Message != "" {
		o.whole.Message = strings.TrimSpace(h.Message) + "\n"
		return nil
	}
	if len(o.Commits) > 0 {
		o.whole.Message = joinMessages(st.Synced.Messages, o.Commits)
	}
	steps, separable, err := o.Steps(ctx)
	if separable {
		steps = append(steps, rest)
		o.steps = steps
	}
	return err
}

// describe returns the message for the changes that the agent has not committed.
func (w *Work) describe(st *state, h Handover) string {
	var turns []int
	for _, c := range st.Checkpoints[st.Settled:] {
		if c.Reason == BeforeTurn {
			turns = append(turns, c.Turn)
		}
	}
	message := st.Synced.Messages
	if message == "" && h.Describe != nil {
		message = h.Describe(turns)
	}
	return strings.TrimSpace(cmp.Or(message, "Changes from session "+w.Name)) + "\n"
}

// joinMessages adds to a message those of commits that become one with it. A merge's says nothing of the work.
func joinMessages(message string, commits []git.Commit) string {
	for _, commit := range commits {
		if len(commit.Parents) < 2 || message == "" {
			message = strings.TrimSpace(message) + "\n\n" + commit.Message
		}
	}
	if message == "" {
		return ""
	}
	return strings.TrimSpace(message) + "\n"
}

// holdBack takes out of every step what must not leave the session, and notes the paths that remain.
func (w *Work) holdBack(ctx context.Context, st *state, o *offer, to destination) error {
	allowed, err := w.judgePointers(ctx, st, o, to)
	if err != nil {
		return err
	}
	var copied []string
	err = o.each(func(step *ownwork.Step) error {
		changes, err := o.Between(ctx, step.Base, step.Tree)
		var held []git.Change
		for _, ch := range changes {
			switch {
			case ch.Old.Absent() && slices.Contains(st.Included, ch.Path):
				copied = append(copied, ch.Path)
				held = append(held, ch)
			case ch.New.IsSubmodule() && allowed[ch.Path] != ch.New:
				held = append(held, ch)
			default:
				o.touched = append(o.touched, ch.Path)
			}
		}
		if err != nil || len(held) == 0 {
			return err
		}
		step.ID = ""
		step.Tree, err = w.objects.Edited(ctx, step.Tree, git.Undoing(held))
		return err
	})
	slices.Sort(o.touched)
	o.touched = slices.Compact(o.touched)
	if len(copied) > 0 {
		slices.Sort(copied)
		o.left = append(o.left, "its copy of what you ignore in "+prose.List(slices.Compact(copied)))
	}
	return err
}

// judgePointers returns the submodules' new pointers that may leave the session, and says why the others may not.
func (w *Work) judgePointers(ctx context.Context, st *state, o *offer, to destination) (map[string]git.Entry, error) {
	changes, err := o.Changes(ctx)
	if err != nil {
		return nil, err
	}
	nested := st.newlyNested(o.now)
	declares := slices.Contains(git.Paths(changes), ".gitmodules")
	allowed := map[string]git.Entry{}
	for _, ch := range changes {
		if !ch.New.IsSubmodule() {
			continue
		}
		if !ch.Old.IsSubmodule() && !declares {
			nested = append(nested, ch.Path)
			continue
		}
		reason, needsCommit, err := w.judgePointer(ctx, st, ch, to)
		if err != nil {
			return nil, err
		}
		if reason != "" {
			o.left = append(o.left, "the new pointer of the submodule "+ch.Path+", because "+reason)
			continue
		}
		allowed[ch.Path] = ch.New
		if needsCommit {
			o.pointers = append(o.pointers, pointerMove{ch.Path, ch.New.Object})
		}
	}
	if len(nested) > 0 {
		return nil, fault.Conflict.Errorf("%s is a git repository of its own, whose files would be left behind",
			nested[0]).
			Try("delete its .git, or ignore it, in %s", w.Tree).After(git.Conflicts{Paths: nested})
	}
	return allowed, nil
}

// commitsOn returns the commits that put the offer on a tree: its steps, or one for the whole if a step
// conflicts by itself. If the whole conflicts, it returns where.
func (w *Work) commitsOn(
	ctx context.Context, o *offer, onto string,
) (commits []git.Commit, conflicts []string, err error) {
	if len(o.steps) > 0 {
		commits, conflicts, err = ownwork.Replay(ctx, w.objects, o.steps, onto)
		if err != nil || len(conflicts) == 0 {
			return commits, nil, err
		}
	}
	return ownwork.Replay(ctx, w.objects, []ownwork.Step{o.whole}, onto)
}

// lastTree is the tree of the last of commits, or onto if there are none.
func lastTree(commits []git.Commit, onto string) string {
	if len(commits) == 0 {
		return onto
	}
	return commits[len(commits)-1].Tree
}

// makeCommits has the user's hooks judge a proposal, and makes its commits, which no branch holds yet.
func (w *Work) makeCommits(
	ctx context.Context, st *state, o *offer, h Handover, p proposal,
) (made []git.Commit, tip string, err error) {
	made = p.commits
	if !h.NoVerify {
		p.message = o.whole.Message
		made, err = w.judge(ctx, st, o.user, p)
	}
	if fault.CommitRefused.Is(err) {
		err = fault.From(err).
			Try("nothing was done; have the agent fix it with `direct %s`, or pass --no-verify", w.Name)
	}
	if err != nil {
		return nil, "", err
	}
	tip, err = w.objects.Chain(ctx, p.parent, made)
	return made, tip, err
}

// runCheck runs the handover's check, if it has one, while the worktree is at a commit and holds files.
func (w *Work) runCheck(ctx context.Context, st *state, o *offer, h Handover, head git.Point, files string) error {
	if h.Check == nil {
		return nil
	}
	return w.tryOut(ctx, st, o.user, func(t *trial) error {
		if err := t.show(ctx, head.Commit, head.Tree, files); err != nil {
			return err
		}
		return h.Check(ctx)
	})
}
