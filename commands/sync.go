package commands

import (
	"fmt"

	"meltemi/commands/view"
	"meltemi/internal/prose"
	"meltemi/runtime"
	"meltemi/runtime/work"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

func syncVerb() *Verb {
	return Define(Spec{
		Name: "sync", Summary: "Bring your branch and files, as they are now, into a session", Yields: true,
		Help: "The session's own changes go on top. If they conflict, its agent gets a turn to resolve that. Your " +
			"own files are not touched, and `revert` undoes it. The exit status is 1 if conflicts remain.",
		Examples: []string{"sync api", "sync api --no-agent"},
		Watch:    WatchTurn,
		Access:   OwnSessionAndProcess,
	}, syncSession, showSynced)
}

type syncParams struct {
	SessionArg
	NoAgent bool `json:"no_agent,omitzero" help:"leave any conflicts in the session's files"`
	runtime.Resumption
}

func syncSession(c *Call, p syncParams) (work.Synced, error) {
	session, err := c.find(p.Session)
	if err != nil {
		return work.Synced{}, err
	}
	ask := func(prompt string) (sessions.Result, error) {
		return runtime.Use(session, func(session runtime.Handle) (sessions.Result, error) {
			return session.Prompt(c.Context, runtime.PromptRequest{Prompt: prompt, Resumption: p.Resumption})
		})
	}
	if p.NoAgent {
		ask = nil
	}
	return c.Daemon.Files.Sync(c.Context, session.Found().Header, c.Say, ask)
}

func showSynced(console *Console, r work.Synced) {
	out := console.Out
	name := view.Bold(r.Name)
	ref := console.referTo(r.OfSession)
	switch {
	case r.GoesOn():
		out.Line("%s conflicts with %s in %s; its agent is resolving that.", name, view.Bold(r.Branch),
			prose.List(r.Conflicts))
	case len(r.Unresolved) > 0:
		out.Line("%s %s has conflicts with %s in %s", view.Red("✗"), name, view.Bold(r.Branch),
			prose.List(r.Unresolved))
		out.Line("  %s", view.Dim(fmt.Sprintf("sync %s has its agent resolve them · open %[1]s lets you", ref)))
	case len(r.Conflicts) > 0:
		out.Line("%s synced %s with %s; its agent resolved %s", view.Green("✓"), name, view.Bold(r.Branch),
			prose.List(r.Conflicts))
	case r.Undo == 0:
		out.Line("%s is up to date with %s.", name, view.Bold(r.Branch))
	default:
		out.Line("%s %s", view.Green("✓"), view.Join(", ", view.Sprintf("synced %s with %s", name, view.Bold(r.Branch)),
			view.Changes(worktree.ChangesOf(r.Stat, false))))
	}
	if r.Undo > 0 && len(r.Conflicts) > 0 {
		out.Line("  %s", view.Dim(fmt.Sprintf("revert %s %d goes back to before the sync", ref, r.Undo)))
	}
}

// referTo returns the word with which the reader reaches a session.
func (c *Console) referTo(session work.OfSession) string {
	return c.refer.To(&sessions.Result{Name: session.Name, Session: session.Session})
}
