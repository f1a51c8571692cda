package worktree

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"meltemi/internal/fault"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
	"meltemi/runtime/private"
)

// landingRecord is a landing that has been decided. It is saved before the user's files are touched, and
// each of its steps can be repeated, so the next Land finishes what a killed one began.
type landingRecord struct {
	Report Landing `json:"report"`
	// From and To are the user's files, as far as they change.
	From string `json:"from"`
	To   string `json:"to"`
	Ref  string `json:"ref"`
	Old  string `json:"old,omitzero"` // the user's commit before
	New  string `json:"new,omitzero"` // and after, if anything is committed

	Pointers []pointerMove `json:"pointers,omitempty"`
	// Session is the session's commit and files, and Base what was not its own in those.
	Session ownwork.Start `json:"session"`
	Base    string        `json:"own_base"`
}

// carryOut puts a plan whose commits have been made into the user's checkout.
func (w *Work) carryOut(ctx context.Context, st *state, p *plan) (Landing, error) {
	release, err := w.repo.lock(ctx, filesLock)
	if err != nil {
		return Landing{}, err
	}
	defer release()
	j, err := w.record(ctx, p)
	if err != nil {
		return Landing{}, err
	}
	if moved, err := w.hasMovedOn(ctx, j); moved || err != nil {
		return Landing{}, cmp.Or(err, error(errMovedOn))
	}
	// Hooks and a check may have taken minutes, in which the user has gone on working.
	if err := w.requireNoOperation(); err != nil {
		return Landing{}, err
	}
	if err := w.requireNothingNewlyStaged(ctx, p); err != nil {
		return Landing{}, err
	}
	update, err := w.objects.Prepare(ctx, j.From, j.To, w.repo.Dir)
	defer update.Discard()
	if err != nil {
		return Landing{}, err
	}
	j.Report.Saved, err = w.saveUsersFiles(ctx, git.Only(update.Changed, p.Overlap))
	if err != nil {
		return Landing{}, err
	}
	if err := w.send(ctx, j, p.offer.user); err != nil {
		return Landing{}, err
	}
	st.Landing = j
	if err := w.save(st); err != nil {
		return Landing{}, err
	}
	ctx = context.WithoutCancel(ctx)
	began, err := w.arrive(ctx, j, update)
	if err != nil && !began {
		st.Landing = nil
		if moved, _ := w.hasMovedOn(ctx, j); moved {
			err = errMovedOn
		}
		return Landing{}, cmp.Or(w.save(st), err)
	}
	if err != nil {
		return j.Report, err
	}
	return j.Report, w.conclude(ctx, st)
}

func (w *Work) record(ctx context.Context, p *plan) (*landingRecord, error) {
	j := &landingRecord{
		Report:   p.Landing,
		From:     p.from,
		Ref:      p.ref,
		Old:      p.offer.user.Head.Commit,
		Pointers: p.offer.pointers,
		Session:  ownwork.Start{Head: p.offer.Head, Files: p.offer.Files},
		Base:     p.offer.Base,
	}
	if len(p.Commits) > 0 {
		j.New = p.Commits[len(p.Commits)-1].ID
	}
	changes, err := p.offer.Between(ctx, p.from, p.to)
	if err != nil {
		return nil, err
	}
	j.To, err = w.objects.Edited(ctx, p.to, git.Undoing(git.Only(changes, p.Untracked)))
	return j, err
}

func (w *Work) hasMovedOn(ctx context.Context, j *landingRecord) (bool, error) {
	ref, err := w.repo.HeadRef(ctx)
	if err != nil {
		return false, err
	}
	head, err := w.repo.Resolve(ctx, "HEAD")
	return ref != j.Ref || head.Commit != j.Old, err
}

// requireNothingNewlyStaged refuses commits that would replace what the user has staged since the plan was made.
func (w *Work) requireNothingNewlyStaged(ctx context.Context, p *plan) error {
	if len(p.Commits) == 0 {
		return nil
	}
	index, err := w.private.UsersIndex()
	defer index.Discard()
	if err != nil {
		return err
	}
	staged, err := index.Records(ctx, "diff-index", "--cached", "--ita-invisible-in-index", "--name-only", "-z",
		p.staged)
	if err != nil {
		return err
	}
	committed, err := p.offer.Between(ctx, p.from, p.to)
	if err != nil {
		return err
	}
	if inTheWay := git.Overlap(staged, git.Paths(committed)); len(inTheWay) > 0 {
		return git.InTheWay(inTheWay)
	}
	return nil
}

// saveUsersFiles keeps the files that are about to be changed in the user's own repository, and returns the
// reference to them. It holds large files themselves, since `git lfs prune` would take their content.
func (w *Work) saveUsersFiles(ctx context.Context, changes []git.Change) (ref string, err error) {
	changes = slices.DeleteFunc(changes, func(ch git.Change) bool { return ch.Old.Absent() || ch.Old.IsSubmodule() })
	if len(changes) == 0 {
		return "", nil
	}
	index := w.repo.NewIndex()
	defer index.Discard()
	err = index.WithRecords(git.Paths(changes)).Do(ctx, "-c", "filter.lfs.process=", "-c", "filter.lfs.clean=",
		"-c", "filter.lfs.required=false", "update-index", "--add", "-z", "--stdin")
	if err != nil {
		return "", err
	}
	tree, err := index.Line(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	ref = "refs/meltemi/saved/" + w.Name + "-" + tree[:8]
	return ref, w.repo.Do(ctx, "update-ref", ref, tree)
}

// send gives the user's repository, and those of their submodules, the landing's commits.
func (w *Work) send(ctx context.Context, j *landingRecord, user private.State) error {
	if err := w.sendPointers(ctx, j.Pointers); err != nil || j.New == "" {
		return err
	}
	return w.private.Send(ctx, j.New, user)
}

// arrive changes the user's index, files and branch. After a failure, began says whether any of them has changed.
func (w *Work) arrive(ctx context.Context, j *landingRecord, update git.Update) (began bool, err error) {
	here, _ := os.Getwd()
	if j.New == "" {
		return true, w.stoppedPartWay(update.Apply(here))
	}
	committed, err := w.objects.Changes(ctx, cmp.Or(j.Old, w.objects.Format.EmptyTree()), j.New)
	if err != nil {
		return false, err
	}
	move := git.RefMove{Ref: j.Ref, From: j.Old, To: j.New, Why: "meltemi: land " + w.Name}
	err = w.repo.MoveRef(ctx, move, func() error {
		if err := w.repo.SetEntries(ctx, committed); err != nil {
			return err
		}
		began = true
		return update.Apply(here)
	})
	if !began {
		return false, err
	}
	// The next `git status` would do the same.
	_ = w.repo.Do(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
	return true, w.stoppedPartWay(err)
}

func (w *Work) stoppedPartWay(err error) error {
	if err == nil {
		return nil
	}
	remedy := "remove the cause"
	var unplaced *os.LinkError
	if errors.As(err, &unplaced) && errors.Is(err, fs.ErrPermission) {
		remedy = "make " + filepath.Dir(unplaced.New) + " writable"
	}
	return fault.Git.Errorf("the landing stopped part way: %w", err).
		Try("%s; `land %s` then finishes it", remedy, w.Name)
}

// conclude records a landing that has arrived. All that the session then had counts as given to it.
func (w *Work) conclude(ctx context.Context, st *state) error {
	j := st.Landing
	if err := w.followPointers(ctx, st, j.Pointers); err != nil {
		return w.stoppedPartWay(err)
	}
	st.Landed = append(st.Landed, pastLanding{shift{j.Base, j.Session.Files}, st.History})
	j.Session.Landed = true
	st.History.Restart(j.Session, true) // whether it has a stash or a branch is seen when it starts afresh
	st.History.First = nil
	st.Superseded = append(st.Superseded, j.Session.Head.Commit)
	st.Settled = len(st.Checkpoints)
	st.Synced = unfinishedSync{}
	st.From = ""
	st.Landing = nil
	w.withdraw()
	return w.save(st)
}

// resume finishes a landing that was cut short. If the user has since moved their branch or edited
// its files, it forgets that landing and reports false: what arrived then counts as theirs.
func (w *Work) resume(ctx context.Context, st *state, act bool) (report Landing, resumed bool, err error) {
	release, err := w.repo.lock(ctx, filesLock)
	if err != nil {
		return report, false, err
	}
	defer release()
	j := st.Landing
	report = j.Report
	report.Resumed = true
	user, err := w.refresh(ctx, st)
	if err != nil {
		return report, false, err
	}
	hasArrived := j.New != "" && user.Head.Commit != "" && w.objects.IsAncestor(ctx, j.New, user.Head.Commit)
	if !hasArrived {
		err = w.arriveAgain(ctx, j, user, act)
	}
	if fault.Conflict.Is(err) {
		st.Landing = nil
		return report, false, w.save(st)
	}
	if err != nil {
		return report, false, err
	}
	now, err := w.look(ctx, st)
	if now.Tree != j.Session.Files {
		report.Left = append(slices.Clip(report.Left), "what the session has changed since; land again for that")
	}
	if act && err == nil {
		err = w.conclude(context.WithoutCancel(ctx), st)
	}
	return report, true, err
}

// arriveAgain returns a Conflict if the landing no longer fits the user's checkout.
func (w *Work) arriveAgain(ctx context.Context, j *landingRecord, user private.State, act bool) error {
	if moved, err := w.hasMovedOn(ctx, j); moved || err != nil {
		return cmp.Or(err, error(errMovedOn))
	}
	update, err := w.objects.Prepare(ctx, j.From, j.To, w.repo.Dir)
	defer update.Discard()
	if err != nil || !act {
		return err
	}
	if err := w.send(ctx, j, user); err != nil {
		return err
	}
	_, err = w.arrive(context.WithoutCancel(ctx), j, update)
	return err
}
