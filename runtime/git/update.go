package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"meltemi/internal/fault"
	"meltemi/internal/prose"
)

// stagingName is the folder in which files are written whole before they are renamed into place.
const stagingName = ".meltemi-staging"

// Update is a set of files that are ready to replace those of a checkout.
type Update struct {
	Checkout
	Changed []Change
	staging string
}

// Obstacles returns what stands in the changes' way without being part of them: a file where a
// folder must go, or a folder with other files where a file must go.
func (c Checkout) Obstacles(changes []Change) (found []string) {
	leaving := map[string]bool{}
	for _, ch := range changes {
		leaving[c.Path(ch.Path)] = ch.New.Absent() && !ch.Old.IsSubmodule()
	}
	for _, ch := range changes {
		if ch.New.Absent() || ch.New.IsSubmodule() {
			continue
		}
		info, blocker := c.Lstat(ch.Path)
		if blocker != "" && !leaving[c.Path(blocker)] {
			found = append(found, blocker)
		}
		if info != nil && info.IsDir() && Holds(c.Path(ch.Path), func(file string, _ fs.DirEntry) bool {
			return !leaving[file]
		}) {
			found = append(found, ch.Path)
		}
	}
	return slices.Compact(found)
}

// Holds reports whether anything at or under root, other than a folder, is wanted or cannot be read.
func Holds(root string, wanted func(file string, d fs.DirEntry) bool) bool {
	return filepath.WalkDir(root, func(file string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && wanted(file, d) {
			return fs.ErrExist
		}
		return err
	}) != nil
}

// Prepare stages the files that turn c from one tree into another, and changes nothing yet. Each
// file must be as one of the two trees has it, so an update that was cut short can be made again.
// gitDir is the one that belongs to c's files. The caller must Discard the update.
func (c Checkout) Prepare(ctx context.Context, from, to, gitDir string) (u Update, err error) {
	u = Update{Checkout: c, staging: filepath.Join(c.Root, stagingName)}
	if filepath.Dir(gitDir) == c.Root { // out of sight, and on the same file system
		u.staging = filepath.Join(gitDir, stagingName)
	}
	u.Changed, err = c.Changes(ctx, from, to)
	if err != nil {
		return u, err
	}
	if err := u.stage(ctx, to); err != nil {
		return u, err
	}
	found, err := c.Surprises(ctx, u.Changed)
	if err != nil {
		return u, err
	}
	wanted := make(map[string]Entry, len(u.Changed))
	for _, ch := range u.Changed {
		wanted[ch.Path] = ch.New
	}
	found = slices.DeleteFunc(found, func(ch Change) bool { return ch.New == wanted[ch.Path] })
	if inTheWay := append(Paths(found), c.Obstacles(u.Changed)...); len(inTheWay) > 0 {
		return u, InTheWay(inTheWay)
	}
	return u, nil
}

// InTheWay is the refusal to overwrite files that are no part of an update.
func InTheWay(paths []string) error {
	return fault.Conflict.Errorf("nothing was changed, because this would overwrite %s", prose.List(paths)).
		Try("move that out of the way, and try again").After(Conflicts{paths})
}

// Conflicts is what a Conflict failure carries.
type Conflicts struct {
	Paths []string `json:"conflicts"`
}

func (u *Update) stage(ctx context.Context, tree string) error {
	u.Discard()
	if err := os.MkdirAll(u.staging, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(u.staging, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	return u.export(ctx, tree, u.Changed, u.staged(""))
}

// staged is in a folder of this process, since the git of a killed one may still be writing.
func (u Update) staged(relative string) string {
	return filepath.Join(u.staging, strconv.Itoa(os.Getpid()), filepath.FromSlash(relative))
}

// export writes the new side of changes under dir, as a checkout of tree would.
func (c Checkout) export(ctx context.Context, tree string, changes []Change, dir string) (err error) {
	written := slices.DeleteFunc(slices.Clone(changes), func(ch Change) bool { return ch.New.Absent() })
	if len(written) == 0 {
		return nil
	}
	index := c.dense().NewIndex()
	defer index.Discard()
	// Git takes attributes from the index, and those that it lacks from the files.
	if slices.ContainsFunc(changes, func(ch Change) bool { return path.Base(ch.Path) == ".gitattributes" }) {
		err = index.Do(ctx, "read-tree", tree)
	} else {
		err = index.SetEntries(ctx, written)
	}
	if err != nil {
		return err
	}
	return index.WithRecords(Paths(written)).
		Do(ctx, "checkout-index", "--force", "--prefix="+filepath.ToSlash(dir)+"/", "-z", "--stdin")
}

// Discard deletes the staged files.
func (u Update) Discard() { _ = os.RemoveAll(u.staging) }

// Apply moves the files into place, each in one step. It leaves the folders in keep, even if empty.
func (u Update) Apply(keep ...string) error {
	for _, ch := range u.Changed {
		if ch.New.Absent() {
			if err := u.remove(ch.Path, keep); err != nil {
				return err
			}
		}
	}
	for _, ch := range u.Changed {
		if !ch.New.Absent() {
			if err := u.place(ch); err != nil {
				return err
			}
		}
	}
	return nil
}

// remove deletes a file, and the folders that this leaves empty, except those in keep.
func (u Update) remove(file string, keep []string) error {
	info, blocker := u.Lstat(file)
	if blocker != "" {
		return nil
	}
	if info != nil && !info.IsDir() {
		if err := os.Remove(u.Path(file)); err != nil {
			return err
		}
	}
	for dir := file; dir != "." && !slices.Contains(keep, u.Path(dir)); dir = path.Dir(dir) {
		if err := os.Remove(u.Path(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			break // not empty
		}
	}
	return nil
}

func (u Update) place(ch Change) error {
	staged := u.staged(ch.Path)
	target := u.Path(ch.Path)
	present, _ := u.Lstat(ch.Path)
	fresh, err := os.Lstat(staged)
	switch {
	case err != nil:
	case present == nil:
		err = os.MkdirAll(filepath.Dir(target), 0o777)
	case ch.New.IsSubmodule():
		return nil
	case present.IsDir():
		err = os.RemoveAll(target) // prepare found only empty folders in it
	case present.Mode().IsRegular() && fresh.Mode().IsRegular():
		mode := present.Mode().Perm() // a private file stays private
		if ch.Old.Mode != ch.New.Mode {
			mode &^= 0o111
			if fresh.Mode()&0o100 != 0 {
				mode |= mode & 0o444 >> 2
			}
		}
		err = os.Chmod(staged, mode)
	}
	if err != nil {
		return err
	}
	return os.Rename(staged, target)
}
