package commands

import (
	"cmp"
	"os"
	goruntime "runtime"
	"slices"
	"sync"
	"time"

	"meltemi/commands/view"
	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// defaultPruneAge is how long a session must have lain unused before `prune` takes it.
const defaultPruneAge = "30d"

func pruneVerb() *Verb {
	return Define(Spec{
		Name: "prune", Summary: "Delete old ended sessions, with their logs and checkpoints",
		Help: "A session that is open, or has work that has not been landed, is never pruned. `usage` counts " +
			"only the logs that remain.",
		Examples: []string{"prune", "prune --older-than 7d --all --yes"},
	}, prune, showPruned)
}

type pruneParams struct {
	// OlderThan is text, since a Duration of zero could not be told from none.
	OlderThan string `json:"older_than,omitzero" help:"how long a session must have lain unused; 30d by default, 0 for any"`
	All       bool   `json:"all,omitzero" help:"those of every project"`
	Confirm
}

// PrunedSession is a session that `prune` takes, or keeps for a Reason.
type PrunedSession struct {
	OfSession
	Used  time.Time `json:"last_used"`
	Bytes int64     `json:"log_bytes"`
	// Ignored names the files, ignored by git, for which its worktree had been kept.
	Ignored []string `json:"ignored,omitempty"`
	Reason  string   `json:"reason,omitzero"`

	log  sessions.Log // empty if its process was killed before it had one
	site worktree.Site
	work *worktree.Work // nil if there is nothing in a repository to delete
}

// Pruned is the result of `prune`.
type Pruned struct {
	OlderThan string          `json:"older_than"`
	Sessions  []PrunedSession `json:"sessions"`
	Kept      []PrunedSession `json:"kept"`
	Preview
}

func prune(c *Call, p pruneParams) (Pruned, error) {
	if err := p.checkGiver(c, "prune sessions"); err != nil {
		return Pruned{}, err
	}
	r := Pruned{OlderThan: cmp.Or(p.OlderThan, defaultPruneAge)}
	var age runtime.Duration
	if err := age.Set(r.OlderThan); err != nil {
		return Pruned{}, c.Verb.misuse("older-than: %s", err)
	}
	var root string
	if !p.All {
		root = c.Daemon.Root(c.Dir)
	}
	old, err := oldSessions(c, root, time.Now().Add(-time.Duration(age)))
	if err != nil {
		return Pruned{}, err
	}
	var ids []string
	for _, s := range old {
		s.inspect(c)
		if s.Reason != "" {
			r.Kept = append(r.Kept, s)
		} else {
			r.Sessions = append(r.Sessions, s)
			ids = append(ids, s.Session)
		}
	}
	if !p.Yes {
		if len(ids) > 0 {
			r.Preview = Preview{
				Question: "Delete " + view.Count(len(ids), "session") + " for good?",
				Token:    digestOf(ids...),
			}
		}
		return r, c.Context.Err()
	}
	if err := p.consent().Holds(digestOf(ids...)); err != nil {
		return Pruned{}, err
	}
	worktree.Sweep(c.Daemon.Paths.Data)
	chosen := r.Sessions
	r.Sessions = nil
	for _, s := range chosen {
		if err := c.Context.Err(); err != nil {
			return r, fault.From(err).After(r)
		}
		if err := s.delete(c); err != nil {
			s.Reason = firstLineOf(err.Error())
			r.Kept = append(r.Kept, s)
		} else {
			r.Sessions = append(r.Sessions, s)
		}
	}
	return r, nil
}

// oldSessions lists the ended sessions of the project at root, or of all, that were last used before cutoff.
func oldSessions(c *Call, root string, cutoff time.Time) (old []PrunedSession, err error) {
	sites, err := worktree.Sites(c.Daemon.Paths.Data)
	if err != nil {
		return nil, err
	}
	logs, err := c.Daemon.Logs(root)
	if err != nil {
		return nil, err
	}
	unlogged := map[string]worktree.Site{}
	for _, site := range sites {
		unlogged[site.ID] = site
	}
	for _, stored := range logs {
		if info, err := os.Stat(string(stored.Log)); err == nil && info.ModTime().Before(cutoff) {
			old = append(old, PrunedSession{
				OfSession: OfSession{stored.ID, stored.Name},
				Used:      info.ModTime(),
				Bytes:     info.Size(),
				log:       stored.Log,
				site:      unlogged[stored.ID],
			})
		}
		delete(unlogged, stored.ID)
	}
	for _, site := range sites {
		if _, is := unlogged[site.ID]; is && (root == "" || site.Project == root) {
			old = append(old, PrunedSession{OfSession: OfSession{site.ID, site.Name}, site: site})
		}
	}
	return slices.DeleteFunc(old, func(s PrunedSession) bool { return c.Daemon.StateOf(s.Session, s.Name) != "" }), nil
}

// inspect sets the Reason to keep s, if there is one.
func (s *PrunedSession) inspect(c *Call) {
	switch {
	case s.site.ID == "":
		// With no record of what a worktree started from, it cannot be known to be empty.
		if header, err := s.log.Header(); err == nil && header.Worktree != nil {
			if _, err := os.Lstat(header.Tree); err == nil {
				s.Reason = "its worktree cannot be read"
			}
		}
	case !s.site.HasWorktree && !worktree.IsRepo(s.site.Project):
	default:
		var row WorktreeRow
		row, s.work = inspectWorktree(c, s.site)
		switch {
		case row.Error != nil:
			s.Reason = firstLineOf(row.Error.Message)
		case row.Unlanded:
			s.Reason = "unlanded: " + row.holding().Plain()
		}
		s.Ignored = row.Ignored
	}
}

// delete holds the log's lock, which a resume needs, so that none begins meanwhile.
func (s *PrunedSession) delete(c *Call) error {
	forget := func() error { return worktree.Abandon(c.Daemon.Paths.Data, s.Session) }
	if s.work != nil {
		forget = func() error { return s.work.Forget(c.Context) }
	}
	if s.log == "" {
		return forget()
	}
	log, err := os.Open(string(s.log))
	if err != nil {
		return err
	}
	release := sync.OnceFunc(func() { _ = claim.Close(log) })
	defer release()
	if err := cmp.Or(claim.TryLock(log), c.Daemon.CheckEnded(s.Session, s.Name)); err != nil {
		return err
	}
	if err := forget(); err != nil {
		return err
	}
	if goruntime.GOOS == "windows" { // which removes only closed files
		release()
	}
	return os.Remove(string(s.log))
}

func showPruned(console *Console, r Pruned) {
	out := console.Out
	var bytes int64
	var rows [][]any
	for _, s := range r.Sessions {
		var age, also string
		if !s.Used.IsZero() {
			age = view.Age(time.Since(s.Used))
		}
		if len(s.Ignored) > 0 {
			also = "ignored files: " + fault.List(s.Ignored)
		}
		bytes += s.Bytes
		if len(rows) < previewedFiles || also != "" {
			rows = append(rows, []any{view.Bold(s.Name), age, view.Dim(s.Session), view.Yellow(also)})
		}
	}
	total := view.Text(view.Count(len(r.Sessions), "session"))
	if bytes >= 1e6 {
		total += view.Sprintf(" (%d MB of logs)", bytes/1e6)
	}
	switch {
	case r.Question != "":
		out.Table([]string{"NAME", "UNUSED", "ID", "ALSO DELETES"}, rows)
		out.Line("%s would be deleted, with logs and checkpoints.", total)
	case len(r.Sessions) > 0:
		out.Line("%s pruned %s", view.Green("✓"), total)
	case len(r.Kept) > 0:
		out.Line("Nothing to prune.")
	default:
		out.Line("Nothing to prune: no ended session has been unused for %s (--older-than).", r.OlderThan)
	}
	for _, s := range r.Kept {
		out.Line("  kept %s (%s)", view.Bold(s.Name), s.Reason)
	}
}
