package git

import (
	"context"
	"os"
	"slices"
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

// Patch returns the patch between two trees that `git apply` takes, for some pathspecs or for all files.
func (c Checkout) Patch(ctx context.Context, from, to string, pathspecs ...string) (string, error) {
	return c.diffTree(ctx, from, to, pathspecs, "--patch", "--binary")
}

// diffTree gives the same whatever the user's diff settings are.
func (c Checkout) diffTree(ctx context.Context, from, to string, pathspecs []string, format ...string) (string, error) {
	if from == to {
		return "", nil
	}
	args := []string{
		"-c", "core.attributesFile=" + os.DevNull, "diff-tree", "-r", "--find-renames", "-l1000",
		"--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=none",
	}
	return c.Run(ctx, slices.Concat(args, format, []string{from, to, "--"}, pathspecs)...)
}

// Stat measures the difference between two trees, for some pathspecs or for all files.
func (c Checkout) Stat(ctx context.Context, from, to string, pathspecs ...string) (Stat, error) {
	out, err := c.diffTree(ctx, from, to, pathspecs, "-z", "--raw", "--numstat")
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
