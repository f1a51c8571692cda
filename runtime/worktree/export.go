package worktree

import (
	"context"
	"path"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/runtime/git"
)

// Export is a session's own changes as a branch: in the user's repository, or on a remote.
type Export struct {
	git.Stat
	Branch string `json:"branch"`
	Remote string `json:"remote,omitzero"`
	// Commits are those that the branch gains.
	Commits []git.Commit `json:"commits"`
	// Rewritten says that they replace those which the session put on that branch before.
	Rewritten bool     `json:"rewritten,omitzero"`
	Squashed  bool     `json:"squashed,omitzero"`
	Left      []string `json:"left_out,omitempty"`
	// Tip is the branch's commit afterwards; it is empty while the branch does not exist.
	Tip   string `json:"commit,omitzero"`
	Token string `json:"-"`
	// Description is the messages of all the session's work, as one.
	Description string `json:"-"`
}

// exported is what a session last put on a branch.
type exported struct {
	Onto string    `json:"onto,omitzero"` // the user's commit that it builds on
	Tip  git.Point `json:"tip"`
	// Files is the session's part of Tip's tree, before any hook rewrote it.
	Files string `json:"files"`
	// Floor is the tree that the session's changes were put on, and Landings how often it had landed by then.
	Floor    string `json:"floor,omitzero"`
	Landings int    `json:"landings,omitzero"`
}

// floorOn returns the tree for the session's present changes to go on. Work that has landed is no longer
// among those, and must stay on the branch all the same.
func (earlier exported) floorOn(onto git.Point, landings int) string {
	switch {
	case earlier.Tip.Commit == "" || earlier.Onto != onto.Commit:
		return onto.Tree
	case landings > earlier.Landings:
		return earlier.Files
	}
	return earlier.Floor
}

// exporting is an Export that is being worked out.
type exporting struct {
	Export
	offer   *offer
	earlier exported  // zero the first time
	onto    git.Point // the user's commit
	parent  git.Point // of the new commits
	floor   string    // the tree that the session's changes go on
	files   string
}

// MakeBranch makes a branch in the user's repository with the session's own changes, on the user's commit
// that they build on. It touches nothing else, and the session stays as it is.
func (w *Work) MakeBranch(ctx context.Context, name string, h Handover) (Export, error) {
	if err := w.requireWorktree(); err != nil {
		return Export{}, err
	}
	if err := w.repo.checkBranchName(ctx, name); err != nil {
		return Export{}, err
	}
	ref := "refs/heads/" + name
	return locked(ctx, w, w.Idle, func(st *state) (Export, error) {
		e := &exporting{Export: Export{Branch: name}, earlier: st.Exported[ref]}
		if err := w.requireFreeBranch(ctx, ref, e); err != nil || !st.Present {
			return e.Export, err
		}
		var err error
		e.offer, err = w.offer(ctx, st, h, toBranch)
		if err != nil {
			return Export{}, err
		}
		return w.export(ctx, st, h, e, append(e.offer.now.users(), e.offer.user.Tips()...), ref, func() error {
			return w.repo.Do(ctx, "update-ref", "-m", "meltemi: land "+w.Name, ref, e.Tip, e.earlier.Tip.Commit)
		})
	})
}

func (r *Repo) checkBranchName(ctx context.Context, name string) error {
	isAmbiguous := strings.HasPrefix(name, "-") || strings.HasPrefix(name, "refs/") || name == "HEAD"
	if isAmbiguous || r.Do(ctx, "check-ref-format", "refs/heads/"+name) != nil {
		return fault.Usage.Errorf("%q cannot be a branch's name", name).
			Try("give a plain name such as fix-login: not HEAD, not starting with - or refs/, and with no space")
	}
	return nil
}

// requireFreeBranch refuses a branch that exists, unless it is as the session left it and is not checked out.
func (w *Work) requireFreeBranch(ctx context.Context, ref string, e *exporting) error {
	// Git cannot have both a and a/b, and would not know a local origin/main from the remote's.
	for _, other := range append(parentsOf(ref), "refs/remotes/"+e.Branch) {
		if w.repo.Do(ctx, "show-ref", "--verify", "--quiet", other) == nil {
			return fault.Conflict.Errorf("a branch %s would clash with %s", e.Branch, other).Try("choose another name")
		}
	}
	out, err := w.repo.Run(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(worktreepath)", ref)
	switch {
	case err != nil:
		return err
	case out == "":
		e.earlier = exported{}
		return nil
	case out == e.earlier.Tip.Commit+" "+ref+" \n":
		return nil
	}
	return fault.Conflict.Errorf("there is already a branch %s", e.Branch).Try("choose another name")
}

// parentsOf lists the branches whose names are folders of a branch's.
func parentsOf(ref string) (parents []string) {
	for parent := path.Dir(ref); parent != "refs/heads"; parent = path.Dir(parent) {
		parents = append(parents, parent)
	}
	return parents
}

// export plans an export onto the newest of the session's base commits that shared leads to. On a yes it
// makes the commits, gives them to the user's repository, and calls publish.
func (w *Work) export(
	ctx context.Context, st *state, h Handover, e *exporting, shared []string, key string, publish func() error,
) (Export, error) {
	if err := w.planExport(ctx, st, e, shared); err != nil {
		return Export{}, err
	}
	if len(e.Commits) == 0 {
		return e.Export, nil
	}
	if err := w.repo.requireIdentity(ctx); err != nil || !h.Yes {
		return e.Export, err
	}
	if err := h.Holds(e.Token); err != nil {
		return Export{}, err
	}
	made, tip, err := w.makeCommits(ctx, st, e.offer, h, proposal{parent: e.parent.Commit, commits: e.Commits})
	if err != nil {
		return Export{}, err
	}
	e.Squashed = len(made) < len(e.Commits)
	e.Commits = made
	e.Tip = tip
	result := git.Point{Commit: tip, Tree: lastTree(made, e.parent.Tree)}
	if err := w.runCheck(ctx, st, e.offer, h, result, result.Tree); err != nil {
		return Export{}, err
	}
	if err := w.sendPointers(ctx, e.offer.pointers); err != nil {
		return Export{}, err
	}
	if err := w.private.Send(ctx, tip, e.offer.user); err != nil {
		return Export{}, err
	}
	// The commits may be the session's very own, which must not pass for the user's from now on.
	if len(e.offer.Commits) > 0 {
		st.History.Own(e.offer.Commits[0].ID)
	}
	if err := w.save(st); err != nil {
		return Export{}, err
	}
	if err := publish(); err != nil {
		return Export{}, err
	}
	if st.Exported == nil {
		st.Exported = map[string]exported{}
	}
	st.Exported[key] = exported{
		Onto: e.onto.Commit, Tip: result, Files: e.files, Floor: e.floor, Landings: len(st.Landed),
	}
	return e.Export, w.save(st)
}

func (w *Work) planExport(ctx context.Context, st *state, e *exporting, shared []string) (err error) {
	e.Left = e.offer.left
	e.Description = e.offer.whole.Message
	e.Tip = e.earlier.Tip.Commit
	if e.offer.isEmpty() && e.Tip == "" {
		return nil
	}
	conflicts, err := w.placeExport(ctx, st, e, st.usersCommit(e.offer.Anchor), shared)
	// Format 1 left a session that had landed on its old commit, and the landed work is only in the user's newer ones.
	_, isConverted := st.Hidden[e.offer.Anchor.Commit]
	if isConverted && len(conflicts) > 0 {
		conflicts, err = w.placeExport(ctx, st, e, e.offer.user.Head, shared)
	}
	if err != nil {
		return err
	}
	if len(conflicts) > 0 {
		return w.errBuildsOnUsers(e, conflicts)
	}
	if e.Tip != "" {
		e.continueEarlier()
	}
	e.Token = e.Remote + e.Branch + e.parent.Commit + e.files
	if len(e.Commits) > 0 {
		e.Stat, err = w.objects.Stat(ctx, e.parent.Tree, e.files)
	}
	return err
}

// placeExport puts the session's changes on the newest of base and its first parents that shared leads to.
// If they conflict there, it returns where.
func (w *Work) placeExport(
	ctx context.Context, st *state, e *exporting, base git.Point, shared []string,
) (conflicts []string, err error) {
	e.onto, err = w.lastShared(ctx, base, shared)
	if err != nil {
		return nil, err
	}
	if e.Remote != "" && e.onto.Commit == "" && base.Commit != "" {
		return nil, fault.Conflict.Errorf(
			"nothing was pushed, because %s is not known to have any commit that %s builds on", e.Remote, w.Name).
			Try("push your own branch first, or run `git fetch %s`", e.Remote)
	}
	e.parent = e.onto
	e.floor = e.earlier.floorOn(e.onto, len(st.Landed))
	e.Commits, conflicts, err = w.commitsOn(ctx, e.offer, e.floor)
	e.files = lastTree(e.Commits, e.floor)
	return conflicts, err
}

// continueEarlier adds to what the branch has from this session, if that builds on the same commit.
func (e *exporting) continueEarlier() {
	if e.earlier.Onto != e.onto.Commit {
		e.Rewritten = len(e.Commits) > 0
		return
	}
	e.parent = e.earlier.Tip
	at := slices.IndexFunc(e.Commits, func(c git.Commit) bool { return c.Tree == e.earlier.Files })
	switch {
	case e.files == e.earlier.Files:
		e.Commits = nil
	case at >= 0:
		e.Commits = e.Commits[at+1:]
	case len(e.Commits) > 0:
		e.Commits = e.Commits[len(e.Commits)-1:]
	default:
		e.Commits = []git.Commit{e.offer.whole.Commit}
		e.Commits[0].Tree = e.files
	}
}

func (w *Work) errBuildsOnUsers(e *exporting, conflicts []string) error {
	yours := "not committed"
	remedy := "commit that, `sync %s`, and try again; or `land %[1]s`"
	if e.Remote != "" {
		yours = "not committed or not pushed"
		remedy = "commit and push that, `sync %s`, and try again; or `land %[1]s`"
	}
	return fault.Conflict.Errorf("nothing was done, because %s builds on what you have %s in %s",
		w.Name, yours, prose.List(conflicts)).
		Try(remedy, w.Name).After(git.Conflicts{Paths: conflicts})
}

// lastShared returns the newest of a commit and its first parents that any of shared leads to.
func (w *Work) lastShared(ctx context.Context, from git.Point, shared []string) (git.Point, error) {
	unshared, err := w.objects.Commits(ctx, from.Commit, shared)
	if err != nil || len(unshared) == 0 {
		return from, err
	}
	return w.objects.Resolve(ctx, unshared[0].Parent())
}
