package worktree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"meltemi/internal/parallel"
	"meltemi/internal/prose"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
	"meltemi/runtime/private"
)

// sight is a session's files and references at one moment.
type sight struct {
	git.Snapshot
	private.Position
	mirrored private.Mirrored
	// fetched are the commits that the agent has fetched into remote-tracking branches that the user has too.
	fetched []string
}

func (s sight) moment() moment { return moment{s.Head, s.Tree} }

// look returns the session as it is now, or as it was last if its folder has gone or is being rearranged.
func (w *Work) look(ctx context.Context, st *state) (sight, error) {
	if !w.onDisk(st) || st.Seat != nil {
		return w.recall(st.Latest)
	}
	now, index, err := w.lookWith(ctx, st, git.SnapshotOptions{Once: true})
	index.Discard()
	return now, err
}

// recall returns the sight of an earlier moment.
func (w *Work) recall(then moment) (s sight, err error) {
	s.Head = then.Head
	s.Tree = then.Files
	s.mirrored, err = w.private.Mirrored()
	return s, err
}

// lookOnDisk also returns an index of the files, which the caller must Discard.
func (w *Work) lookOnDisk(ctx context.Context, st *state) (sight, git.Index, error) {
	return w.lookWith(ctx, st, git.SnapshotOptions{})
}

func (w *Work) lookWith(ctx context.Context, st *state, o git.SnapshotOptions) (now sight, index git.Index, err error) {
	if w.isolated() {
		return lookInto(ctx, w.private, st.Latest.Head, o)
	}
	index, err = w.private.UsersIndex()
	if err == nil {
		now.Snapshot, err = index.Snapshot(ctx, o)
	}
	return now, index, err
}

// lookInto looks at a private repository. If its agent has deleted the git folder, it counts as being at lastHead.
func lookInto(
	ctx context.Context, r private.Repository, lastHead string, o git.SnapshotOptions,
) (now sight, index git.Index, err error) {
	now.mirrored, err = r.Mirrored()
	if err != nil {
		return now, index, err
	}
	agent, err := r.OpenAgent()
	switch {
	case errors.Is(err, private.ErrNoFolder):
		now.Head = lastHead
		index, err = r.LastIndex()
	case err == nil:
		defer agent.Close()
		now.readPosition(agent)
		index, err = agent.Index(ctx)
	}
	if err == nil {
		now.Snapshot, err = index.Snapshot(ctx, o)
	}
	return now, index, err
}

func (s *sight) readPosition(agent private.Agent) {
	s.Position = agent.Position()
	for name, object := range s.Refs {
		_, usersToo := s.mirrored.Refs[name]
		isSharedRemote := usersToo && strings.HasPrefix(name, "refs/remotes/")
		if isSharedRemote && s.mirrored.Owns(name, object) && !agent.Pushed(name) {
			s.fetched = append(s.fetched, object)
		}
	}
}

// ignores reports whether a file is there but ignored, alone or with its folder.
func (s sight) ignores(file string) bool {
	covers := func(ignored string) bool {
		return ignored == file || (strings.HasSuffix(ignored, "/") && strings.HasPrefix(file, ignored))
	}
	return slices.ContainsFunc(s.Ignored, covers)
}

// users lists the commits that are known to be the user's.
func (s sight) users() []string { return slices.Concat(s.mirrored.Seen, s.fetched) }

// sideRefs lists the branches, tags and stash that the agent has made or moved, but for the branch that it is on.
func (s sight) sideRefs() (names []string) {
	for name, object := range s.Refs {
		if name != s.Branch && !strings.HasPrefix(name, "refs/remotes/") && s.mirrored.Owns(name, object) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// ownWork tells the session's own changes from the rest of what is in sight.
func (w *Work) ownWork(ctx context.Context, history ownwork.History, now sight) (*ownwork.Work, error) {
	return ownwork.Find(ctx, w.objects, history, now.session())
}

func (s sight) session() ownwork.Session {
	return ownwork.Session{Head: s.Head, Files: s.Tree, Stash: s.Refs["refs/stash"], Users: s.users()}
}

// survey is look and ownWork, against the user's latest commit.
func (w *Work) survey(ctx context.Context, st *state) (now sight, own *ownwork.Work, err error) {
	follow := func() error { return w.follow(ctx, st) }
	look := func() (err error) {
		now, err = w.look(ctx, st)
		return err
	}
	if err := parallel.All(follow, look); err != nil {
		return now, nil, err
	}
	own, err = w.ownWork(ctx, st.History, now)
	return now, own, err
}

// mentionLarge tells the person, once for each, of the files that make every snapshot slow.
func (w *Work) mentionLarge(st *state, large []string) {
	fresh := slices.DeleteFunc(slices.Clone(large), func(path string) bool { return slices.Contains(st.Large, path) })
	if len(fresh) > 0 {
		st.Large = append(st.Large, fresh...)
		w.Notify(fmt.Sprintf("checkpoints store every version of %s (over %d MB, neither tracked nor ignored); "+
			"add that to .gitignore to save time and disk", prose.List(fresh), git.LargeFile>>20))
	}
}
