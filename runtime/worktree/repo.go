// Package worktree keeps a session's files: a private repository of its own, its checkpoints, and the
// ways back to the user's branch.
//
// Every state of a folder is a git tree in the session's private repository. The user's repository is
// written to only when they land or push.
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
	"meltemi/internal/userfile"
	"meltemi/runtime/git"
	"meltemi/runtime/private"
	"meltemi/runtime/store"
)

// Repo is the user's own checkout of a repository.
type Repo struct {
	private.Source
	folders folders
}

// folders says where the parts of one project's sessions are kept.
type folders struct {
	store.Paths
	key string
}

func foldersOf(paths store.Paths, project string) folders {
	return folders{paths, store.ProjectKey(project)}
}

func (f folders) pools() private.Pools {
	return private.Pools(f.Repositories(f.key, "pools"))
}

// own is Meltemi's git folder for a session, or with no id the folder of them all.
func (f folders) own(id string) string { return f.Repositories(f.key, "sessions", id) }

// passing holds the git folders that belong to no session, and last only as long as a command.
func (f folders) passing() string { return f.Repositories(f.key, "passing") }

// IsRepo reports whether root is the top of a git checkout. It runs no git.
func IsRepo(root string) bool {
	info, err := os.Stat(filepath.Join(root, ".git"))
	return err == nil && (!info.IsDir() || fspath.Exists(root, ".git", "HEAD"))
}

// Open finds the repository whose top is root.
func Open(ctx context.Context, root string, paths store.Paths) (*Repo, error) {
	source, err := private.Find(ctx, root, paths.InData("scratch"))
	if err != nil {
		return nil, err
	}
	r := &Repo{source, foldersOf(paths, root)}
	if err := r.hide(paths.Data); err != nil {
		return r, err
	}
	return r, r.hide(paths.Trees())
}

// hide keeps a folder of Meltemi's that lies inside the repository, with its logins, out of every snapshot.
func (r *Repo) hide(folder string) error {
	hiddenAlready := folder != r.folders.Data && fspath.IsWithin(r.folders.Data, folder)
	if folder == r.Root || hiddenAlready || !fspath.IsWithin(r.Root, folder) || fspath.Exists(folder, ".gitignore") {
		return nil
	}
	return userfile.Replace(filepath.Join(folder, ".gitignore"), []byte("*\n"), 0o600)
}

// privateAt returns a private repository of this project.
func (r *Repo) privateAt(own, tree string) private.Repository {
	return private.Repository{Source: r.Source, Pools: r.folders.pools(), Own: own, Tree: tree}
}

// passingAt is privateAt with a new git folder, which the caller must remove.
func (r *Repo) passingAt(tree string) private.Repository {
	return r.privateAt(git.Checkout{Scratch: r.folders.passing()}.Temp(), tree)
}

// A repository has two locks, which are taken after a session's and in this order.
const (
	// landingLock is held from the plan of a landing to its end, through any hooks and check.
	landingLock = "landing"
	// filesLock is held while the user's files are changed, or read as a whole.
	filesLock = "repository"
)

func (r *Repo) lock(ctx context.Context, which string) (release func(), err error) {
	return hold(ctx, r.folders.Paths, fmt.Sprintf("%s-%.8x", which, sha256.Sum256([]byte(r.Common))))
}

// hold waits for a lock that ends with its process. It polls only while another holds it.
func hold(ctx context.Context, paths store.Paths, name string) (release func(), err error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		release, err := tryToHold(paths, name)
		if !errors.Is(err, claim.ErrHeld) {
			return release, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func tryToHold(paths store.Paths, name string) (release func(), err error) {
	held, err := claim.Take(paths.InData("locks", name), os.Getpid())
	if err != nil {
		return nil, err
	}
	return held.Release, nil
}

// Ignores reports whether git ignores what is at path, relative to the top. It never ignores what it tracks.
func (r *Repo) Ignores(ctx context.Context, path string) (bool, error) {
	out, err := r.WithRecords([]string{"./" + filepath.ToSlash(path)}).Optional(ctx, "check-ignore", "-z", "--stdin")
	return out != "", err
}

// Files lists the files of the checkout at root that git does not ignore, tracked or not.
func Files(ctx context.Context, root string) ([]string, error) {
	files, err := git.Checkout{Root: root}.Records(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	slices.Sort(files)
	return slices.Compact(files), err
}
