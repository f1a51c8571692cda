package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/userfile"
)

// Repo is the user's own checkout of a repository.
type Repo struct {
	checkout
	common string // the git folder that all its worktrees share
	data   string // Meltemi's data folder
	// stemTaken says that there is a branch called meltemi, under which git can have no others.
	stemTaken bool
}

// IsRepo reports whether root is the top of a git checkout. It runs no git.
func IsRepo(root string) bool {
	info, err := os.Stat(filepath.Join(root, ".git"))
	return err == nil && (!info.IsDir() || fspath.Exists(filepath.Join(root, ".git", "HEAD")))
}

// Open finds the repository whose top is root. data is Meltemi's data folder.
func Open(ctx context.Context, root, data string) (*Repo, error) {
	r := &Repo{checkout: newCheckout(root, "", filepath.Join(data, "scratch")), data: data}
	// Without the brackets, git would list the branches under that name.
	out, err := r.line(ctx, "rev-parse", "--symbolic", "--branches=[m]eltemi", "--path-format=absolute",
		"--git-dir", "--git-common-dir")
	if err != nil {
		return nil, err
	}
	out, r.stemTaken = strings.CutPrefix(out, "meltemi\n")
	// Either path may hold line ends, and the first begins with the second.
	for at := range len(out) {
		if out[at] == '\n' && filepath.IsAbs(out[at+1:]) && fspath.Exists(out[at+1:]) {
			r.gitDir = filepath.Clean(out[:at])
			r.common = filepath.Clean(out[at+1:])
		}
	}
	if !filepath.IsAbs(r.gitDir) {
		return nil, fault.Git.Errorf("git did not say where the repository of %s is", root).
			Try("upgrade git to 2.38 or later")
	}
	return r, r.hideData()
}

// hideData keeps a data folder that lies inside the repository, with its logins, out of every snapshot.
func (r *Repo) hideData() error {
	inside, err := filepath.Rel(r.root, r.data)
	marker := filepath.Join(r.data, ".gitignore")
	if err == nil && inside != "." && filepath.IsLocal(inside) && !fspath.Exists(marker) {
		return userfile.Replace(marker, []byte("*\n"), 0o600)
	}
	return nil
}

// lock keeps other Meltemi processes from changing the user's files, or the list of worktrees.
// Take a session's lock first.
func (r *Repo) lock(ctx context.Context) (release func(), err error) {
	sum := sha256.Sum256([]byte(r.common))
	return hold(ctx, r.data, fmt.Sprintf("repository-%x", sum[:8]))
}

// hold waits for a lock that ends with its process. It polls only while another holds it.
func hold(ctx context.Context, data, name string) (release func(), err error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		held, err := claim.Take(filepath.Join(data, "locks", name), os.Getpid())
		if err == nil {
			return held.Release, nil
		}
		if !errors.Is(err, claim.ErrHeld) {
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Ignores reports whether git ignores the folder at path, relative to the top.
func (r *Repo) Ignores(ctx context.Context, path string) (bool, error) {
	out, err := r.withPaths([]string{"./" + filepath.ToSlash(path)}).optional(ctx, "check-ignore", "-z", "--stdin")
	return out != "", err
}

// Start returns a commit of what the user sees now, for worktrees to start from: HEAD itself if
// nothing is uncommitted. No branch holds it.
func (r *Repo) Start(ctx context.Context) (string, error) {
	release, err := r.lock(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	start, err := r.start(ctx)
	return start.Commit, err
}

func (r *Repo) start(ctx context.Context) (point, error) {
	if err := r.CheckSize(ctx); err != nil {
		return point{}, err
	}
	head, err := r.resolve(ctx, "HEAD")
	if err != nil {
		return point{}, err
	}
	now, err := r.snapshot(ctx)
	if err != nil {
		return point{}, err
	}
	return r.onTop(ctx, head, now.tree, "Uncommitted files at the start of the session")
}

// point is a commit with its tree. Both are empty on a branch that has no commit yet.
type point struct {
	Commit string `json:"commit,omitzero"`
	Tree   string `json:"tree,omitzero"`
}

// resolve returns the zero point if rev names nothing.
func (c checkout) resolve(ctx context.Context, rev string) (point, error) {
	out, err := c.line(ctx, "rev-list", "--ignore-missing", "--max-count=1", "--no-commit-header", "--format=%H %T",
		rev, "--")
	commit, tree, _ := strings.Cut(out, " ")
	return point{commit, tree}, err
}

// onTop returns parent if it has that tree, and otherwise a child that does. The child is Meltemi's
// own bookkeeping: it needs no identity, and is never landed.
func (c checkout) onTop(ctx context.Context, parent point, tree, message string) (point, error) {
	if parent.Tree == tree {
		return parent, nil
	}
	args := []string{"commit-tree", "--no-gpg-sign", "-m", message, tree}
	if parent.Commit != "" {
		args = append(args, "-p", parent.Commit)
	}
	commit, err := c.withEnv(
		"GIT_AUTHOR_NAME=Meltemi", "GIT_AUTHOR_EMAIL=meltemi@localhost", "GIT_COMMITTER_NAME=Meltemi",
		"GIT_COMMITTER_EMAIL=meltemi@localhost",
	).line(ctx, args...)
	return point{commit, tree}, err
}

// treeOf returns p's tree, which is the empty one before the first commit.
func (c checkout) treeOf(ctx context.Context, p point) (string, error) {
	if p.Tree != "" {
		return p.Tree, nil
	}
	return c.line(ctx, "mktree")
}

// path turns a path as git writes it into one of this system.
func (c checkout) path(relative string) string {
	return filepath.Join(c.root, filepath.FromSlash(relative))
}
