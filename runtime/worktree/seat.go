package worktree

import (
	"cmp"
	"context"
	"os"
	"slices"

	"meltemi/runtime/git"
	"meltemi/runtime/private"
)

// seat is a rearrangement of a worktree that has been decided. It ends with the files of the state's Latest.
type seat struct {
	// Staged is the tree for the agent's index, whose HEAD then goes to Latest's. If it is empty, only the
	// files are put back.
	Staged    string         `json:"staged,omitzero"`
	Conflicts []git.Conflict `json:"conflicts,omitempty"`
}

// reseating says how to put a worktree in another state.
type reseating struct {
	seat
	to moment
	// reason, if set, is that of a checkpoint of what is replaced. One is also taken for an ignored file.
	reason string
	// decide makes the changes to the state that belong with the new seat, so that both are saved at once.
	decide func(now sight) error
}

// reseat rearranges a worktree, and returns the checkpoint that undoes it, if any.
func (w *Work) reseat(ctx context.Context, st *state, r reseating) (undo int, err error) {
	ctx = context.WithoutCancel(ctx)
	now, index, err := w.lookOnDisk(ctx, st)
	defer index.Discard()
	if err != nil {
		return 0, err
	}
	from, to, err := w.route(ctx, st, now.Tree, r.to.Files)
	if err != nil {
		return 0, err
	}
	if r.reason != "" || from != now.Tree {
		undo = st.addCheckpoint(moment{now.Head, from}, Checkpoint{Reason: cmp.Or(r.reason, BeforeSync)})
	}
	if r.decide != nil {
		if err := r.decide(now); err != nil {
			return 0, err
		}
	}
	st.Latest = r.to
	st.Seat = &r.seat
	if err := w.save(st); err != nil {
		return 0, err
	}
	return undo, w.takeSeat(ctx, st, index, to)
}

// route is git's Route, with the files that came by .worktreeinclude staying like any that are ignored, even
// if the agent has committed them.
func (w *Work) route(ctx context.Context, st *state, snapshot, tree string) (from, to string, err error) {
	from, to, err = w.files.Route(ctx, snapshot, tree)
	if err != nil || len(st.Included) == 0 {
		return from, to, err
	}
	changes, err := w.objects.Changes(ctx, from, to)
	if err != nil {
		return "", "", err
	}
	leaving := slices.DeleteFunc(changes, func(ch git.Change) bool { return !ch.New.Absent() })
	to, err = w.objects.Edited(ctx, to, git.Undoing(git.Only(leaving, st.Included)))
	return from, to, err
}

// resumeSeat finishes a rearrangement that was cut short. Someone may have edited the files since, so
// they are checkpointed first.
func (w *Work) resumeSeat(ctx context.Context, st *state) error {
	if st.Seat == nil {
		return nil
	}
	if !w.onDisk(st) {
		st.Seat = nil
		if err := w.private.RestoreAgent(); err != nil {
			return err
		}
		return w.save(st)
	}
	now, index, err := w.lookOnDisk(ctx, st)
	defer index.Discard()
	if err != nil {
		return err
	}
	from, to, err := w.route(ctx, st, now.Tree, st.Latest.Files)
	if err != nil {
		return err
	}
	if from != to {
		st.addCheckpoint(moment{st.Latest.Head, from}, Checkpoint{Reason: BeforeRestore})
	}
	if err := w.save(st); err != nil {
		return err
	}
	return w.takeSeat(ctx, st, index, to)
}

// takeSeat carries out the state's seat. index holds the files as they are, and files is the tree that
// they become: Latest's, with any that only it ignores.
func (w *Work) takeSeat(ctx context.Context, st *state, index git.Index, files string) error {
	if err := index.CheckOutWork(ctx, files, st.History.Start.Head.Tree); err != nil {
		return err
	}
	if err := w.private.RestoreAgent(); err != nil {
		return err
	}
	if err := os.MkdirAll(w.Dir, 0o777); err != nil {
		return err
	}
	if st.Seat.Staged != "" {
		if err := w.seatAgent(ctx, st, index, files); err != nil {
			return err
		}
	}
	st.Seat = nil
	return w.save(st)
}

func (w *Work) seatAgent(ctx context.Context, st *state, index git.Index, files string) error {
	agent, err := w.openMended(ctx, st)
	if err != nil {
		return err
	}
	defer agent.Close()
	_, submodules, err := index.List(ctx)
	if err != nil {
		return err
	}
	if err := w.stage(ctx, index, files, st.Latest.Files, st.Seat.Staged); err != nil {
		return err
	}
	if err := index.MarkConflicts(ctx, st.Seat.Conflicts); err != nil {
		return err
	}
	if err := agent.ShowObjects(); err != nil {
		return err
	}
	if err := giveIndex(w.private, agent, index); err != nil {
		return err
	}
	if err := w.moveHead(ctx, st, agent); err != nil {
		return err
	}
	return w.fillSubmodules(ctx, st, w.private, st.Latest.Files, submodules)
}

// stage turns an index that holds the tree has into one of staged. The ignored files and the submodules
// of wanted stay in it, since a snapshot would otherwise miss them.
func (w *Work) stage(ctx context.Context, index git.Index, has, wanted, staged string) error {
	unstaged, err := w.objects.Changes(ctx, has, staged)
	if err != nil {
		return err
	}
	added, err := w.objects.Changes(ctx, staged, wanted)
	if err != nil {
		return err
	}
	added = slices.DeleteFunc(added, func(ch git.Change) bool { return !ch.Old.Absent() })
	forced, err := w.files.Ignored(ctx, git.Paths(added))
	if err != nil {
		return err
	}
	for _, ch := range added {
		if ch.New.IsSubmodule() {
			forced = append(forced, ch.Path)
		}
	}
	return index.SetEntries(ctx, git.Without(unstaged, forced))
}

// moveHead puts the agent at Latest's commit. It stays on a branch of its own, and otherwise goes back to
// the session's, so that the user's branches can go on following the user.
func (w *Work) moveHead(ctx context.Context, st *state, agent private.Agent) error {
	now, err := w.recall(st.Latest)
	if err != nil {
		return err
	}
	now.Position = agent.Position()
	users, isUsers := now.mirrored.Refs[now.Branch]
	if now.Branch != "" && !isUsers {
		return agent.SetHead(now.Branch, st.Latest.Head)
	}
	if left := now.Refs[w.branchRef()]; left != "" {
		lost, err := w.objects.Reachable(ctx, []string{left}, st.accountedFor(now))
		if err == nil && len(lost) > 0 {
			err = agent.SetRef(w.branchRef()+"-"+left[:7], left)
		}
		if err != nil {
			return err
		}
	}
	if err := agent.SetHead(w.branchRef(), st.Latest.Head); err != nil || !isUsers {
		return err
	}
	return agent.SetRef(now.Branch, users)
}
