package work

import (
	"context"
	"path/filepath"

	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/prose"
	"meltemi/runtime/store"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// SessionDiff is the result of `diff`.
type SessionDiff struct {
	OfSession
	worktree.Diff
}

// Diff returns what a session has changed.
func (f *Files) Diff(ctx context.Context, session store.Found, options worktree.DiffOptions) (SessionDiff, error) {
	work, err := f.Of(ctx, session.Header)
	if err != nil {
		return SessionDiff{}, err
	}
	taken, err := work.Checkpoints(ctx)
	untracked := err == nil && len(taken) == 0 && work.Branch == ""
	if untracked && work.Idle() == nil && len(session.Log.PromptLines()) > 0 {
		return SessionDiff{}, fault.NotFound.Errorf("%s has no checkpoint to compare with", work.Name).
			Try("`git diff` shows what is uncommitted")
	}
	diff, err := work.Diff(ctx, options)
	return SessionDiff{named(session.Header), diff}, err
}

// Pathspecs turns paths that a caller in dir wrote into what DiffOptions takes. They may be those of the
// project or of the session's own folder, and may have git's wildcards.
func Pathspecs(header *sessions.Header, dir string, paths []string) (specs []string, err error) {
	if !fspath.IsWithin(header.Project, dir) && !fspath.IsWithin(header.Tree, dir) {
		dir = header.Project
	}
	for _, path := range paths {
		whole := path
		if !filepath.IsAbs(path) {
			whole = filepath.Join(dir, path)
		}
		top := header.Project
		if fspath.IsWithin(header.Tree, whole) {
			top = header.Tree
		}
		if !fspath.IsWithin(top, whole) {
			return nil, fault.Usage.Errorf("%s is outside the project", path).Try("give a path in %s", header.Project)
		}
		relative, _ := filepath.Rel(top, whole)
		specs = append(specs, "./"+filepath.ToSlash(relative)) // so that a leading colon is no magic
	}
	return specs, nil
}

// CheckpointRow is one line of `checkpoints`.
type CheckpointRow struct {
	worktree.Checkpoint
	Prompt string `json:"prompt,omitzero"` // the first line of the prompt that it was taken before
}

// Checkpoints lists the saved states of a session's files, oldest first.
func (f *Files) Checkpoints(ctx context.Context, session store.Found) (rows []CheckpointRow, err error) {
	work, err := f.Of(ctx, session.Header)
	if err != nil {
		return nil, err
	}
	all, err := work.Checkpoints(ctx)
	prompts := session.Log.PromptLines()
	for _, checkpoint := range all {
		rows = append(rows, CheckpointRow{checkpoint, prompts[checkpoint.Turn]})
	}
	return rows, err
}

// Reverted is the result of `revert`.
type Reverted struct {
	OfSession
	worktree.Reversal
	InPlace bool `json:"in_place"`
	consent.Preview
}

// Revert puts a session's files back as they were at a checkpoint, or at the latest if that is 0.
func (f *Files) Revert(
	ctx context.Context, header *sessions.Header, checkpoint int, confirm consent.Confirm,
) (Reverted, error) {
	work, err := f.Of(ctx, header)
	if err != nil {
		return Reverted{}, err
	}
	reversal, err := work.Revert(ctx, checkpoint, confirm)
	r := Reverted{OfSession: named(header), Reversal: reversal, InPlace: work.Branch == ""}
	if !confirm.Yes && len(r.Files) > 0 {
		question := "Revert " + prose.Count(len(r.Files), "file") + "?"
		r.Preview = consent.Preview{Question: question, Token: reversal.Token}
	}
	return r, err
}
