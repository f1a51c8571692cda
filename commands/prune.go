package commands

import (
	"cmp"
	"time"

	"meltemi/commands/view"
	"meltemi/internal/consent"
	"meltemi/internal/prose"
	"meltemi/runtime/work"
)

// defaultPruneAge is how long a session must have lain unused before `prune` takes it.
const defaultPruneAge = "30d"

func pruneVerb() *Verb {
	return Define(Spec{
		Name: "prune", Summary: "Delete old ended sessions, with their logs and checkpoints",
		Help: "A session that is open, or has work that has not been landed, is never pruned. `usage` counts " +
			"only the logs that remain. The spare tree that makes a session's start quick goes too.",
		Examples: []string{"prune", "prune --older-than 7d --all --yes"},
		Access:   Anyone,
	}, func(c *Call, p pruneParams) (work.Pruned, error) {
		return c.Daemon.Files.Prune(c.Context, c.rootUnless(p.All), cmp.Or(p.OlderThan, defaultPruneAge), p.Confirm)
	}, showPruned)
}

type pruneParams struct {
	// OlderThan is text, since a Duration of zero could not be told from none.
	OlderThan string `json:"older_than,omitzero" help:"how long a session must have lain unused; 30d by default, 0 for any"`
	All       bool   `json:"all,omitzero" help:"those of every project"`
	consent.Confirm
}

func showPruned(console *Console, r work.Pruned) {
	out := console.Out
	var bytes int64
	var rows [][]any
	for _, s := range r.Sessions {
		var age, also string
		if !s.Used.IsZero() {
			age = view.Age(time.Since(s.Used))
		}
		if len(s.Ignored) > 0 {
			also = "ignored files: " + prose.List(s.Ignored)
		}
		showNotices(console, s.Notices)
		bytes += s.Bytes
		if len(rows) < previewedFiles || also != "" {
			rows = append(rows, []any{view.Bold(s.Name), age, view.Dim(s.Session), view.Yellow(also)})
		}
	}
	total := view.Text(prose.Count(len(r.Sessions), "session"))
	if bytes >= 1e6 {
		total += view.Sprintf(" (%d MB of logs)", bytes/1e6)
	}
	switch {
	case len(r.Sessions) == 0 && len(r.Spares) > 0:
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
	switch spares := prose.Count(len(r.Spares), "spare tree"); {
	case len(r.Spares) == 0:
	case r.Question != "":
		out.Line("%s would be deleted; the next session then starts more slowly.", spares)
	default:
		out.Line("%s deleted %s", view.Green("✓"), spares)
	}
	for _, s := range r.Kept {
		out.Line("  kept %s (%s)", view.Bold(s.Name), s.Reason)
	}
}
