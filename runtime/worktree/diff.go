package worktree

import (
	"context"
	"os"
	"strconv"
	"strings"
)

// File is one file of a diff.
type File struct {
	Path    string `json:"path"`
	From    string `json:"from,omitzero"` // its former path, if it was renamed
	Status  string `json:"status"`        // added, modified, deleted or renamed
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary,omitzero"`
}

// Stat is the files of a diff, with their lines in total.
type Stat struct {
	Files   []File `json:"files"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
}

// Diff is a Stat with the patch that `git apply` takes.
type Diff struct {
	Stat
	Patch string `json:"patch"`
	// Left names work that is no part of the diff, and that landing does not carry.
	Left []string `json:"left_out,omitempty"`
}

// diffTree runs in the user's checkout, so an agent's .gitattributes cannot hide its changes.
func (r *Repo) diffTree(ctx context.Context, from, to string, format ...string) (string, error) {
	if from == to {
		return "", nil
	}
	args := []string{
		"-c", "core.attributesFile=" + os.DevNull, "diff-tree", "-r", "--find-renames", "-l1000",
		"--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=none",
	}
	return r.git(ctx, append(append(args, format...), from, to)...)
}

func (r *Repo) stat(ctx context.Context, from, to string) (Stat, error) {
	out, err := r.diffTree(ctx, from, to, "-z", "--raw", "--numstat")
	return parseStat(out), err
}

// parseStat reads a raw record for each file, and then a count of lines for each, in the same order.
func parseStat(out string) (s Stat) {
	records := splitRecords(out)
	next := func() (record string) {
		if len(records) > 0 {
			record = records[0]
			records = records[1:]
		}
		return record
	}
	for len(records) > 0 && records[0][0] == ':' {
		about := next()
		file := File{Path: next(), Status: "modified"}
		switch status := about[strings.LastIndexByte(about, ' ')+1:]; {
		case status == "A":
			file.Status = "added"
		case status == "D":
			file.Status = "deleted"
		case strings.HasPrefix(status, "R"):
			file.Status = "renamed"
			file.From = file.Path
			file.Path = next()
		}
		s.Files = append(s.Files, file)
	}
	for i := range s.Files {
		file := &s.Files[i]
		added, rest, _ := strings.Cut(next(), "\t")
		removed, _, _ := strings.Cut(rest, "\t")
		file.Added, _ = strconv.Atoi(added)
		file.Removed, _ = strconv.Atoi(removed)
		file.Binary = added == "-"
		s.Added += file.Added
		s.Removed += file.Removed
		if file.From != "" { // its two paths follow
			next()
			next()
		}
	}
	return s
}

// DiffOptions choose what Diff compares and returns.
type DiffOptions struct {
	// Since is a checkpoint's number. By default the diff is of all that has not been landed.
	Since   int
	NoPatch bool
}

// Diff returns what the session has changed. It may be called during a turn.
func (w *Work) Diff(ctx context.Context, o DiffOptions) (d Diff, err error) {
	st, err := w.load()
	if err != nil {
		return d, err
	}
	from := st.Base.Tree
	if o.Since != 0 {
		from, err = w.checkpointTree(ctx, st, o.Since)
		if err != nil {
			return d, err
		}
	}
	if from == "" {
		return d, nil
	}
	now, err := w.current(ctx, st)
	if err != nil {
		return d, err
	}
	d.Stat, err = w.repo.stat(ctx, from, now.tree)
	if err != nil {
		return d, err
	}
	if !o.NoPatch {
		d.Patch, err = w.repo.diffTree(ctx, from, now.tree, "--patch", "--binary")
		if err != nil {
			return d, err
		}
	}
	d.Left, err = w.leftOut(ctx, st, now)
	return d, err
}
