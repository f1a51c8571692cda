package worktree

import (
	"context"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// snapshot is the files of a checkout, tracked or not, but for the ignored ones.
type snapshot struct {
	tree string
	// skipped is what git said of files that it could not store, such as unreadable ones.
	skipped string
}

// snapshot works on a copy of the index, so only files whose stat data has changed are read.
func (c checkout) snapshot(ctx context.Context) (s snapshot, err error) {
	index, err := c.copyIndex(ctx, false)
	defer index.discard()
	if err == nil {
		err = index.unmark(ctx)
	}
	if err != nil {
		return s, err
	}
	var changed string
	for range 3 { // git gives up if a file goes, or changes, while it is being read
		changed, err = index.git(ctx, "add", "--all", "--sparse", "--ignore-errors", "--verbose")
		if _, fatal := exited(err, 128); !fatal {
			break
		}
	}
	if said, partly := exited(err, 1); partly && !strings.Contains(said, "failed to insert into database") {
		s.skipped = said
	} else if err != nil {
		return s, err
	}
	s.tree = index.tree
	if changed == "" && s.tree != "" {
		return s, nil
	}
	s.tree, err = index.line(ctx, "write-tree")
	if changed == "" && err == nil {
		index.remember(s.tree)
	}
	return s, err
}

// gitlinkMode marks a repository within another.
const gitlinkMode = "160000"

// entry is a path's mode and object in a tree; the zero entry is a path that is not there.
type entry struct{ mode, object string }

func (e entry) absent() bool  { return e.mode == "" }
func (e entry) gitlink() bool { return e.mode == gitlinkMode }

// change is one path that differs between two trees.
type change struct {
	path     string
	old, new entry
}

// inSubmodule reports whether either side is a repository, whose files are not ours to write.
func (c change) inSubmodule() bool { return c.old.gitlink() || c.new.gitlink() }

func pathsOf(changes []change) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.path
	}
	return paths
}

// changes lists the paths that differ between two trees; a rename is two of them.
func (c checkout) changes(ctx context.Context, from, to string) ([]change, error) {
	if from == to {
		return nil, nil
	}
	records, err := c.records(ctx, "diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames",
		"--ignore-submodules=none", from, to)
	return parseChanges(records), err
}

// parseChanges reads pairs of ":OLDMODE NEWMODE OLDOBJECT NEWOBJECT STATUS" and a path.
func parseChanges(records []string) (all []change) {
	side := func(mode, object string) entry {
		if mode == "000000" {
			return entry{}
		}
		return entry{mode, object}
	}
	for pair := range slices.Chunk(records, 2) {
		if f := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(f) == 5 && len(pair) == 2 {
			all = append(all, change{pair[1], side(f[0], f[2]), side(f[1], f[3])})
		}
	}
	return all
}

// setEntries puts the new side of each change into c's index, removals first.
func (c checkout) setEntries(ctx context.Context, changes []change) error {
	var removed, added []string
	for _, ch := range changes {
		if !ch.new.absent() {
			added = append(added, ch.new.mode+" "+ch.new.object+"\t"+ch.path)
		} else if !ch.old.absent() {
			removed = append(removed, "0 "+ch.old.object+"\t"+ch.path)
		}
	}
	return c.withPaths(append(removed, added...)).onIndex(ctx, "update-index", "-z", "--index-info")
}

// edited returns tree with the changes made.
func (c checkout) edited(ctx context.Context, tree string, changes []change) (string, error) {
	if len(changes) == 0 {
		return tree, nil
	}
	scratch, _, discard := c.withScratchIndex()
	defer discard()
	if err := scratch.do(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	if err := scratch.setEntries(ctx, changes); err != nil {
		return "", err
	}
	return scratch.line(ctx, "write-tree")
}

// surprises reads the files that the changes would replace, and returns those that are not what the
// old side says, with what is there as their new side. It trusts no stat data or ignore rule,
// and so finds what a snapshot misses.
func (c checkout) surprises(ctx context.Context, changes []change) (found []change, err error) {
	changes = slices.DeleteFunc(slices.Clone(changes), change.inSubmodule)
	leaving := map[string]string{}
	for _, ch := range changes {
		if ch.new.absent() {
			leaving[strings.ToLower(ch.path)] = ch.path
		}
	}
	var seeds []change
	for _, ch := range changes {
		info, _ := c.lstat(ch.path)
		if twin := leaving[strings.ToLower(ch.path)]; info != nil && twin != "" && twin != ch.path {
			if other, _ := c.lstat(twin); os.SameFile(info, other) {
				continue // a rename of case alone, on a file system that ignores it
			}
		}
		if info != nil && !info.IsDir() {
			seeds = append(seeds, change{path: ch.path, new: ch.old})
		}
	}
	seen, err := c.hash(ctx, seeds)
	for _, ch := range changes {
		if seen[ch.path] != ch.old {
			found = append(found, change{ch.path, ch.old, seen[ch.path]})
		}
	}
	return found, err
}

// hash stores files. It starts from their former entries, which decide line ends and modes as the real index would.
func (c checkout) hash(ctx context.Context, files []change) (map[string]entry, error) {
	if len(files) == 0 {
		return nil, nil
	}
	scratch, _, discard := c.withScratchIndex()
	defer discard()
	if err := scratch.setEntries(ctx, files); err != nil {
		return nil, err
	}
	if err := scratch.withPaths(pathsOf(files)).do(ctx, "update-index", "--add", "--remove", "--replace", "-z",
		"--stdin"); err != nil {
		return nil, err
	}
	records, err := scratch.records(ctx, "ls-files", "-z", "--stage")
	seen := make(map[string]entry, len(records))
	for _, record := range records {
		about, path, _ := strings.Cut(record, "\t")
		if f := strings.Fields(about); len(f) == 3 {
			seen[path] = entry{f[0], f[1]}
		}
	}
	return seen, err
}

// exact corrects tree, a snapshot of c, for the paths that the changes touch.
func (c checkout) exact(ctx context.Context, tree string, changes []change) (string, error) {
	found, err := c.surprises(ctx, changes)
	if err != nil {
		return "", err
	}
	return c.edited(ctx, tree, found)
}

// lstat describes path without following any link on the way. If a file or a link stands where a
// folder should, it returns that one's path instead.
func (c checkout) lstat(path string) (info fs.FileInfo, blocker string) {
	for at := range len(path) {
		if path[at] != '/' {
			continue
		}
		if info, err := os.Lstat(c.path(path[:at])); err != nil {
			return nil, ""
		} else if !info.IsDir() {
			return nil, path[:at]
		}
	}
	info, _ = os.Lstat(c.path(path))
	return info, ""
}

// merge applies to ours what theirs changed in base; all are trees. It touches no file.
func (c checkout) merge(ctx context.Context, base, ours, theirs string) (tree string, conflicts []string, err error) {
	switch {
	case base == ours:
		return theirs, nil, nil
	case base == theirs || ours == theirs:
		return ours, nil, nil
	}
	// Before git 2.40, merge-tree takes its base only from the commits' ancestry.
	var points [3]point
	for i, tree := range []string{base, ours, theirs} {
		points[i], err = c.onTop(ctx, points[0], tree, "merge")
		if err != nil {
			return "", nil, err
		}
	}
	records, err := c.records(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages",
		points[1].Commit, points[2].Commit)
	if _, conflicted := exited(err, 1); conflicted && len(records) > 1 {
		for _, path := range records[1:] { // a file in a folder's way is reported as PATH~COMMIT
			conflicts = append(conflicts,
				strings.TrimSuffix(strings.TrimSuffix(path, "~"+points[1].Commit), "~"+points[2].Commit))
		}
		return "", conflicts, nil
	}
	if err != nil {
		return "", nil, err
	}
	return records[0], nil, nil
}
