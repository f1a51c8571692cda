package worktree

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

// update is a set of files that are ready to replace those of a checkout.
type update struct {
	checkout
	changes []change
	staging string
}

// obstacles returns what stands in the changes' way without being part of them: a file where a
// folder must go, or a folder with other files where a file must go.
func (c checkout) obstacles(changes []change) (found []string) {
	leaving := map[string]bool{}
	for _, ch := range changes {
		leaving[c.path(ch.path)] = ch.new.absent() && !ch.old.gitlink()
	}
	for _, ch := range changes {
		if ch.new.absent() || ch.new.gitlink() {
			continue
		}
		info, blocker := c.lstat(ch.path)
		if blocker != "" && !leaving[c.path(blocker)] {
			found = append(found, blocker)
		}
		if info != nil && info.IsDir() && holds(c.path(ch.path), func(file string, _ fs.DirEntry) bool {
			return !leaving[file]
		}) {
			found = append(found, ch.path)
		}
	}
	return slices.Compact(found)
}

// holds reports whether anything at or under root, other than a folder, is wanted or cannot be read.
func holds(root string, wanted func(file string, d fs.DirEntry) bool) bool {
	return filepath.WalkDir(root, func(file string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && wanted(file, d) {
			return fs.ErrExist
		}
		return err
	}) != nil
}

// prepare stages the files that turn c from one tree into another, and changes nothing yet. Each
// file must be as one of the two trees has it, so an update that was cut short can be made again.
// The caller must discard the update.
func (c checkout) prepare(ctx context.Context, from, to string) (u update, err error) {
	u = update{checkout: c, staging: filepath.Join(c.root, stagingName)}
	if filepath.Dir(c.gitDir) == c.root { // out of sight, and on the same file system
		u.staging = filepath.Join(c.gitDir, stagingName)
	}
	u.changes, err = c.changes(ctx, from, to)
	if err != nil {
		return u, err
	}
	if err := u.stage(ctx, to); err != nil {
		return u, err
	}
	found, err := c.surprises(ctx, u.changes)
	if err != nil {
		return u, err
	}
	wanted := make(map[string]entry, len(u.changes))
	for _, ch := range u.changes {
		wanted[ch.path] = ch.new
	}
	found = slices.DeleteFunc(found, func(ch change) bool { return ch.new == wanted[ch.path] })
	if inTheWay := append(pathsOf(found), c.obstacles(u.changes)...); len(inTheWay) > 0 {
		return u, errInTheWay(inTheWay)
	}
	return u, nil
}

func errInTheWay(paths []string) error {
	return fault.Conflict.Errorf("nothing was changed, because this would overwrite %s", prose.List(paths)).
		Try("move that out of the way, and try again").After(Conflicts{paths})
}

// Conflicts is what a Conflict failure carries.
type Conflicts struct {
	Paths []string `json:"conflicts"`
}

func (u *update) stage(ctx context.Context, tree string) error {
	u.discard()
	if err := os.MkdirAll(u.staging, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(u.staging, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	var written []string
	for _, ch := range u.changes {
		if !ch.new.absent() {
			written = append(written, ch.path)
		}
	}
	return u.export(ctx, tree, written, u.staged(""))
}

// staged is in a folder of this process, since the git of a killed one may still be writing.
func (u update) staged(relative string) string {
	return filepath.Join(u.staging, strconv.Itoa(os.Getpid()), filepath.FromSlash(relative))
}

// export writes some of tree's files under dir, as a checkout would.
func (c checkout) export(ctx context.Context, tree string, paths []string, dir string) error {
	if len(paths) == 0 {
		return nil
	}
	scratch, _, discard := c.withScratchIndex()
	defer discard()
	if err := scratch.do(ctx, "read-tree", tree); err != nil {
		return err
	}
	return scratch.withPaths(paths).do(ctx, "checkout-index", "--force",
		"--prefix="+filepath.ToSlash(dir)+"/", "-z", "--stdin")
}

func (u update) discard() { _ = os.RemoveAll(u.staging) }

// apply moves the files into place, each in one step. It leaves the folders in keep, even if empty.
func (u update) apply(keep ...string) error {
	for _, ch := range u.changes {
		if ch.new.absent() {
			if err := u.remove(ch.path, keep); err != nil {
				return err
			}
		}
	}
	for _, ch := range u.changes {
		if !ch.new.absent() {
			if err := u.place(ch); err != nil {
				return err
			}
		}
	}
	return nil
}

// remove deletes a file, and the folders that this leaves empty, except those in keep.
func (u update) remove(file string, keep []string) error {
	info, blocker := u.lstat(file)
	if blocker != "" {
		return nil
	}
	if info != nil && !info.IsDir() {
		if err := os.Remove(u.path(file)); err != nil {
			return err
		}
	}
	for dir := file; dir != "." && !slices.Contains(keep, u.path(dir)); dir = path.Dir(dir) {
		if err := os.Remove(u.path(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			break // not empty
		}
	}
	return nil
}

func (u update) place(ch change) error {
	staged := u.staged(ch.path)
	target := u.path(ch.path)
	present, _ := u.lstat(ch.path)
	fresh, err := os.Lstat(staged)
	switch {
	case err != nil:
	case present == nil:
		err = os.MkdirAll(filepath.Dir(target), 0o777)
	case ch.new.gitlink():
		return nil
	case present.IsDir():
		err = os.RemoveAll(target) // prepare found only empty folders in it
	case present.Mode().IsRegular() && fresh.Mode().IsRegular():
		mode := present.Mode().Perm() // a private file stays private
		if ch.old.mode != ch.new.mode {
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
