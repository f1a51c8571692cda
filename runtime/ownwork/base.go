package ownwork

import (
	"context"
	"slices"

	"meltemi/runtime/git"
)

// layer is changes of the user's, from one tree to another, that the session may have without their commit.
type layer struct {
	from, to string
	match    match
	// stashed are the files that the agent has stashed, where the match is never lenient.
	stashed map[string]git.Change
}

// findLayers lists what the session may have been given beyond its anchor. The first is its start.
func (f *finder) findLayers(ctx context.Context) error {
	fork, err := f.Fork(ctx, f.Start.Head, f.anchor)
	if err != nil {
		return err
	}
	given := layer{from: fork.Tree, to: f.Start.Files, match: closer}
	if fork == f.Start.Head {
		given.match = lenient
	}
	if f.Stash != "" && given.from != given.to {
		stashed, err := f.changes(ctx, f.Stash+"^", f.Stash)
		if err != nil {
			return err
		}
		given.stashed = byPath(stashed)
	}
	rewritten := layer{from: fork.Tree, to: f.Start.Head.Tree, match: closer} // the same, without the edits
	later, err := f.laterHeads(ctx)
	f.layers = append([]layer{given, rewritten}, later...)
	for _, start := range f.Earlier {
		f.layers = append(f.layers, layer{from: start.Head.Tree, to: start.Files, match: exact})
	}
	return err
}

// laterHeads returns a layer for each commit that the user has been seen at and that the anchor lacks.
func (f *finder) laterHeads(ctx context.Context) (layers []layer, err error) {
	var others []string
	for _, head := range f.Heads {
		if head != f.Start.Head && head != f.anchor {
			others = append(others, head.Commit)
		}
	}
	lacking, err := f.Reachable(ctx, others, []string{f.anchor.Commit})
	if err != nil {
		return nil, err
	}
	for _, head := range slices.Backward(f.Heads) {
		if head == f.Start.Head || !slices.Contains(lacking, head.Commit) {
			continue
		}
		fork, err := f.Fork(ctx, head, f.anchor)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer{from: fork.Tree, to: head.Tree, match: exact})
	}
	return layers, nil
}

// base returns what is not the session's own in one state of its files, and where it has dropped edits
// that it was given.
func (f *finder) base(ctx context.Context, files string) (base string, dropped []string, err error) {
	base, dropped, err = f.addStart(ctx, files)
	if err != nil {
		return "", nil, err
	}
	for _, l := range f.layers[1:] {
		needed, err := f.mayHave(ctx, base, l, files)
		if err == nil && needed {
			base, _, err = f.add(ctx, base, l, files)
		}
		if err != nil {
			return "", nil, err
		}
	}
	base, moved, err := f.addMoved(ctx, base, files)
	return base, slices.DeleteFunc(dropped, func(path string) bool { return slices.Contains(moved, path) }), err
}

func (f *finder) addStart(ctx context.Context, files string) (base string, dropped []string, err error) {
	base, lacking, err := f.add(ctx, f.anchor.Tree, f.layers[0], files)
	if err != nil || len(lacking) == 0 {
		return base, nil, err
	}
	uncommitted, err := f.changes(ctx, f.Start.Head.Tree, f.Start.Files)
	if err != nil {
		return "", nil, err
	}
	lacking = git.Only(lacking, git.Paths(uncommitted))
	if f.TakeRemovals {
		base, err = f.Edited(ctx, base, lacking)
		return base, nil, err
	}
	if f.Start.Reverted == "" {
		return base, git.Paths(lacking), nil
	}
	return f.addReverted(ctx, base, lacking)
}

// addReverted gives base, of the changes that it lacks, those which the person has reverted. It returns the
// files that lack others too.
func (f *finder) addReverted(
	ctx context.Context, base string, lacking []git.Change,
) (_ string, dropped []string, err error) {
	reverted, err := f.changes(ctx, f.Start.Reverted, f.Start.Files)
	if err != nil {
		return "", nil, err
	}
	without, err := f.Edited(ctx, f.Start.Files, git.Undoing(git.Only(reverted, git.Paths(lacking))))
	if err != nil {
		return "", nil, err
	}
	merged, err := f.Merge(ctx, without, base, f.Start.Files)
	if err != nil || !merged.Clean() {
		return base, git.Paths(lacking), err
	}
	whole, err := f.Edited(ctx, base, lacking)
	if err != nil {
		return "", nil, err
	}
	rest, err := f.changes(ctx, merged.Tree, whole)
	return merged.Tree, git.Paths(rest), err
}

// mayHave rules out most layers without a merge: those that touch none of the files that are in question.
func (f *finder) mayHave(ctx context.Context, base string, l layer, files string) (bool, error) {
	if l.from == l.to || base == files {
		return false, nil
	}
	if l.from != f.anchor.Tree { // the anchor may have its files under other names
		return true, nil
	}
	offered, err := f.changes(ctx, l.from, l.to)
	if err != nil {
		return false, err
	}
	unexplained, err := f.changes(ctx, base, files)
	return len(git.Overlap(git.Paths(offered), git.Paths(unexplained))) > 0, err
}

// add returns base with as much of a layer as files still has, and the changes that would add the rest.
func (f *finder) add(ctx context.Context, base string, l layer, files string) (_ string, rest []git.Change, err error) {
	whole, disputed, err := f.overlay(ctx, base, l)
	if err != nil || whole == files || whole == base {
		return whole, nil, err
	}
	offered, err := f.changes(ctx, base, whole)
	if err != nil {
		return "", nil, err
	}
	altered, err := f.changes(ctx, whole, files)
	if err != nil {
		return "", nil, err
	}
	now := byPath(altered)
	for _, ch := range offered {
		if _, differs := now[ch.Path]; !differs {
			continue
		}
		match := l.match
		if _, isStashed := l.stashed[ch.Path]; isStashed || slices.Contains(disputed, ch.Path) {
			match = max(match, closer)
		}
		kept, err := f.kept(ctx, ch, now[ch.Path].New, match)
		if err != nil {
			return "", nil, err
		}
		if kept != ch.New {
			rest = append(rest, git.Change{Path: ch.Path, Old: kept, New: ch.New})
		}
	}
	base, err = f.Edited(ctx, whole, git.Undoing(rest))
	return base, rest, err
}

// overlay returns base with all of a layer, which wins where the two disagree, and the files where they do.
func (f *finder) overlay(ctx context.Context, base string, l layer) (tree string, disputed []string, err error) {
	merged, err := f.Merge(ctx, l.from, base, l.to)
	if err != nil {
		return "", nil, err
	}
	var settled []git.Change
	for _, conflict := range merged.Conflicts {
		entry, err := f.PreferTheirs(ctx, conflict)
		if err != nil {
			return "", nil, err
		}
		settled = append(settled, git.Change{Path: conflict.Path, New: entry})
	}
	tree, err = f.Edited(ctx, merged.Tree, settled)
	return tree, git.Paths(settled), err
}

// kept returns one file with those parts of an offered change that the session's version, now, still has.
func (f *finder) kept(ctx context.Context, offered git.Change, now git.Entry, m match) (git.Entry, error) {
	without := offered.Old
	with := offered.New
	allOrNothing := without
	if m == lenient {
		allOrNothing = with
	}
	switch {
	case now == without || with.Absent():
		return without, nil
	case !now.IsFile() || !with.IsFile() || (!without.IsFile() && (m == lenient || !without.Absent())):
		return allOrNothing, nil
	}
	var texts [3]string
	for i, entry := range []git.Entry{without, with, now} {
		var err error
		texts[i], err = f.Content(ctx, entry)
		if err != nil || git.IsBinary(texts[i]) {
			return allOrNothing, err
		}
	}
	text := keptHunks(texts[0], texts[1], texts[2], m)
	if without.Absent() && text == "" {
		return without, nil
	}
	mode := with.Mode
	if mode != now.Mode && !without.Absent() {
		mode = without.Mode
	}
	object, err := f.Write("blob", text)
	return git.Entry{Mode: mode, Object: object}, err
}

// addMoved puts back the user's untracked files that the session has only moved. Each is then a rename, and
// no new file whose content could be committed.
func (f *finder) addMoved(ctx context.Context, base, files string) (_ string, moved []string, err error) {
	if f.Start.Files == f.Start.Head.Tree {
		return base, nil, nil
	}
	own, err := f.changes(ctx, base, files)
	if err != nil {
		return "", nil, err
	}
	added := map[git.Entry]bool{}
	for _, ch := range own {
		if ch.Old.Absent() && ch.New.Object != f.Format.EmptyFile() {
			added[ch.New] = true
		}
	}
	if len(added) == 0 {
		return base, nil, nil
	}
	uncommitted, err := f.changes(ctx, f.Start.Head.Tree, f.Start.Files)
	if err != nil {
		return "", nil, err
	}
	copied := slices.DeleteFunc(uncommitted, func(ch git.Change) bool { return !ch.Old.Absent() || !added[ch.New] })
	if len(copied) == 0 {
		return base, nil, nil
	}
	since, err := f.changes(ctx, f.Start.Files, files)
	if err != nil {
		return "", nil, err
	}
	gone := slices.DeleteFunc(since, func(ch git.Change) bool { return !ch.New.Absent() })
	copied = git.Only(copied, git.Paths(gone))
	base, err = f.Edited(ctx, base, copied)
	return base, git.Paths(copied), err
}
