package worktree

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
	"meltemi/runtime/git"
	"meltemi/runtime/ownwork"
	"meltemi/sessions"
)

// announcement is a session's own changes as it last showed them to the project's other sessions.
type announcement struct {
	Name    string `json:"name"`
	Contest string `json:"contest,omitzero"`
	shift
	Paths []string `json:"paths"`

	own string
}

// announcementFile is in Meltemi's git folder while, and only while, the session is known to have changes.
const announcementFile = "changes.json"

func (w *Work) announcementPath() string { return filepath.Join(w.private.Own, announcementFile) }

func (w *Work) announce(ctx context.Context, st *state, own *ownwork.Work) error {
	changes, err := own.Changes(ctx)
	if err != nil || len(changes) == 0 {
		w.withdraw()
		return err
	}
	text, err := jsonx.Marshal(announcement{
		Name: w.Name, Contest: st.Contest, shift: shift{own.Base, own.Files}, Paths: git.Paths(changes),
	})
	if err != nil {
		return err
	}
	return fspath.Put(w.announcementPath(), string(text))
}

// announceNow is announce for the state that a worktree has just been put in.
func (w *Work) announceNow(ctx context.Context, st *state) error {
	now, err := w.recall(st.Latest)
	if err != nil {
		return err
	}
	own, err := w.ownWork(ctx, st.History, now)
	if err != nil {
		return err
	}
	return w.announce(ctx, st, own)
}

func (w *Work) withdraw() { _ = os.Remove(w.announcementPath()) }

// Rivals is the unlanded changes of a project's sessions, by the files that they touch.
type Rivals struct{ byPath map[string][]*announcement }

// Rivals reads what each session had changed when its last turn ended. It runs no git.
func (r *Repo) Rivals() *Rivals {
	rivals := &Rivals{map[string][]*announcement{}}
	ids, _ := fspath.Names(r.folders.own(""))
	slices.Sort(ids)
	for _, id := range ids {
		rival, err := readState[announcement](filepath.Join(r.folders.own(id), announcementFile))
		if err != nil {
			continue
		}
		rival.own = r.folders.own(id)
		for _, path := range rival.Paths {
			rivals.byPath[path] = append(rivals.byPath[path], rival)
		}
	}
	return rivals
}

// maxRivals is how many other sessions one is merged with, so that the cost of a listing follows its length.
const maxRivals = 5

// touching returns some of the sessions that have changed any of paths, and that are not passed over.
func (r *Rivals) touching(paths []string, passOver func(*announcement) bool) (found []*announcement) {
	for _, path := range paths {
		for _, rival := range r.byPath[path] {
			if len(found) == maxRivals {
				return found
			}
			if !passOver(rival) && !slices.Contains(found, rival) {
				found = append(found, rival)
			}
		}
	}
	return found
}

// foresee lists the conflicts that landing would meet: with the user's files, and after each rival had landed.
func (w *Work) foresee(
	ctx context.Context, st *state, now sight, own *ownwork.Work, rivals *Rivals,
) (clashes []sessions.Clash, err error) {
	changes, err := own.Changes(ctx)
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	paths, err := w.unresolved(ctx, st, now)
	if err == nil && len(paths) == 0 {
		paths, err = w.conflictsWithUser(ctx, own, changes)
	}
	if err != nil {
		return nil, err
	}
	if len(paths) > 0 {
		clashes = append(clashes, sessions.Clash{Paths: paths})
	}
	isNoRival := func(other *announcement) bool {
		return other.own == w.private.Own || (st.Contest != "" && other.Contest == st.Contest)
	}
	for _, rival := range rivals.touching(git.Paths(changes), isNoRival) {
		// One that is being pruned cannot be read, and is no rival.
		if paths, err := w.conflictsWithRival(ctx, own, rival); err == nil && len(paths) > 0 {
			clashes = append(clashes, sessions.Clash{With: rival.Name, Paths: paths})
		}
	}
	slices.SortFunc(clashes, func(a, b sessions.Clash) int { return cmp.Compare(a.With, b.With) })
	return clashes, nil
}

func (w *Work) conflictsWithUser(ctx context.Context, own *ownwork.Work, changes []git.Change) ([]string, error) {
	// Mostly the user has not touched these files, which is quicker to see than all of theirs.
	moved, err := w.objects.Surprises(ctx, changes)
	if err != nil || len(moved) == 0 {
		return nil, err
	}
	users, err := w.private.SnapshotUser(ctx, git.SnapshotOptions{PastLimit: git.TrackedOnly})
	if err != nil {
		return nil, err
	}
	merged, err := w.objects.Merge(ctx, own.Base, users.Tree, own.Files)
	return merged.Paths(), err
}

func (w *Work) conflictsWithRival(ctx context.Context, own *ownwork.Work, rival *announcement) ([]string, error) {
	both := w.objects.WithObjects(rival.own)
	landed, err := both.Merge(ctx, rival.From, own.Base, rival.To)
	if err != nil {
		return nil, err
	}
	merged, err := both.Merge(ctx, own.Base, landed.Tree, own.Files)
	return merged.Paths(), err
}
