package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Merged is the result of a merge. With conflicts, Tree holds their markers.
type Merged struct {
	Tree      string
	Conflicts []Conflict
}

// Conflict is a path that could not be merged, with what each side has there.
type Conflict struct {
	Path               string
	Base, Ours, Theirs Entry
}

// Clean reports whether there was no conflict.
func (m Merged) Clean() bool { return len(m.Conflicts) == 0 }

// Paths names the conflicts.
func (m Merged) Paths() (paths []string) {
	for _, conflict := range m.Conflicts {
		path := conflict.Path
		if at := strings.LastIndexByte(path, '~'); at > 0 && isLabel(path[at+1:]) { // a file in a folder's way
			path = path[:at]
		}
		paths = append(paths, path)
	}
	return slices.Compact(paths)
}

// The names of the two sides in the markers of MergeToResolve.
const (
	oursLabel   = "project"
	theirsLabel = "session"
)

func isLabel(text string) bool {
	return text == oursLabel || text == theirsLabel || Format("sha1").IsID(text) || Format("sha256").IsID(text)
}

// Merge applies to ours what theirs changed in base; all are trees. It touches no file.
func (c Checkout) Merge(ctx context.Context, base, ours, theirs string) (Merged, error) {
	return c.merge(ctx, base, ours, theirs, func(_, commit string) (string, error) { return commit, nil })
}

// MergeToResolve is Merge with markers that say which side is the project's and which the session's. It
// writes two references in c's folder, so only one may run at a time.
func (c Checkout) MergeToResolve(ctx context.Context, base, project, session string) (Merged, error) {
	return c.merge(ctx, base, project, session, func(label, commit string) (string, error) {
		return label, os.WriteFile(filepath.Join(c.Dir, "refs", label), []byte(commit+"\n"), 0o600)
	})
}

func (c Checkout) merge(
	ctx context.Context, base, ours, theirs string, name func(label, commit string) (string, error),
) (Merged, error) {
	switch {
	case base == ours:
		return Merged{Tree: theirs}, nil
	case base == theirs || ours == theirs:
		return Merged{Tree: ours}, nil
	}
	// Before git 2.40, merge-tree takes its base only from the commits' ancestry.
	parent, err := c.Scaffold(base)
	if err != nil {
		return Merged{}, err
	}
	var sides []string
	for _, side := range [][2]string{{oursLabel, ours}, {theirsLabel, theirs}} {
		commit, err := c.Scaffold(side[1], parent)
		if err == nil {
			commit, err = name(side[0], commit)
		}
		if err != nil {
			return Merged{}, err
		}
		sides = append(sides, commit)
	}
	return c.MergeCommits(ctx, sides[0], sides[1])
}

// MergeCommits merges two commits from the base that their history gives.
func (c Checkout) MergeCommits(ctx context.Context, ours, theirs string) (Merged, error) {
	records, err := c.Records(ctx, "merge-tree", "--write-tree", "-z", "--no-messages", "--allow-unrelated-histories",
		ours, theirs)
	_, conflicted := Exited(err, 1)
	if err != nil && (!conflicted || len(records) < 2) {
		return Merged{}, err
	}
	return Merged{Tree: records[0], Conflicts: parseConflicts(records[1:])}, nil
}

// parseConflicts reads records of "MODE OBJECT STAGE\tPATH", which come sorted by path.
func parseConflicts(records []string) (all []Conflict) {
	for _, record := range records {
		about, path, _ := strings.Cut(record, "\t")
		fields := strings.Fields(about)
		if len(fields) != 3 {
			continue
		}
		if len(all) == 0 || all[len(all)-1].Path != path {
			all = append(all, Conflict{Path: path})
		}
		conflict := &all[len(all)-1]
		entry := Entry{fields[0], fields[1]}
		switch fields[2] {
		case "1":
			conflict.Base = entry
		case "2":
			conflict.Ours = entry
		default:
			conflict.Theirs = entry
		}
	}
	return all
}

// MarkConflicts puts conflicts into c's index, as a merge that stopped would have left them.
func (c Checkout) MarkConflicts(ctx context.Context, conflicts []Conflict) error {
	var records []string
	for _, conflict := range conflicts {
		records = append(records, c.removal(conflict.Path))
		for i, entry := range []Entry{conflict.Base, conflict.Ours, conflict.Theirs} {
			if !entry.Absent() {
				records = append(records, entry.Mode+" "+entry.Object+" "+strconv.Itoa(i+1)+"\t"+conflict.Path)
			}
		}
	}
	return c.writeEntries(ctx, records)
}

// PreferTheirs settles a conflict: line by line where it can, and with their side wherever the two disagree.
func (c Checkout) PreferTheirs(ctx context.Context, conflict Conflict) (Entry, error) {
	args := []string{"merge-file", "--stdout", "--theirs"}
	for _, side := range []Entry{conflict.Ours, conflict.Base, conflict.Theirs} {
		content, err := c.Content(ctx, side)
		if err != nil || !side.IsFile() || IsBinary(content) {
			return conflict.Theirs, err
		}
		file := c.Temp()
		defer os.Remove(file) //nolint:errcheck // Sweep takes what is left
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			return Entry{}, err
		}
		args = append(args, file)
	}
	merged, err := c.Run(ctx, args...)
	if err != nil {
		return Entry{}, err
	}
	object, err := c.Write("blob", merged)
	return Entry{conflict.Ours.Mode, object}, err
}

// IsBinary reports whether content has no lines to speak of.
func IsBinary(content string) bool { return strings.ContainsRune(content, 0) }

// AddedMarkers lists the files that have more conflict markers in one tree than in an earlier one.
func (c Checkout) AddedMarkers(ctx context.Context, from, to string) (paths []string, err error) {
	if from == to {
		return nil, nil
	}
	const opening = "<<<<<<< "
	const closing = ">>>>>>> "
	records, err := c.Records(ctx, "diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--find-renames=100%",
		"--diff-filter=AM", "-G^"+opening, from, to)
	if err != nil {
		return nil, err
	}
	count := func(text string) int {
		return min(strings.Count("\n"+text, "\n"+opening), strings.Count(text, "\n"+closing))
	}
	for _, ch := range parseChanges(records) {
		before, err := c.Content(ctx, ch.Old)
		if err != nil {
			return nil, err
		}
		after, err := c.Content(ctx, ch.New)
		if err != nil {
			return nil, err
		}
		if count(after) > count(before) {
			paths = append(paths, ch.Path)
		}
	}
	return paths, nil
}
