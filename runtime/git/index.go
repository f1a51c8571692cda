package git

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"meltemi/internal/fspath"
)

// Index is a checkout whose index is a temporary file of its own. Whoever makes one must Discard it,
// also after a failure.
type Index struct {
	Checkout
	File string

	trusted bool // see rewrite
}

// NewIndex returns an empty index.
func (c Checkout) NewIndex() Index { return c.IndexAt(c.Temp()) }

// IndexAt returns the index that is kept in a file.
func (c Checkout) IndexAt(file string) Index {
	return Index{Checkout: c.WithEnv("GIT_INDEX_FILE=" + file), File: file}
}

// Discard deletes the index.
func (i Index) Discard() { _ = os.Remove(i.File) }

// IndexOf returns an index that holds a tree.
func (c Checkout) IndexOf(ctx context.Context, tree string) (Index, error) {
	index := c.dense().NewIndex()
	return index, index.Do(ctx, "read-tree", tree)
}

// CopyIndex copies the index of another git folder. It takes a missing one for empty.
func (c Checkout) CopyIndex(folder *os.Root) (Index, error) {
	index := c.NewIndex()
	if err := copyWithTime(folder, "index", index.File); err != nil {
		return index, err
	}
	// Git looks for the other part of a split index in the git folder that it is given.
	parts, _ := fs.Glob(folder.FS(), "sharedindex.*")
	for _, part := range parts {
		if kept := filepath.Join(c.Dir, part); !fspath.Exists(kept) {
			if err := copyWithTime(folder, part, kept); err != nil {
				return index, err
			}
		}
	}
	return index, nil
}

// copyWithTime keeps the file's time, from which git knows whose stat data is too fresh to be trusted.
func copyWithTime(folder *os.Root, name, to string) error {
	source, info, err := fspath.OpenRegular(folder, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer source.Close()
	err = fspath.WriteWhole(to, 0o600, func(file *os.File) error {
		_, err := io.Copy(file, source)
		return err
	})
	if err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}

// CheckOut makes the files that the index knows, and the index, those of a tree. It overwrites whatever is in the way.
func (i Index) CheckOut(ctx context.Context, tree string) error {
	return i.Long(ctx, "read-tree", "--reset", "-u", tree)
}

// Advance is CheckOut for files that nobody has touched since the index was written, so it does not look at them.
func (i Index) Advance(ctx context.Context, tree string) error {
	return i.Long(ctx, "read-tree", "-m", "-u", tree)
}

// Sharing has a checkout use only its share of the processors, when that many run at once.
func (i Index) Sharing(checkouts int) Index {
	i.settings = append(slices.Clip(i.settings), "checkout.workers="+strconv.Itoa(max(1, runtime.NumCPU()/checkouts)))
	return i
}

// Refresh rewrites the index with the files' present times. Git reads every file that is no older than the
// index, to the second, so this makes later snapshots quick once that second has passed.
func (i Index) Refresh(ctx context.Context) error {
	_, err := i.Optional(ctx, "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh",
		"--force-write-index")
	return err
}

// unmark makes git look at the files that are marked assume-unchanged or skip-worktree, and reports
// whether there were any.
func (i Index) unmark(ctx context.Context, tagged []string) (found bool, err error) {
	marked := map[string][]string{}
	for _, record := range tagged {
		tag, path, _ := strings.Cut(record, " ")
		if tag == "h" || tag == "s" {
			marked["--no-assume-unchanged"] = append(marked["--no-assume-unchanged"], path)
		}
		skipped := tag == "S" || tag == "s"
		// A file that a sparse checkout leaves out has not been deleted.
		if skipped && !strings.HasSuffix(path, "/") && fspath.Exists(i.Path(path)) {
			marked["--no-skip-worktree"] = append(marked["--no-skip-worktree"], path)
		}
	}
	for flag, paths := range marked {
		if err := i.WithRecords(paths).Do(ctx, "update-index", flag, "-z", "--stdin"); err != nil {
			return false, err
		}
	}
	return len(marked) > 0, nil
}

// Clone returns a copy of the index.
func (i Index) Clone() (Index, error) {
	clone := i.NewIndex()
	folder, err := os.OpenRoot(filepath.Dir(i.File))
	if err != nil {
		return clone, err
	}
	defer folder.Close() //nolint:errcheck // it was only read
	return clone, copyWithTime(folder, filepath.Base(i.File), clone.File)
}

// List returns the paths of the files that are checked out, and apart those of the submodules.
func (i Index) List(ctx context.Context) (files, submodules []string, err error) {
	records, err := i.Records(ctx, "ls-files", "-z", "--stage", "--sparse")
	for _, record := range records {
		about, path, _ := strings.Cut(record, "\t")
		if strings.HasPrefix(about, gitlinkMode) {
			submodules = append(submodules, path)
		} else {
			files = append(files, path)
		}
	}
	return files, submodules, err
}
