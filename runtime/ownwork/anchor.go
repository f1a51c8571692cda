package ownwork

import (
	"context"
	"slices"
	"strings"

	"meltemi/runtime/git"
)

// findAnchor sets w's Head, Commits and Anchor.
func (f *finder) findAnchor(ctx context.Context, w *Work) (err error) {
	if f.Head == f.Start.Head.Commit {
		w.Head = f.Start.Head
		w.Anchor = f.Start.Head
		return nil
	}
	w.Commits, err = f.ownCommits(ctx)
	if err != nil {
		return err
	}
	w.Head, err = f.Resolve(ctx, f.Head)
	if err != nil {
		return err
	}
	parent := f.Head
	if len(w.Commits) > 0 {
		parent = w.Commits[0].Parent()
	}
	candidates := []string{parent}
	if slices.ContainsFunc(w.Commits, isMerge) {
		candidates, err = f.withMerged(ctx, parent)
		if err != nil {
			return err
		}
	}
	w.Anchor, err = f.join(ctx, candidates)
	return err
}

func isMerge(c git.Commit) bool { return len(c.Parents) > 1 }

// heads lists the commits that the session started from or that the user has been seen at, the latest last.
func (f *finder) heads() []string {
	var commits []string
	for _, head := range append([]git.Point{f.Start.Head}, f.Heads...) {
		if head.Commit != "" {
			commits = append(commits, head.Commit)
		}
	}
	return commits
}

func (f *finder) ownCommits(ctx context.Context) ([]git.Commit, error) {
	own, err := f.Commits(ctx, f.Head, slices.Concat(f.heads(), f.Users))
	isFirst := func(c git.Commit) bool { return slices.Contains(f.First, c.ID) }
	if err != nil || len(f.First) == 0 || (len(own) > 0 && own[0].Parent() == f.Start.Head.Commit) {
		return own, err
	}
	// Some of them may have reached a branch of the user's that the user has never been on.
	longer, err := f.Commits(ctx, f.Head, f.heads())
	if at := slices.IndexFunc(longer, isFirst); at >= 0 && len(longer[at:]) > len(own) {
		return longer[at:], err
	}
	return own, err
}

// withMerged adds to parent the user's commits that the session has merged, and keeps only the newest of
// them all. A branch that the user has never been on does not count: merging it is the session's work.
func (f *finder) withMerged(ctx context.Context, parent string) ([]string, error) {
	heads := f.heads()
	if len(heads) == 0 {
		return []string{parent}, nil
	}
	merged, err := f.Optional(ctx, append([]string{"merge-base", "--all", f.Head}, heads...)...)
	if err != nil || merged == "" {
		return []string{parent}, err
	}
	newest, err := f.Line(ctx, append([]string{"merge-base", "--independent"}, strings.Fields(parent+" "+merged)...)...)
	candidates := strings.Fields(newest)
	slices.SortStableFunc(candidates, func(a, b string) int { return slices.Index(heads, b) - slices.Index(heads, a) })
	return candidates, err
}

// join merges commits into the first of them, passing over any that conflicts.
func (f *finder) join(ctx context.Context, commits []string) (git.Point, error) {
	if commits[0] == f.Start.Head.Commit && len(commits) == 1 {
		return f.Start.Head, nil
	}
	joined, err := f.Resolve(ctx, commits[0])
	if err != nil {
		return joined, err
	}
	for _, other := range commits[1:] {
		merged, err := f.MergeCommits(ctx, joined.Commit, other)
		if err != nil {
			return joined, err
		}
		if !merged.Clean() {
			continue
		}
		joined.Tree = merged.Tree
		joined.Commit, err = f.Scaffold(merged.Tree, joined.Commit, other)
		if err != nil {
			return joined, err
		}
	}
	return joined, nil
}
