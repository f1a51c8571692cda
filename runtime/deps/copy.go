package deps

import (
	"context"
	"errors"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
)

// ErrNoLongerIgnored means that git has begun to track files in a folder of which the tree holds a copy.
// The checkout's files and the copied ones are then mixed, so the tree must be replaced by a new one.
var ErrNoLongerIgnored = errors.New("it is no longer ignored as a whole")

// Copy brings tree in line with what was found.
//
// have is what an earlier Copy put there, even if the tree has been renamed since. Unchanged folders
// are kept without being read. The others are handed to discard, which must remove the absolute path
// that it is given, and are copied afresh. Copies may hold read-only folders.
//
// limit is the total of bytes that may be really copied; clones and hooks do not count, and with 0
// only the hooks are taken. A folder that does not fit, or cannot be written, is left out with a notice.
// After an error the tree's copies are in no known state, and the tree should be deleted.
func (f Found) Copy(
	ctx context.Context, tree string, have Copies, limit int64, discard func(path string) error,
) (Copies, error) {
	tree, err := filepath.Abs(tree)
	if err != nil {
		return Copies{}, err
	}
	u := update{found: f, have: have, tree: tree, limit: limit, room: limit, discard: discard}
	u.result.Tree = tree
	if err := u.run(ctx); err != nil {
		return Copies{}, err
	}
	return u.result, nil
}

// An update is one call of Copy.
type update struct {
	found   Found
	have    Copies
	tree    string
	limit   int64
	room    int64 // what is left of limit
	discard func(path string) error
	result  Copies
}

func (u *update) run(ctx context.Context) error {
	for _, old := range u.have.Folders {
		if i := slices.IndexFunc(old.Entries, u.found.isNoLongerIgnored); i >= 0 {
			return fault.Failed.Errorf("cannot refresh the copy of %s: %w", old.Entries[i], ErrNoLongerIgnored).
				Try("run `meltemi prune` to remove the spare tree, and start again")
		}
	}
	var remaining []Copied
	for _, old := range u.have.Folders {
		isStillThere := slices.ContainsFunc(u.found.folders, func(f folder) bool { return f.path == old.Path })
		if isStillThere && u.found.outermost(old.Path) == old.Path {
			remaining = append(remaining, old)
			continue
		}
		if err := u.remove(old); err != nil {
			return err
		}
	}
	u.have.Folders = remaining
	for _, f := range u.found.folders {
		if err := u.refresh(ctx, f); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// outermost returns the folder that holds the one at name, or else name. Only hooks can lie inside
// another folder, and a copy of them alone would stand in the way of that folder's.
func (f Found) outermost(name string) string {
	for _, outer := range f.folders {
		if !outer.isHooks && strings.HasPrefix(name, outer.path+"/") {
			return outer.path
		}
	}
	return name
}

// isNoLongerIgnored reports whether the project still has entry, but neither it nor a parent is ignored.
func (f Found) isNoLongerIgnored(entry string) bool {
	for name := entry; name != "." && name != "/"; name = path.Dir(name) {
		if f.ignored[name] {
			return false
		}
	}
	return fspath.Exists(join(f.project, entry))
}

// refresh keeps the tree's copy of a folder if it is current, and otherwise replaces it.
func (u *update) refresh(ctx context.Context, f folder) error {
	if f.contents.isPartial && u.limit > absurdBytes {
		if err := f.measure(ctx, u.limit); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(u.have.Folders, func(old Copied) bool { return old.Path == f.path }); i >= 0 {
		old := u.have.Folders[i]
		if u.keep(f, old) {
			u.record(f, old)
			return nil
		}
		if err := u.remove(old); err != nil {
			return err
		}
	}
	if !u.wants(f) {
		return nil
	}
	return u.add(ctx, f)
}

func (u *update) wants(f folder) bool {
	return f.isHooks || u.limit > 0
}

func (u *update) roomFor(f folder) int64 {
	if f.isHooks {
		return math.MaxInt64
	}
	return u.room
}

// keep reports whether the old copy can stay, and if so makes it name the tree's present path.
func (u *update) keep(f folder, old Copied) bool {
	isCurrent := !f.contents.isPartial && old.Digest == f.contents.digest
	if !isCurrent || !u.wants(f) || old.Bytes > u.roomFor(f) {
		return false
	}
	for _, entry := range old.Entries {
		if !isInTree(u.tree, entry) {
			return false
		}
	}
	if u.have.Tree == u.tree || len(old.Rewritten) == 0 {
		return true
	}
	// Where the rewriting fails, a fresh copy is the remedy.
	return newRelocation(u.found.project, u.tree, f).rewriteAgain(old.Rewritten) == nil
}

// add copies a folder that the tree lacks, or notes why not.
func (u *update) add(ctx context.Context, f folder) error {
	if !f.isHooks && !isRealFolder(u.tree, path.Dir(f.path)) {
		return nil // the tree's commit has no such part of the project
	}
	job := newTransfer(u.found.project, u.tree, f, u.roomFor(f))
	copied, err := job.run(ctx)
	if err == nil {
		u.record(f, copied)
		return nil
	}
	if err := u.remove(copied); err != nil {
		return err
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case f.isHooks:
		return fault.Failed.Errorf("cannot copy the git hooks in %s: %w", f.path, err).
			Try("check that %s can be written to, and that its disk has room", u.tree)
	case errors.Is(err, errNoRoom):
		u.result.LeftOut = append(u.result.LeftOut, tooLargeNotice(f, u.limit, u.room))
	default:
		u.result.LeftOut = append(u.result.LeftOut, failureNotice(f, err))
	}
	return nil
}

func (u *update) record(f folder, copied Copied) {
	if len(copied.Entries) == 0 {
		return
	}
	u.result.Folders = append(u.result.Folders, copied)
	if !f.isHooks {
		u.room -= copied.Bytes
	}
}

// remove discards a copy's entries, and then the folders that held nothing else.
func (u *update) remove(copied Copied) error {
	for _, entry := range copied.Entries {
		if !isInTree(u.tree, entry) {
			continue
		}
		if isRealFolder(u.tree, entry) {
			// A read-only folder cannot move to another parent. If this fails, discard says why.
			_ = os.Chmod(join(u.tree, entry), 0o700)
		}
		if err := u.discard(join(u.tree, entry)); err != nil {
			return fault.Failed.Errorf("cannot remove the old copy of %s: %w", entry, err).
				Try("check that %s can be written to", u.tree)
		}
		removeEmptyParents(u.tree, u.found.outermost(copied.Path), entry)
	}
	return nil
}
