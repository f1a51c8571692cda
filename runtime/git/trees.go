package git

import (
	"context"
	"slices"
	"strings"
)

// gitlinkMode marks a repository within another.
const gitlinkMode = "160000"

// Entry is a path's mode and object in a tree; the zero entry is a path that is not there.
type Entry struct{ Mode, Object string }

// Absent reports whether nothing is at the path.
func (e Entry) Absent() bool { return e.Mode == "" }

// IsFile reports whether the entry is an ordinary file, and no link.
func (e Entry) IsFile() bool { return strings.HasPrefix(e.Mode, "100") }

// IsSubmodule reports whether the entry points at a commit of another repository.
func (e Entry) IsSubmodule() bool { return e.Mode == gitlinkMode }

// Change is one path that differs between two trees.
type Change struct {
	Path     string
	Old, New Entry
}

// inSubmodule reports whether either side is a repository, whose files are not ours to write.
func (c Change) inSubmodule() bool { return c.Old.IsSubmodule() || c.New.IsSubmodule() }

// Paths lists the path of each change.
func Paths(changes []Change) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths
}

// Changes lists the paths that differ between two trees; a rename is two of them.
func (c Checkout) Changes(ctx context.Context, from, to string) ([]Change, error) {
	if from == to {
		return nil, nil
	}
	records, err := c.Records(ctx, "diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames",
		"--ignore-submodules=none", from, to)
	return parseChanges(records), err
}

// parseChanges reads pairs of ":OLDMODE NEWMODE OLDOBJECT NEWOBJECT STATUS" and a path.
func parseChanges(records []string) (all []Change) {
	side := func(mode, object string) Entry {
		if mode == "000000" {
			return Entry{}
		}
		return Entry{mode, object}
	}
	for pair := range slices.Chunk(records, 2) {
		if f := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(f) == 5 && len(pair) == 2 {
			all = append(all, Change{pair[1], side(f[0], f[2]), side(f[1], f[3])})
		}
	}
	return all
}

// SetEntries puts the new side of each change into c's index, removals first.
func (c Checkout) SetEntries(ctx context.Context, changes []Change) error {
	var removed, added []string
	for _, ch := range changes {
		if ch.New.Absent() {
			removed = append(removed, c.removal(ch.Path))
		} else {
			added = append(added, ch.New.Mode+" "+ch.New.Object+"\t"+ch.Path)
		}
	}
	return c.writeEntries(ctx, append(removed, added...))
}

// removal is the record that takes a path out of an index.
func (c Checkout) removal(path string) string { return "0 " + c.Format.EmptyTree() + "\t" + path }

func (c Checkout) writeEntries(ctx context.Context, records []string) error {
	if len(records) == 0 {
		return nil
	}
	return c.WithRecords(records).OnIndex(ctx, "update-index", "-z", "--index-info")
}

// Edited returns tree with the new side of each change.
func (c Checkout) Edited(ctx context.Context, tree string, changes []Change) (string, error) {
	if len(changes) == 0 {
		return tree, nil
	}
	index, err := c.IndexOf(ctx, tree)
	defer index.Discard()
	if err != nil {
		return "", err
	}
	if err := index.SetEntries(ctx, changes); err != nil {
		return "", err
	}
	return index.Line(ctx, "write-tree", "--missing-ok") // a partial clone lacks some files
}

// EntryAt returns what a tree or a commit has at a path.
func (c Checkout) EntryAt(ctx context.Context, tree, path string) (Entry, error) {
	out, err := c.Run(ctx, "ls-tree", "-z", "--full-tree", tree, "--", ":(literal)"+path)
	about, _, _ := strings.Cut(out, "\t")
	if fields := strings.Fields(about); len(fields) == 3 {
		return Entry{fields[0], fields[2]}, err
	}
	return Entry{}, err
}

// Content returns the bytes of a file or a link. Anything else has none.
func (c Checkout) Content(ctx context.Context, e Entry) (string, error) {
	if e.Absent() || e.IsSubmodule() {
		return "", nil
	}
	return c.Run(ctx, "cat-file", "blob", e.Object)
}

// ContentAt is Content for a path of a tree or a commit.
func (c Checkout) ContentAt(ctx context.Context, tree, path string) (string, error) {
	entry, err := c.EntryAt(ctx, tree, path)
	if err != nil {
		return "", err
	}
	return c.Content(ctx, entry)
}

// Overlap returns those of paths that are one of others, or a folder of one, or inside one.
func Overlap(paths, others []string) (shared []string) {
	files := make(map[string]bool, len(others))
	folders := map[string]bool{}
	for _, other := range others {
		files[other] = true
		for at := range len(other) {
			if other[at] == '/' {
				folders[other[:at]] = true
			}
		}
	}
	for _, path := range paths {
		hit := files[path] || folders[path]
		for at := 0; !hit && at < len(path); at++ {
			hit = path[at] == '/' && files[path[:at]]
		}
		if hit {
			shared = append(shared, path)
		}
	}
	slices.Sort(shared)
	return slices.Compact(shared)
}

// Only returns the changes at the given paths.
func Only(changes []Change, paths []string) []Change {
	wanted := make(map[string]bool, len(paths))
	for _, path := range paths {
		wanted[path] = true
	}
	return slices.DeleteFunc(slices.Clone(changes), func(ch Change) bool { return !wanted[ch.Path] })
}

// Undoing returns the changes that take these back.
func Undoing(changes []Change) []Change {
	back := make([]Change, len(changes))
	for i, ch := range changes {
		back[i] = Change{Path: ch.Path, Old: ch.New, New: ch.Old}
	}
	return back
}

// Without returns the changes that are not at the given paths.
func Without(changes []Change, paths []string) []Change {
	unwanted := make(map[string]bool, len(paths))
	for _, path := range paths {
		unwanted[path] = true
	}
	return slices.DeleteFunc(slices.Clone(changes), func(ch Change) bool { return unwanted[ch.Path] })
}
