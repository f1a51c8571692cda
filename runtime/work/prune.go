package work

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"meltemi/internal/consent"
	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/prose"
	"meltemi/runtime/store"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// PrunedSession is a session that `prune` takes, or keeps for a Reason.
type PrunedSession struct {
	OfSession
	Used  time.Time `json:"last_used"`
	Bytes int64     `json:"log_bytes"`
	// Ignored names the files, ignored by git, for which its worktree had been kept.
	Ignored []string `json:"ignored,omitempty"`
	Reason  string   `json:"reason,omitzero"`
	// Notices say what went wrong with the tear-down command.
	Notices []string `json:"notices,omitempty"`

	log   sessions.Log   // empty if its process was killed before it had one
	place worktree.Place // zero if nothing records its files
	work  *worktree.Work // nil if there is nothing in a repository to delete
}

// Pruned is the result of `prune`.
type Pruned struct {
	OlderThan string          `json:"older_than"`
	Sessions  []PrunedSession `json:"sessions"`
	Kept      []PrunedSession `json:"kept"`
	// Spares are the folders of the trees that were made ahead.
	Spares []string `json:"spares,omitempty"`
	consent.Preview
}

// Prune deletes the ended sessions of the project at root, or of all if that is empty, that have lain
// unused for olderThan and hold no unlanded work.
func (f *Files) Prune(ctx context.Context, root, olderThan string, confirm consent.Confirm) (Pruned, error) {
	var age duration.Duration
	if err := age.Set(olderThan); err != nil {
		return Pruned{}, fault.Usage.Errorf("older-than: %w", err).Try("give a number and a unit, or 0 for any age")
	}
	old, err := f.oldSessions(root, time.Now().Add(-time.Duration(age)))
	if err != nil {
		return Pruned{}, err
	}
	r := Pruned{OlderThan: olderThan, Spares: worktree.Spares(f.Store.Paths, root)}
	var ids []string
	var repos openRepos
	for _, s := range old {
		f.findReasonToKeep(ctx, &s, &repos)
		if r.sort(s) {
			ids = append(ids, s.Session)
		}
	}
	token := consent.Token(ids...)
	if !confirm.Yes {
		r.Preview = r.preview(token)
		return r, ctx.Err()
	}
	if err := confirm.Holds(token); err != nil {
		return Pruned{}, err
	}
	defer f.Store.SweepLedgers()
	chosen := r.Sessions
	r.Sessions = nil
	for _, s := range chosen {
		if err := ctx.Err(); err != nil {
			return r, fault.From(err).After(r)
		}
		if err := f.delete(ctx, &s); err != nil {
			s.Reason = prose.FirstLine(err.Error())
		}
		r.sort(s)
	}
	for _, spare := range r.Spares {
		err = errors.Join(err, worktree.RemoveSpare(ctx, f.Store.Paths, spare))
	}
	return r, errors.Join(err, worktree.Sweep(f.Store.Paths))
}

func (r *Pruned) preview(token string) consent.Preview {
	switch {
	case len(r.Sessions) > 0:
		question := "Delete " + prose.Count(len(r.Sessions), "session") + " for good?"
		return consent.Preview{Question: question, Token: token}
	case len(r.Spares) > 0:
		return consent.Preview{Question: "Delete " + prose.Count(len(r.Spares), "spare tree") + "?", Token: token}
	}
	return consent.Preview{}
}

// sort lists s as kept if there is a reason to, and reports whether it goes.
func (r *Pruned) sort(s PrunedSession) (goes bool) {
	if s.Reason != "" {
		r.Kept = append(r.Kept, s)
		return false
	}
	r.Sessions = append(r.Sessions, s)
	return true
}

// oldSessions lists the ended sessions that were last used before cutoff.
func (f *Files) oldSessions(root string, cutoff time.Time) (old []PrunedSession, err error) {
	places, unreadPlaces := worktree.Places(f.Store.Paths)
	logs, unreadLogs := f.Store.Logs(root)
	live, unreadLive := f.Store.Live()
	if err := cmp.Or(unreadPlaces, unreadLogs, unreadLive); err != nil {
		return nil, err
	}
	unlogged := map[string]worktree.Place{}
	for _, place := range places {
		unlogged[place.ID] = place
	}
	for _, stored := range logs {
		if info, err := os.Stat(string(stored.Log)); err == nil && info.ModTime().Before(cutoff) {
			old = append(old, PrunedSession{
				OfSession: OfSession{Session: stored.ID, Name: stored.Name},
				Used:      info.ModTime(),
				Bytes:     info.Size(),
				log:       stored.Log,
				place:     unlogged[stored.ID],
			})
		}
		delete(unlogged, stored.ID)
	}
	for _, place := range places {
		if _, isUnlogged := unlogged[place.ID]; isUnlogged && isOf(root, place) {
			old = append(old, PrunedSession{OfSession: OfSession{Session: place.ID, Name: place.Name}, place: place})
		}
	}
	return slices.DeleteFunc(old, func(s PrunedSession) bool {
		return slices.ContainsFunc(live, func(l store.Live) bool { return l.Session == s.Session })
	}), nil
}

func (f *Files) findReasonToKeep(ctx context.Context, s *PrunedSession, repos *openRepos) {
	if s.place.ID == "" {
		// With no record of what a worktree started from, it cannot be known to be empty.
		if header, err := s.log.Header(); err == nil && header.Worktree != nil && fspath.Exists(header.Tree) {
			s.Reason = "its worktree cannot be read"
		}
		return
	}
	if !s.place.HasWorktree && !worktree.IsRepo(s.place.Project) {
		return
	}
	var row WorktreeRow
	row, s.work = f.inspect(ctx, s.place, repos, false)
	s.Ignored = row.Ignored
	if row.Error != nil {
		s.Reason = prose.FirstLine(row.Error.Message)
	} else if row.Unlanded {
		s.Reason = "unlanded: " + row.Holding()
	}
}

func (f *Files) delete(ctx context.Context, s *PrunedSession) error {
	forget := func() error {
		if s.work != nil {
			s.work.Notify = func(text string) { s.Notices = append(s.Notices, text) }
			return s.work.Forget(ctx)
		}
		return worktree.Abandon(f.Store.Paths, s.place)
	}
	if s.log == "" {
		return forget()
	}
	return store.Delete(s.log, func() error {
		// A resume claims the name before it takes the log.
		if header, err := s.log.Header(); err == nil {
			if err := f.requireEnded(placeOf(header)); err != nil {
				return err
			}
		}
		return forget()
	})
}
