package git

import (
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// Surprises reads the files that the changes would replace, and returns those that are not what the
// old side says, with what is there as their new side. It trusts no stat data or ignore rule,
// and so finds what a snapshot misses.
func (c Checkout) Surprises(ctx context.Context, changes []Change) (found []Change, err error) {
	changes = slices.DeleteFunc(slices.Clone(changes), Change.inSubmodule)
	leaving := map[string]string{}
	for _, ch := range changes {
		if ch.New.Absent() {
			leaving[strings.ToLower(ch.Path)] = ch.Path
		}
	}
	var seeds []Change
	for _, ch := range changes {
		info, _ := c.Lstat(ch.Path)
		if twin := leaving[strings.ToLower(ch.Path)]; info != nil && twin != "" && twin != ch.Path {
			if other, _ := c.Lstat(twin); os.SameFile(info, other) {
				continue // a rename of case alone, on a file system that ignores it
			}
		}
		if info != nil && !info.IsDir() {
			seeds = append(seeds, Change{Path: ch.Path, New: ch.Old})
		}
	}
	seen, err := c.Hash(ctx, seeds)
	if err != nil {
		return nil, err
	}
	var missing []string
	for _, ch := range changes {
		if seen[ch.Path] == ch.Old {
			continue
		}
		found = append(found, Change{ch.Path, ch.Old, seen[ch.Path]})
		if seen[ch.Path].Absent() {
			missing = append(missing, ch.Path)
		}
	}
	// A file that a sparse checkout leaves out has not been deleted.
	leftOut, err := c.outsideSparse(ctx, missing)
	return Without(found, leftOut), err
}

// Hash stores files. It starts from their former entries, which decide line ends and modes as the real index would.
func (c Checkout) Hash(ctx context.Context, files []Change) (map[string]Entry, error) {
	if len(files) == 0 {
		return nil, nil
	}
	scratch := c.dense().NewIndex()
	defer scratch.Discard()
	if err := scratch.SetEntries(ctx, files); err != nil {
		return nil, err
	}
	if err := scratch.WithRecords(Paths(files)).Do(ctx, "update-index", "--add", "--remove", "--replace", "-z",
		"--stdin"); err != nil {
		return nil, err
	}
	records, err := scratch.Records(ctx, "ls-files", "-z", "--stage")
	seen := make(map[string]Entry, len(records))
	for _, record := range records {
		about, path, _ := strings.Cut(record, "\t")
		if f := strings.Fields(about); len(f) == 3 {
			seen[path] = Entry{f[0], f[1]}
		}
	}
	return seen, err
}

// Exact corrects tree, a snapshot of c, for the paths that the changes touch.
func (c Checkout) Exact(ctx context.Context, tree string, changes []Change) (string, error) {
	found, err := c.Surprises(ctx, changes)
	if err != nil {
		return "", err
	}
	return c.Edited(ctx, tree, found)
}

// Lstat describes path without following any link on the way. If a file or a link stands where a
// folder should, it returns that one's path instead.
func (c Checkout) Lstat(path string) (info fs.FileInfo, blocker string) {
	for at := range len(path) {
		if path[at] != '/' {
			continue
		}
		if info, err := os.Lstat(c.Path(path[:at])); err != nil {
			return nil, ""
		} else if !info.IsDir() {
			return nil, path[:at]
		}
	}
	info, _ = os.Lstat(c.Path(path))
	return info, ""
}

// Route corrects both ends of a move from a snapshot to another tree, for the files that only one of
// the two ignores. Those that would be overwritten join from, so that they can be saved first. Those
// that merely are not ignored at the moment join to, so that they stay.
func (c Checkout) Route(ctx context.Context, snapshot, tree string) (from, to string, err error) {
	changes, err := c.Changes(ctx, snapshot, tree)
	if err != nil {
		return "", "", err
	}
	from, err = c.Exact(ctx, snapshot, changes)
	if err != nil || !slices.ContainsFunc(Paths(changes), isIgnoreFile) {
		return from, tree, err
	}
	leaving := slices.DeleteFunc(changes, func(ch Change) bool { return !ch.New.Absent() })
	staying, err := c.ignoredIn(ctx, tree, Paths(leaving))
	if err != nil {
		return "", "", err
	}
	to, err = c.Edited(ctx, tree, Undoing(Only(leaving, staying)))
	return from, to, err
}

func isIgnoreFile(file string) bool { return path.Base(file) == ".gitignore" }

// ignoredIn returns those of paths that the .gitignore files of a tree cover.
func (c Checkout) ignoredIn(ctx context.Context, tree string, paths []string) ([]string, error) {
	files, err := c.Changes(ctx, c.Format.EmptyTree(), tree)
	if err != nil {
		return nil, err
	}
	then := c
	then.Root = c.Temp()
	defer os.RemoveAll(then.Root) //nolint:errcheck // Sweep takes what is left
	if err := os.Mkdir(then.Root, 0o700); err != nil {
		return nil, err
	}
	rules := slices.DeleteFunc(files, func(file Change) bool { return !isIgnoreFile(file.Path) })
	if err := c.export(ctx, tree, rules, then.Root); err != nil {
		return nil, err
	}
	return then.Ignored(ctx, paths)
}

// Ignored returns those of paths that an ignore rule covers, tracked or not.
func (c Checkout) Ignored(ctx context.Context, paths []string) (ignored []string, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	const plain = "./" // keeps a leading colon from being read as pathspec magic
	asked := make([]string, len(paths))
	for i, path := range paths {
		asked[i] = plain + path
	}
	out, err := c.WithRecords(asked).Optional(ctx, "check-ignore", "--no-index", "-z", "--stdin")
	for _, path := range splitRecords(out) {
		ignored = append(ignored, strings.TrimPrefix(path, plain))
	}
	return ignored, err
}
