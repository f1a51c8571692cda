package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// Send copies a commit, and all that it needs, to another repository, which has the commits in theirs.
func (c Checkout) Send(ctx context.Context, to Checkout, commit string, theirs []string) error {
	folder := filepath.Join(c.Dir, "outgoing") // git writes the pack among c's objects, and then renames it
	defer os.RemoveAll(folder)                 //nolint:errcheck // the next Send removes it
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	names, err := c.WithInput(Revisions([]string{commit}, theirs)).
		Run(ctx, "pack-objects", "--revs", "--quiet", filepath.Join(folder, "pack"))
	if err != nil {
		return err
	}
	for _, name := range strings.Fields(names) {
		to.inputFile = filepath.Join(folder, "pack-"+name+".pack")
		if err := to.Do(ctx, "unpack-objects", "-q"); err != nil {
			return err
		}
	}
	return nil
}

// TakePack stores a copy of a pack. Git works out the name of every object in it afresh.
func (c Checkout) TakePack(ctx context.Context, file string, promised bool) error {
	c.inputFile = file
	if promised {
		return c.Do(ctx, "index-pack", "--stdin", "--promisor")
	}
	return c.Do(ctx, "index-pack", "--stdin")
}
