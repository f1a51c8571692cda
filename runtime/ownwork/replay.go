package ownwork

import (
	"context"
	"slices"

	"meltemi/runtime/git"
)

// Step is one state of a session's files, as its Commit's Tree, with the Base that its own changes start from.
type Step struct {
	git.Commit
	Base string
}

// maxSteps is the longest history that is kept apart.
const maxSteps = 1000

// Steps returns the session's own commits. It reports false if they cannot be replayed one by one.
func (w *Work) Steps(ctx context.Context) (steps []Step, separable bool, err error) {
	if len(w.Commits) > maxSteps || slices.ContainsFunc(w.Commits, isMerge) {
		return nil, false, nil
	}
	for _, commit := range w.Commits {
		step := Step{commit, w.Base}
		if commit.Tree != w.Files {
			step.Base, _, err = w.finder.base(ctx, commit.Tree)
			if err != nil {
				return nil, false, err
			}
		}
		steps = append(steps, step)
	}
	return steps, true, nil
}

// Replay returns the commits that take the tree onto through the steps, with only the session's own changes,
// and without those that are left empty. If a step conflicts, it returns that merge's conflicts instead.
func Replay(
	ctx context.Context, objects git.Checkout, steps []Step, onto string,
) (commits []git.Commit, conflicts []string, err error) {
	last := onto
	for _, step := range steps {
		merged, err := objects.Merge(ctx, step.Base, onto, step.Tree)
		if err != nil || !merged.Clean() {
			return nil, merged.Paths(), err
		}
		if merged.Tree == last {
			continue
		}
		if merged.Tree != step.Tree {
			step.ID = "" // it is another commit now
			step.Tree = merged.Tree
		}
		commits = append(commits, step.Commit)
		last = merged.Tree
	}
	return commits, nil, nil
}
