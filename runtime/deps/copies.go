package deps

import (
	"fmt"
	"slices"
	"time"
)

// Copies records what Copy put in a tree. The zero value stands for a tree with no copies.
type Copies struct {
	// Tree is the path that the rewritten files name.
	Tree    string   `json:"tree,omitempty"`
	Folders []Copied `json:"folders,omitempty"`
	// LeftOut has a sentence for each folder that was not copied.
	LeftOut []string `json:"left_out,omitempty"`
}

// Copied is the record of one dependency folder. Its paths have slashes.
type Copied struct {
	// Path and Entries are relative to the tree.
	Path    string   `json:"path"`
	Entries []string `json:"entries"`
	// Digest is that of the project's folder when it was surveyed.
	Digest string `json:"digest"`
	Files  int    `json:"files"`
	// Bytes counts real copies only, not clones.
	Bytes        int64     `json:"bytes"`
	NewestOutput time.Time `json:"newest_output,omitzero"`
	// Rewritten are the files that name the tree, relative to Path.
	Rewritten []string `json:"rewritten,omitempty"`
}

// Paths returns the ignored entries that were copied: sorted, relative, with slashes and no trailing one.
func (c Copies) Paths() []string {
	var paths []string
	for _, copied := range c.Folders {
		paths = append(paths, copied.Entries...)
	}
	slices.Sort(paths)
	return paths
}

// Files counts the files and links in the copies.
func (c Copies) Files() int {
	total := 0
	for _, copied := range c.Folders {
		total += copied.Files
	}
	return total
}

// NewestOutput returns the latest time of a file in copied build output, or zero if there is none.
// A build tool may take a source that is older than this for already built.
func (c Copies) NewestOutput() time.Time {
	var newest time.Time
	for _, copied := range c.Folders {
		if copied.NewestOutput.After(newest) {
			newest = copied.NewestOutput
		}
	}
	return newest
}

// Notices returns a sentence for each folder that was left out, with the cause and a remedy.
func (c Copies) Notices() []string {
	return slices.Clone(c.LeftOut)
}

const setupRemedy = "install it with `setup` under [project]"

func tooLargeNotice(f folder, limit, room int64) string {
	size := megabytes(f.contents.bytes)
	if f.contents.isPartial {
		size = fmt.Sprintf("at least %s in %d files", size, f.contents.items)
	}
	allowed := "the limit of " + megabytes(limit)
	if room < limit && f.contents.bytes <= limit {
		allowed = "what smaller folders left of " + allowed
	}
	return fmt.Sprintf("%s (%s) was not copied to the session because it exceeds %s: "+
		"raise `copy-limit-mb` under [sessions] in config.toml, or %s.", f.path, size, allowed, setupRemedy)
}

func failureNotice(f folder, cause error) string {
	return fmt.Sprintf("%s could not be copied to the session (%v): mend that, or %s.", f.path, cause, setupRemedy)
}

func megabytes(bytes int64) string {
	const megabyte = 1 << 20
	switch {
	case bytes < megabyte:
		return fmt.Sprintf("%d bytes", bytes)
	case bytes%megabyte == 0:
		return fmt.Sprintf("%d MB", bytes/megabyte)
	default:
		return fmt.Sprintf("%.1f MB", float64(bytes)/megabyte)
	}
}
