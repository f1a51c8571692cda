package git

import (
	"context"
	"os"
	"slices"
	"strings"

	"meltemi/internal/fspath"
)

// maybeSparse reports, without running git, whether a checkout may leave files out.
func (c Checkout) maybeSparse() bool { return fspath.Exists(c.Dir, "info", "sparse-checkout") }

// dense has git keep an entry for every file, and add or drop none by the patterns of a sparse checkout. To make
// a sparse index git wants every file's content, which a partial clone would have to download.
func (c Checkout) dense() Checkout {
	c.settings = []string{"core.sparseCheckout=false", "index.sparse=false"}
	return c
}

// bySparseness divides the index's paths into those that are checked out and those that are left out.
func (i Index) bySparseness(ctx context.Context) (present, skipped []string, err error) {
	records, err := i.Records(ctx, "ls-files", "-z", "-t")
	for _, record := range records {
		tag, path, _ := strings.Cut(record, " ")
		if tag == "S" {
			skipped = append(skipped, path)
		} else {
			present = append(present, path)
		}
	}
	return present, skipped, err
}

// CheckOutWork is CheckOut for files that someone works on. Even outside the patterns of a sparse checkout,
// it writes the files that are there now, and those that differ from each of the trees in committed.
func (i Index) CheckOutWork(ctx context.Context, tree string, committed ...string) error {
	if !i.maybeSparse() {
		return i.CheckOut(ctx, tree)
	}
	wanted, _, err := i.bySparseness(ctx)
	if err != nil {
		return err
	}
	if err := i.CheckOut(ctx, tree); err != nil {
		return err
	}
	_, skipped, err := i.bySparseness(ctx)
	if err != nil {
		return err
	}
	changed := skipped
	for _, other := range committed {
		changes, err := i.Changes(ctx, other, tree)
		if err != nil {
			return err
		}
		changed = Paths(Only(changes, changed))
	}
	missing := Overlap(skipped, slices.Concat(wanted, changed))
	if len(missing) == 0 {
		return nil
	}
	each := i.dense().WithRecords(missing)
	if err := each.Do(ctx, "update-index", "--no-skip-worktree", "-z", "--stdin"); err != nil {
		return err
	}
	return each.Do(ctx, "checkout-index", "--force", "--index", "-z", "--stdin")
}

// outsideSparse returns those of paths that a sparse checkout leaves out. Before 2.41 git has no command that
// says so, and so it is made to check out empty files of those names in a scratch folder.
func (c Checkout) outsideSparse(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 || !c.maybeSparse() {
		return nil, nil
	}
	empty, err := c.Write("blob", "")
	if err != nil {
		return nil, err
	}
	var files []Change
	for _, path := range paths {
		files = append(files, Change{Path: path, New: Entry{"100644", empty}})
	}
	tree, err := c.Edited(ctx, c.Format.EmptyTree(), files)
	if err != nil {
		return nil, err
	}
	c.Root = c.Temp()
	defer os.RemoveAll(c.Root) //nolint:errcheck // Sweep takes what is left
	if err := os.Mkdir(c.Root, 0o700); err != nil {
		return nil, err
	}
	index := c.NewIndex()
	defer index.Discard()
	if err := index.Do(ctx, "read-tree", "--reset", "-u", tree); err != nil {
		return nil, err
	}
	_, skipped, err := index.bySparseness(ctx)
	return skipped, err
}
