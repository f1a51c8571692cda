package worktree

import (
	"context"
	"os"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/prose"
	"meltemi/runtime/runner"
)

// Commit is one of a session's commits.
type Commit struct {
	ID      string `json:"id"`
	Message string `json:"message"`

	tree, parents       string
	author, email, date string
}

// Subject is the first line of the message.
func (c Commit) Subject() string {
	subject, _, _ := strings.Cut(c.Message, "\n")
	return subject
}

// maxCommits is the longest history that is read; a longer one lands as one commit.
const maxCommits = "1000"

func (c checkout) commits(ctx context.Context, revisions ...string) ([]Commit, error) {
	out, err := c.git(ctx, slices.Concat([]string{
		"rev-list", "--first-parent", "--reverse", "--max-count=" + maxCommits, "--no-commit-header",
		"--encoding=UTF-8", "--date=raw",
		"--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%B%x00",
	}, revisions, []string{"--"})...)
	return parseCommits(out), err
}

func parseCommits(out string) (all []Commit) {
	const fields = 7
	for f := range slices.Chunk(strings.Split(out, "\x00"), fields) {
		if len(f) == fields {
			all = append(all, Commit{strings.TrimSpace(f[0]), f[6], f[1], f[2], f[3], f[4], f[5]})
		}
	}
	return all
}

// Commits lists the commits of a worktree that have not been landed, oldest first. A session that
// works in place has none: its commits are on the user's branch already.
func (w *Work) Commits(ctx context.Context) ([]Commit, error) {
	st, err := w.load()
	if err != nil || !st.Present {
		return nil, err
	}
	tip, err := w.tip(ctx, st)
	if err != nil {
		return nil, err
	}
	return w.repo.commits(ctx, tip.Commit, "^"+st.Base.Commit)
}

// HasIdentity reports whether git has been told who commits; a name guessed from the host does not count.
func (r *Repo) HasIdentity(ctx context.Context) bool {
	return !slices.ContainsFunc([]string{"GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"}, func(who string) bool {
		return r.do(ctx, "-c", "user.useConfigOnly=true", "var", who) != nil
	})
}

// Commit commits what the session has changed, as the user and through their hooks, and returns the
// commit, or nil if there was nothing to commit. A hook's refusal is a CommitRefused that has its
// output. In place it commits only files that the session changed, and refuses with a Conflict if
// one of them also holds uncommitted edits of the user's.
func (w *Work) Commit(ctx context.Context, message string) (*Commit, error) {
	return locked(ctx, w, w.Idle, func(st *state) (*Commit, error) {
		if !w.onDisk(st) {
			return nil, nil
		}
		now, err := w.files.snapshot(ctx)
		if err != nil {
			return nil, err
		}
		tip, err := w.tip(ctx, st)
		if err != nil || (w.isolated() && tip.Tree == now.tree) {
			return nil, err
		}
		var paths []string
		if !w.isolated() {
			paths, err = w.ownPaths(ctx, st, now.tree)
			if err != nil || len(paths) == 0 {
				return nil, err
			}
		}
		return w.makeCommit(ctx, st, tip, paths, message)
	})
}

// makeCommit commits all of a worktree on top of tip, or in place only the given paths.
func (w *Work) makeCommit(ctx context.Context, st *state, tip point, paths []string, message string) (*Commit, error) {
	if !w.repo.HasIdentity(ctx) {
		return nil, fault.NoIdentity.Errorf("git has no identity to commit with").
			Try("set user.name and user.email with `git config --global`")
	}
	if w.isolated() {
		if err := w.commitAll(ctx, tip, message); err != nil {
			return nil, err
		}
	} else {
		if err := w.commitOnly(ctx, paths, message); err != nil {
			return nil, err
		}
		st.Settled = len(st.Checkpoints)
		if err := w.save(st); err != nil {
			return nil, err
		}
	}
	made, err := w.files.commits(ctx, "--max-count=1", "HEAD")
	if err != nil {
		return nil, err
	}
	return &made[0], nil
}

// commitAll commits everything in the worktree, which is at tip.
func (w *Work) commitAll(ctx context.Context, tip point, message string, flags ...string) error {
	if err := w.ownBranch(ctx, tip.Commit); err != nil {
		return err
	}
	err := w.files.onIndex(ctx, "add", "--all", "--sparse", "--ignore-errors")
	if _, partly := exited(err, 1); err != nil && !partly { // what git cannot store is reported as left out
		return err
	}
	return w.commit(ctx, message, flags...)
}

// ownPaths returns the uncommitted files that a session in place has changed since its last commit.
func (w *Work) ownPaths(ctx context.Context, st *state, now string) ([]string, error) {
	if st.Settled >= len(st.Checkpoints) {
		return nil, nil
	}
	before := st.Checkpoints[st.Settled].Tree
	head, err := w.repo.resolve(ctx, "HEAD")
	if err == nil {
		head.Tree, err = w.repo.treeOf(ctx, head)
	}
	if err != nil {
		return nil, err
	}
	changed, err := w.repo.changes(ctx, before, now)
	if err != nil {
		return nil, err
	}
	uncommitted, err := w.repo.changes(ctx, head.Tree, now)
	if err != nil {
		return nil, err
	}
	users, err := w.repo.changes(ctx, head.Tree, before)
	if err != nil {
		return nil, err
	}
	own := overlap(pathsOf(uncommitted), pathsOf(changed))
	if shared := overlap(own, pathsOf(users)); len(shared) > 0 {
		return nil, fault.Conflict.Errorf("nothing was committed, because you had uncommitted edits in %s",
			prose.List(shared)).
			Try("commit the changes yourself").After(Conflicts{shared})
	}
	return own, nil
}

func (w *Work) commitOnly(ctx context.Context, paths []string, message string) error {
	list := w.files.temp()
	defer os.Remove(list) //nolint:errcheck // prune sweeps what is left
	var all, present []string
	for _, path := range paths {
		all = append(all, ":(literal)"+path)
		if fspath.Exists(w.files.path(path)) {
			present = append(present, ":(literal)"+path)
		}
	}
	if err := os.WriteFile(list, []byte(strings.Join(all, "\x00")), 0o600); err != nil {
		return err
	}
	if len(present) > 0 { // git commits by name only what its index knows
		err := w.files.withPaths(present).onIndex(ctx, "add", "--intent-to-add", "--force", "--pathspec-file-nul",
			"--pathspec-from-file=-")
		if err != nil {
			return err
		}
	}
	return w.commit(ctx, message, "--only", "--pathspec-file-nul", "--pathspec-from-file="+list)
}

// commit runs `git commit` with the hooks of the user's checkout. A relative core.hooksPath would
// otherwise name the worktree's copy, which the agent can write.
func (w *Work) commit(ctx context.Context, message string, flags ...string) error {
	users := w.repo.checkout
	users.unpinned = true
	dir, err := users.line(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
	if err != nil {
		return err
	}
	file := w.files.temp()
	defer os.Remove(file) //nolint:errcheck // prune sweeps what is left
	if err := os.WriteFile(file, []byte(message), 0o600); err != nil {
		return err
	}
	settings := []string{"core.hooksPath=" + dir, "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"}
	args := append([]string{"commit", "--quiet", "--cleanup=whitespace", "--file=" + file}, flags...)
	outcome, err := w.marked(func() (runner.Exit, error) { return w.files.scoped(ctx, settings, args...) })
	switch {
	case err != nil:
	case outcome.Status == 128: // git's own failure; whatever a hook exits with becomes 1
		return w.files.failure(args, outcome.Status, outcome.Output)
	case !outcome.OK:
		return fault.CommitRefused.Errorf("git commit failed:\n%s", strings.TrimRight(outcome.Output, "\n")).
			Try("the changes are still in %s; have the agent fix them with `direct %s`", w.Tree, w.Name)
	}
	return err
}

// overlap returns those of paths that are one of others, or a folder of one, or inside one.
func overlap(paths, others []string) (shared []string) {
	files := make(map[string]bool, len(others))
	folders := map[string]bool{}
	for _, other := range others {
		files[other] = true
		for at := range len(other) {
			if other[at] == '/' {
				folders[other[:at]] = true
			}
		}
	}
	for _, path := range paths {
		hit := files[path] || folders[path]
		for at := 0; !hit && at < len(path); at++ {
			hit = path[at] == '/' && files[path[:at]]
		}
		if hit {
			shared = append(shared, path)
		}
	}
	slices.Sort(shared)
	return slices.Compact(shared)
}
