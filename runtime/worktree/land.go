package worktree

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
)

// LandOptions say how to land.
type LandOptions struct {
	consent.Confirm
	// Message makes the landing one commit with this message.
	Message string
	// Describe, if set, returns a message for uncommitted changes, given the turns since the last landing.
	Describe func(turns []int) string
	NoCommit bool
	NoVerify bool
	// Keep leaves an ended session's worktree, although it has nothing more to land.
	Keep bool
	// Vet, if set, may refuse the paths that the session has changed. It runs before any hook does.
	Vet func(paths []string) error
	// Carry, if set, is a folder of the user's that lands with the session's commits.
	Carry *Carry
}

// Landing is what Land did, or would do.
type Landing struct {
	Stat
	Branch string `json:"branch"`
	// Detached says that the user is on no branch; Branch is then HEAD.
	Detached bool     `json:"detached,omitzero"`
	Commits  []Commit `json:"commits"`
	// Uncommitted says why the changes go to the working tree alone; empty if they are committed.
	Uncommitted string `json:"uncommitted,omitzero"`
	// Overlap is the files that the session changed and that have uncommitted edits of the user's.
	Overlap []string `json:"overlap,omitempty"`
	// Saved is a reference to the user's files as they were before changes were merged into their edits.
	Saved string   `json:"saved,omitzero"`
	Left  []string `json:"left_out,omitempty"`
	// Resumed says that this finishes a landing which was cut short.
	Resumed bool `json:"resumed,omitzero"`
	// Removed says that the worktree has gone, having nothing more to give.
	Removed bool `json:"worktree_removed,omitzero"`
	// Ignored names the ignored files for which alone it has stayed.
	Ignored []string `json:"ignored,omitempty"`
	Token   string   `json:"-"`
}

// landingRecord is a landing that has been decided. It is saved before the user's files are touched, and
// each of its steps can be repeated, so the next Land finishes what a killed one began.
type landingRecord struct {
	Report Landing `json:"report"`
	From   string  `json:"from"`
	To     string  `json:"to"`
	Ref    string  `json:"ref"`
	Old    string  `json:"old,omitzero"` // the user's commit before
	New    string  `json:"new,omitzero"` // and after, if anything is committed
	Tip    string  `json:"tip"`          // the session's commit before
	Base   point   `json:"base"`         // and after
	// Indexed is the plan's: From without a carried folder.
	Indexed string `json:"indexed,omitzero"`
}

// Land brings the session's own changes to the user's checkout: as commits on their branch, or into
// their files alone where committing would take edits of theirs along. On a Conflict nothing changes.
func (w *Work) Land(ctx context.Context, o LandOptions) (Landing, error) {
	if !w.isolated() {
		return Landing{}, fault.Usage.Errorf("%s works in place, so its changes are in your files already", w.Name).
			Try("`diff %s` shows them, and `revert %[1]s` undoes a turn", w.Name)
	}
	return locked(ctx, w, w.Idle, func(st *state) (Landing, error) {
		landing, err := w.land(ctx, st, o, true)
		landed := err == nil && o.Yes
		if landed && !o.Keep && st.Present && w.Ended() == nil {
			s, err := w.tidy(context.WithoutCancel(ctx), st)
			landing.Removed = err == nil && !s.Present // one that stays is listed by `worktrees`
			if !s.Unlanded {
				landing.Ignored = s.Ignored
			}
		}
		return landing, err
	})
}

// land first commits in the worktree whatever has not been through the user's hooks, if hooks is set.
func (w *Work) land(ctx context.Context, st *state, o LandOptions, hooks bool) (Landing, error) {
	release, err := w.repo.lock(ctx)
	if err != nil {
		return Landing{}, err
	}
	defer func() { release() }()
	if st.Landing != nil {
		if report, resumed, err := w.resume(ctx, st, o.Yes); resumed || err != nil {
			return report, err
		}
	}
	p, err := w.plan(ctx, st, o)
	if err != nil {
		return Landing{}, err
	}
	if !o.Yes || p.to == "" {
		return p.Landing, nil
	}
	if err := o.Holds(p.Token); err != nil {
		return Landing{}, err
	}
	if !hooks || !slices.ContainsFunc(p.steps, func(c Commit) bool { return c.ID == "" }) {
		return w.carryOut(ctx, st, p)
	}
	// Hooks may be slow, or run meltemi, and may change files: so let go, and plan again after them.
	release()
	release = func() {}
	o, err = w.passHooks(ctx, st, p, o)
	if err != nil {
		return Landing{}, err
	}
	return w.land(ctx, st, o, false)
}

// passHooks commits the plan's last step in the worktree, and returns the options for landing that.
func (w *Work) passHooks(ctx context.Context, st *state, p *plan, o LandOptions) (LandOptions, error) {
	if err := w.ensure(ctx, st, "", nil); err != nil {
		return o, err
	}
	flags := []string{"--allow-empty"}
	if o.NoVerify {
		flags = append(flags, "--no-verify")
	}
	if err := w.commitAll(ctx, p.tip, p.steps[len(p.steps)-1].Message, flags...); fault.CommitRefused.Is(err) {
		return o, fault.From(err).
			Try("nothing was landed; have the agent fix it with `direct %s`, or pass --no-verify or --no-commit",
				w.Name)
	} else if err != nil {
		return o, err
	}
	made, err := w.files.commits(ctx, "--max-count=1", "HEAD")
	if err != nil {
		return o, err
	}
	message := made[0].Message // as the hooks left it
	o.Expect = ""
	o.Describe = func([]int) string { return message }
	if o.Message != "" {
		o.Message = message
	}
	return o, nil
}

// carryOut makes the plan's commits, which no branch holds yet, and then applies it.
func (w *Work) carryOut(ctx context.Context, st *state, p *plan) (_ Landing, err error) {
	j := &landingRecord{
		Report:  p.Landing,
		From:    p.from,
		To:      p.to,
		Ref:     p.ref,
		Old:     p.head.Commit,
		Tip:     p.tip.Commit,
		Indexed: p.indexed,
	}
	j.New, err = w.repo.replay(ctx, p.head.Commit, j.Report.Commits)
	if err != nil {
		return Landing{}, err
	}
	j.Base, err = w.repo.onTop(ctx, p.tip, p.theirs, "Landed without a commit")
	if err != nil {
		return Landing{}, err
	}
	update, err := w.repo.prepare(ctx, j.From, j.To)
	defer update.discard()
	if err != nil {
		return Landing{}, err
	}
	refs := []string{w.ref("landed"), j.Base.Commit}
	if len(p.Overlap) > 0 {
		j.Report.Saved = w.ref("yours-" + j.From[:8])
		refs = append(refs, j.Report.Saved, j.From)
	}
	if err := w.repo.setRefs(ctx, refs...); err != nil {
		return Landing{}, err
	}
	st.Landing = j
	if err := w.save(st); err != nil {
		return Landing{}, err
	}
	err = w.finish(context.WithoutCancel(ctx), st, &update)
	if fault.IndexLocked.Is(err) { // before anything had changed
		st.Landing = nil
		err = errors.Join(err, w.save(st))
	}
	return j.Report, err
}

// replay commits each step on the last, starting from parent, and sets its ID. It returns the last
// one, if any. A commit that is on that parent already is taken as it is, unless it lacks
// the signature that the user's commits get.
func (r *Repo) replay(ctx context.Context, parent string, steps []Commit) (last string, err error) {
	if len(steps) == 0 {
		return "", nil
	}
	sign, err := r.optional(ctx, "config", "--type=bool", "commit.gpgSign")
	if err != nil {
		return "", err
	}
	for i := range steps {
		step := &steps[i]
		if step.ID == "" || step.parents != parent || (sign == "true" && !r.isSigned(ctx, step.ID)) {
			args := []string{"commit-tree", step.tree}
			committer := r.withInput(step.Message)
			if parent != "" {
				args = append(args, "-p", parent)
			}
			if sign == "true" {
				args = append(args, "-S")
			}
			if step.ID != "" {
				committer = committer.withEnv("GIT_AUTHOR_NAME="+step.author, "GIT_AUTHOR_EMAIL="+step.email,
					"GIT_AUTHOR_DATE=@"+step.date)
			}
			step.ID, err = committer.line(ctx, args...)
			if err != nil {
				return "", err
			}
		}
		parent = step.ID
	}
	return parent, nil
}

func (r *Repo) isSigned(ctx context.Context, commit string) bool {
	text, _ := r.git(ctx, "cat-file", "commit", commit) // one that cannot be read is made anew
	headers, _, _ := strings.Cut(text, "\n\n")
	return strings.Contains(headers, "\ngpgsig")
}

// finish applies the journal: to the user's checkout unless update is nil, and then to the session.
func (w *Work) finish(ctx context.Context, st *state, update *update) error {
	j := st.Landing
	if update != nil {
		if j.New != "" {
			if err := errors.Join(w.repo.stageCarried(ctx, j), w.repo.setEntries(ctx, update.changes)); err != nil {
				return err
			}
		}
		here, _ := os.Getwd()
		err := update.apply(here)
		if err == nil && j.New != "" {
			err = w.repo.do(ctx, "-c", "core.filesRefLockTimeout=3000", "update-ref", "-m",
				"meltemi: land "+w.Name, j.Ref, j.New, j.Old)
		}
		if err != nil {
			return fault.Git.Errorf("the landing stopped part way: %w", err).
				Try("remove the cause; `land %s` then finishes it", w.Name)
		}
		if j.New != "" {
			_ = w.repo.do(ctx, "update-index", "-q", "--refresh") // the next `git status` would do the same
		}
	}
	tip, err := w.tip(ctx, st)
	switch {
	case err != nil || (tip.Commit != j.Tip && tip != j.Base): // it has had more turns since
	case w.onDisk(st) && j.Tip == j.Base.Commit:
		err = w.ownBranch(ctx, j.Tip)
	case w.onDisk(st):
		err = w.moveBranch(ctx, j.Base.Commit)
	default:
		err = w.repo.setRefs(ctx, w.branchRef(), j.Base.Commit)
	}
	st.Base = j.Base
	st.Settled = len(st.Checkpoints)
	st.Landing = nil
	return errors.Join(err, w.save(st))
}

// resume finishes a landing that was cut short. If the user has since moved their branch or edited
// its files, it forgets that landing and reports false: what arrived then counts as theirs.
func (w *Work) resume(ctx context.Context, st *state, act bool) (report Landing, resumed bool, err error) {
	j := st.Landing
	report = j.Report
	report.Resumed = true
	now := &plan{}
	if err := w.readHead(ctx, now); err != nil {
		return report, false, err
	}
	var rest *update
	if j.New == "" || now.head.Commit == "" || !w.repo.isAncestor(ctx, j.New, now.head.Commit) {
		update, err := w.repo.prepare(ctx, j.From, j.To)
		defer update.discard()
		if fault.Conflict.Is(err) || now.ref != j.Ref || now.head.Commit != j.Old {
			st.Landing = nil
			return report, false, w.save(st)
		}
		rest = &update
		if err != nil {
			return report, false, err
		}
	}
	files, err := w.current(ctx, st)
	if files.tree != j.Base.Tree {
		report.Left = append(slices.Clip(report.Left), "what the session has changed since; land again for that")
	}
	if act && err == nil {
		err = w.finish(context.WithoutCancel(ctx), st, rest)
	}
	return report, true, err
}
