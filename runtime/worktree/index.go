package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
)

// The most that a repository may hold in files that are neither tracked nor ignored, since a
// snapshot stores them all.
const (
	MaxUntrackedFiles = 100_000
	MaxUntrackedBytes = 2 << 30
)

// indexFacts is what git has said of one content of an index. A checkout remembers the latest, so
// that it asks again only when the index has changed.
type indexFacts struct {
	sum  [sha256.Size]byte
	tree string // empty until it is known
	// Git does not look at the files that are marked assume-unchanged or skip-worktree.
	assumed, skipped []string
	gitlinks         []string
}

// indexCopy is a checkout whose index is a scratch copy of its own.
type indexCopy struct {
	checkout
	indexFacts
	discard func()
}

// copyIndex makes a copy that the caller must discard, also after a failure. With limited, it
// refuses a checkout whose untracked files are past the limits.
func (c checkout) copyIndex(ctx context.Context, limited bool) (index indexCopy, err error) {
	var path string
	index.checkout, path, index.discard = c.withScratchIndex()
	sum, err := copyWithTime(filepath.Join(c.gitDir, "index"), path)
	if err != nil {
		return index, err
	}
	if known := c.known.Load(); known != nil && known.sum == sum && !limited {
		index.indexFacts = *known
		return index, nil
	}
	index.sum = sum
	args := []string{"ls-files", "-z", "-v", "--stage"}
	if limited {
		args = append(args, "--others", "--exclude-standard")
	}
	records, err := index.records(ctx, args...)
	if err != nil {
		return index, err
	}
	untracked := index.note(records)
	index.remember("")
	return index, c.checkSize(untracked)
}

// note reads records of "TAG MODE OBJECT STAGE\tPATH", and returns the paths of those that are "? PATH".
func (i *indexCopy) note(records []string) (untracked []string) {
	for _, record := range records {
		tag, rest, _ := strings.Cut(record, " ")
		if tag == "?" {
			untracked = append(untracked, rest)
			continue
		}
		_, path, _ := strings.Cut(rest, "\t")
		if strings.HasPrefix(rest, gitlinkMode) {
			i.gitlinks = append(i.gitlinks, path)
		}
		if tag == "h" || tag == "s" {
			i.assumed = append(i.assumed, path)
		}
		// A file that a sparse checkout leaves out is not deleted.
		if (tag == "S" || tag == "s") && fspath.Exists(i.path(path)) {
			i.skipped = append(i.skipped, path)
		}
	}
	return untracked
}

// remember keeps the facts for the next copy, with the tree that the index holds.
func (i *indexCopy) remember(tree string) {
	facts := i.indexFacts
	facts.tree = tree
	i.known.Store(&facts)
}

// unmark makes git look at every file that is there.
func (i *indexCopy) unmark(ctx context.Context) error {
	for flag, paths := range map[string][]string{"--no-assume-unchanged": i.assumed, "--no-skip-worktree": i.skipped} {
		if len(paths) == 0 {
			continue
		}
		if err := i.withPaths(paths).do(ctx, "update-index", flag, "-z", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}

// copyWithTime keeps the file's time, from which git knows whose stat data is too fresh to be
// trusted. It returns the digest of the content, and takes a missing file for an empty index.
func copyWithTime(from, to string) (sum [sha256.Size]byte, err error) {
	source, err := os.Open(from)
	if errors.Is(err, fs.ErrNotExist) {
		return sum, nil
	}
	if err != nil {
		return sum, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return sum, err
	}
	digest := sha256.New()
	if err := writeNew(to, 0o600, io.TeeReader(source, digest)); err != nil {
		return sum, err
	}
	return [sha256.Size]byte(digest.Sum(nil)), os.Chtimes(to, info.ModTime(), info.ModTime())
}

// CheckSize refuses a checkout whose untracked files are past the limits.
func (r *Repo) CheckSize(ctx context.Context) error {
	index, err := r.copyIndex(ctx, true)
	index.discard()
	return err
}

func (c checkout) checkSize(untracked []string) error {
	var size int64
	for _, path := range untracked[:min(len(untracked), MaxUntrackedFiles)] {
		if info, err := os.Lstat(c.path(path)); err == nil {
			size += info.Size()
		}
	}
	if len(untracked) <= MaxUntrackedFiles && size <= MaxUntrackedBytes {
		return nil
	}
	return fault.TooLarge.Errorf("%s has too much that is neither tracked nor ignored to take a snapshot (the limit "+
		"is %d files or %d GiB)",
		c.root, MaxUntrackedFiles, MaxUntrackedBytes>>30).
		Try("add it to .gitignore, or pass --here to work in place without checkpoints")
}
