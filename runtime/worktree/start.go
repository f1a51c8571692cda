package worktree

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime/git"
	"meltemi/runtime/private"
)

// beginning is what a new worktree is to hold.
type beginning struct {
	head              git.Point
	staged, files     string   // trees
	ignored           []string // in the user's checkout
	large, unreadable []string
}

// Start is the user's files at one moment, for several worktrees to start from. It must be released.
type Start struct {
	// Together is how many are made at once.
	Together int

	beginning
	own string
}

// Start takes what the user sees now, or the commit from if that is set.
func (r *Repo) Start(ctx context.Context, from string) (*Start, error) {
	passing := r.passingAt(r.Root)
	start := &Start{Together: 1, own: passing.Own}
	user, err := passing.Refresh(ctx)
	if err == nil {
		start.beginning, err = r.begin(ctx, passing, user, from)
	}
	if err != nil {
		start.Release()
		return nil, err
	}
	return start, nil
}

// Release deletes the start, which the worktrees that were made from it do not need. It may be called on nil.
func (s *Start) Release() {
	if s != nil {
		_ = fspath.RemoveAll(s.own) // Sweep takes what is left
	}
}

// Commit returns the commit that a revision of the user's names, for a session to start from.
func (r *Repo) Commit(ctx context.Context, revision string) (string, error) {
	commit, err := r.Optional(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	if err != nil || !r.Format.IsID(commit) {
		return "", fault.NotFound.Errorf("%q names no commit in %s", revision, r.Root).
			Try("give a branch, a tag or a commit; `git fetch` brings those of a remote")
	}
	return commit, nil
}

// begin stores in a private repository what the user sees now, or else finds the commit from.
func (r *Repo) begin(
	ctx context.Context, into private.Repository, user private.State, from string,
) (b beginning, err error) {
	if from != "" {
		return beginAt(ctx, into, from)
	}
	release, err := r.lock(ctx, filesLock)
	if err != nil {
		return b, err
	}
	defer release()
	// The commit is read again on both sides of the snapshot, since the user may commit meanwhile.
	for b.head = user.Head; ; {
		now, err := into.SnapshotUser(ctx, git.SnapshotOptions{PastLimit: git.Refuse, Staged: true})
		if err != nil {
			return b, err
		}
		b = beginning{b.head, cmp.Or(now.Staged, b.head.Tree), now.Tree, now.Ignored, now.Large, now.Unreadable}
		if b.staged == b.head.Tree {
			return b, nil
		}
		head, err := into.Source.Resolve(ctx, "HEAD")
		if err != nil || head == b.head {
			return b, err
		}
		b.head = head
	}
}

func beginAt(ctx context.Context, into private.Repository, commit string) (b beginning, err error) {
	b.head, err = into.User().Resolve(ctx, commit)
	if err != nil {
		return b, err
	}
	if b.head.Commit == "" {
		return b, fault.NotFound.Errorf("the commit %.12s is no longer in %s", commit, into.Source.Root).
			Try("open a new session")
	}
	b.staged = b.head.Tree
	b.files = b.head.Tree
	b.ignored, err = into.Source.ListIgnored(ctx)
	return b, err
}

// checkOut writes a beginning into a private repository's tree, and gives the agent its index. index holds the
// files that are there; hasStaged says that those are the beginning's staged ones already.
func checkOut(
	ctx context.Context, r private.Repository, agent private.Agent, index git.Index, hasStaged bool, b beginning,
) error {
	if !hasStaged {
		if err := index.CheckOut(ctx, b.staged); err != nil {
			return err
		}
	}
	if err := giveIndex(r, agent, index); err != nil || b.files == b.staged {
		return err
	}
	update, err := r.Files().Prepare(ctx, b.staged, b.files, agent.Name())
	defer update.Discard()
	if err != nil {
		return err
	}
	return update.Apply()
}

// giveIndex gives the agent an index, and keeps it too in case the agent deletes its git folder.
func giveIndex(r private.Repository, agent private.Agent, index git.Index) error {
	kept := filepath.Join(r.Own, "index")
	_ = os.Remove(kept)
	if err := agent.SetIndex(index); err != nil {
		return err
	}
	return os.Link(index.File, kept)
}
