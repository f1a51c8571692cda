package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"meltemi/internal/claim"
	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
	"meltemi/runtime/deps"
	"meltemi/runtime/git"
	"meltemi/runtime/private"
	"meltemi/runtime/store"
)

// spare describes a checkout that was made ahead, for the next session to take by renaming it. It holds a
// commit and the dependency folders, and nothing that is uncommitted. The zero spare is none.
type spare struct {
	Project string `json:"project"`
	Tree    string `json:"tree"`
	// Conversions is a digest of the settings that it was checked out under.
	Conversions  string      `json:"conversions"`
	CheckedOut   time.Time   `json:"checked_out"` // its files are no older
	Copies       deps.Copies `json:"copies"`
	Surveyed     time.Time   `json:"surveyed"`     // when the user's dependencies were last looked at
	Dependencies string      `json:"dependencies"` // the digest of those that Copies was made from
}

// The parts of a spare's folder. The record is written last and removed first.
const (
	spareFiles  = "tree"
	spareIndex  = "index"
	spareRecord = "spare.json"
)

func sparesIn(paths store.Paths) string { return filepath.Join(paths.Trees(), ".spares") }

func (f folders) spare(part string) string { return filepath.Join(sparesIn(f.Paths), f.key, part) }
func (f folders) spareLock() string        { return "spare-" + f.key }

func (r *Repo) conversions(user private.State) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(r.Conversions(user))))
}

// fittingSpare returns the spare, if there is one that was checked out as a new tree would be.
func (r *Repo) fittingSpare(user private.State) spare {
	found, err := readState[spare](r.folders.spare(spareRecord))
	if err != nil || found.Conversions != r.conversions(user) {
		return spare{}
	}
	return *found
}

// changesAttributes reports whether a checkout of one tree may write files otherwise than one of another,
// even those that are the same in both. It says so too if it cannot tell.
func changesAttributes(ctx context.Context, objects git.Checkout, from, to string) bool {
	changes, err := objects.Changes(ctx, from, to)
	isAttributes := func(ch git.Change) bool { return filepath.Base(ch.Path) == ".gitattributes" }
	return err != nil || slices.ContainsFunc(changes, isAttributes)
}

// claimSpare moves the spare to tree, and its index to index. It never waits for one that is being prepared.
func (r *Repo) claimSpare(user private.State, tree string, index git.Index) spare {
	if !fspath.Exists(r.folders.spare(spareRecord)) {
		return spare{}
	}
	release, err := tryToHold(r.folders.Paths, r.folders.spareLock())
	if err != nil {
		return spare{}
	}
	defer release()
	found := r.fittingSpare(user)
	if found.Tree == "" || os.Remove(r.folders.spare(spareRecord)) != nil {
		return spare{}
	}
	err = moveWithTime(r.folders.spare(spareIndex), index.File)
	if err == nil {
		err = os.Rename(r.folders.spare(spareFiles), tree)
	}
	if err != nil {
		index.Discard()
		return spare{}
	}
	return found
}

// moveWithTime moves a file, also to another disk.
func moveWithTime(from, to string) error {
	info, err := os.Stat(from)
	if err != nil || os.Rename(from, to) == nil {
		return err
	}
	if err := fspath.Copy(from, to); err != nil {
		return err
	}
	if err := os.Chtimes(to, info.ModTime(), info.ModTime()); err != nil {
		return err
	}
	return os.Remove(from)
}

// manyFiles is the number from which making or deleting a tree takes long enough to be done in the background.
const manyFiles = 1500

// IsLarge reports whether the project tracks about manyFiles or more. It runs no git.
func (r *Repo) IsLarge() bool { return hasLargeIndex(r.Dir) }

func hasLargeIndex(gitDir string) bool {
	const bytesPerFile = 85
	info, err := os.Stat(filepath.Join(gitDir, "index"))
	return err == nil && info.Size() >= manyFiles*bytesPerFile
}

// MayGainFromSpare is a guess, without git, at whether PrepareSpare would make one for the folder root.
func MayGainFromSpare(root string) bool {
	gitDir := filepath.Join(root, ".git")
	isLinked := !fspath.Exists(gitDir, "HEAD") // its index is elsewhere
	return IsRepo(root) && (isLinked || hasLargeIndex(gitDir) || deps.AnyIn(root))
}

// PrepareSpare makes the project's spare, or brings it up to date, if the project is large enough to gain.
// It does nothing if another process is at it.
func (r *Repo) PrepareSpare(ctx context.Context, settings Settings) error {
	release, err := tryToHold(r.folders.Paths, "preparing-"+r.folders.key)
	if errors.Is(err, claim.ErrHeld) {
		return nil
	} else if err != nil {
		return err
	}
	defer release()
	passing := r.passingAt(r.folders.spare(spareFiles))
	defer fspath.RemoveAll(passing.Own) //nolint:errcheck // Sweep takes what is left
	user, err := passing.Refresh(ctx)
	if err != nil {
		return err
	}
	surveyed := time.Now()
	ignored, err := r.ListIgnored(ctx)
	if err != nil {
		return err
	}
	found, err := r.findDependencies(ctx, user, ignored)
	if err != nil || (!r.IsLarge() && found.Files() < manyFiles) {
		return err
	}
	if old := r.fittingSpare(user); old.Tree == user.Head.Tree && old.Dependencies == found.Digest() {
		return nil
	}
	return r.fillSpare(ctx, passing, user, found, surveyed, settings.CopyLimit)
}

func (r *Repo) fillSpare(
	ctx context.Context, at private.Repository, user private.State, found deps.Found, surveyed time.Time, limit int64,
) error {
	release, err := hold(ctx, r.folders.Paths, r.folders.spareLock())
	if err != nil {
		return err
	}
	defer release()
	next := r.fittingSpare(user)
	_ = os.Remove(r.folders.spare(spareRecord))
	if next.Tree == "" || changesAttributes(ctx, at.User(), next.Tree, user.Head.Tree) {
		next = spare{Project: r.Root, Conversions: r.conversions(user), CheckedOut: time.Now()}
		if err := fspath.RemoveAll(r.folders.spare("")); err != nil {
			return err
		}
		if err := os.MkdirAll(at.Tree, 0o777); err != nil {
			return err
		}
	}
	index := at.Files().IndexAt(r.folders.spare(spareIndex))
	next.Tree = user.Head.Tree
	if err := index.CheckOut(ctx, next.Tree); err != nil {
		return err
	}
	written := time.Now()
	next.Dependencies = found.Digest()
	next.Surveyed = surveyed
	next.Copies, err = found.Copy(ctx, at.Tree, next.Copies, limit, fspath.RemoveAll)
	if err != nil {
		return err
	}
	const lag = 20 * time.Millisecond // of a file's time behind the clock
	time.Sleep(time.Until(written.Truncate(time.Second).Add(time.Second + lag)))
	if err := index.Refresh(ctx); err != nil {
		return err
	}
	text, err := jsonx.Marshal(next)
	if err != nil {
		return err
	}
	return fspath.Put(r.folders.spare(spareRecord), string(text))
}

// Spares lists the folders of the spare trees: that of the project at root, or all if root is empty.
func Spares(paths store.Paths, root string) (all []string) {
	keys, _ := fspath.Names(sparesIn(paths))
	slices.Sort(keys)
	for _, key := range keys {
		folder := folders{paths, key}.spare("")
		if (root == "" || key == store.ProjectKey(root)) && fspath.Exists(folder, spareFiles) {
			all = append(all, folder)
		}
	}
	return all
}

// RemoveSpare deletes one of the folders that Spares lists.
func RemoveSpare(ctx context.Context, paths store.Paths, folder string) error {
	f := folders{paths, filepath.Base(folder)}
	release, err := hold(ctx, paths, f.spareLock())
	if err != nil {
		return err
	}
	defer release()
	_ = os.Remove(f.spare(spareRecord))
	defer os.Remove(sparesIn(paths)) //nolint:errcheck // if it was the last
	return fspath.RemoveAll(folder)
}
