package commands

import (
	"meltemi/commands/view"
	"meltemi/runtime"
	"meltemi/sessions"
)

func trayVerbs() []*Verb {
	return []*Verb{
		Define(Spec{
			Name: "pending", Summary: "List the requests that wait for a person, in any terminal",
			Examples: []string{"pending", "pending --json"},
		}, func(c *Call, _ Done) ([]sessions.Request, error) { return c.Daemon.Pending() }, showPending),
		Define(Spec{
			Name: "allow", Summary: "Grant a request, or answer an agent's question",
			Examples: []string{"allow 7", "allow 7 --always", "allow 8 PostgreSQL"},
		}, func(c *Call, p allowParams) (Answered, error) { return atAsker(c, p.ID, p, allow) }, showAnswered),
		Define(Spec{
			Name: "deny", Summary: "Refuse a request",
			Examples: []string{"deny 7", `deny 7 --reason "not on main"`},
		}, func(c *Call, p denyParams) (Answered, error) { return atAsker(c, p.ID, p, deny) }, showAnswered),
	}
}

func showPending(console *Console, pending []sessions.Request) {
	if len(pending) == 0 {
		console.Err.Line("%s", view.Dim("No request is waiting."))
	}
	for i := range pending {
		console.Out.Print(view.Request(&pending[i]))
	}
}

type allowParams struct {
	ID      int      `json:"id" arg:"ID" help:"the request's number" complete:"request"`
	Answers []string `json:"answers,omitempty" arg:"[ANSWER...]" help:"for a question: a value, or NAME=VALUE for each field"`
	Always  bool     `json:"always,omitzero" help:"also save a rule that allows exactly this, in this project"`
}

type denyParams struct {
	ID     int    `json:"id" arg:"ID" help:"the request's number" complete:"request"`
	Reason string `json:"reason,omitzero" help:"why, for the log"`
}

// Answered is the result of `allow` and `deny`.
type Answered struct {
	ID      int              `json:"id"`
	Session string           `json:"session"`
	Title   string           `json:"title"`
	Outcome sessions.Outcome `json:"outcome"`
}

// atAsker runs answer in the process where request id waits.
func atAsker[P any](c *Call, id int, p P, answer func(*Call, *sessions.Session, P) (Answered, error)) (Answered, error) {
	if c.Shell != nil {
		if err := c.Shell.Shown(id); err != nil {
			return Answered{}, err
		}
	}
	found, err := c.Daemon.Asker(id)
	if err != nil {
		return Answered{}, err
	}
	return viaOwner(c, found, p, func(c *Call, found runtime.Found, p P) (Answered, error) {
		if found.Local == nil {
			return Answered{}, sessions.NotPending(id)
		}
		return answer(c, found.Local, p)
	})
}

func allow(_ *Call, s *sessions.Session, p allowParams) (Answered, error) {
	d, err := s.Allow(p.ID, p.Answers)
	return Answered{ID: p.ID, Session: s.Header().ID, Title: d.Title, Outcome: d.Outcome}, err
}

func deny(_ *Call, s *sessions.Session, p denyParams) (Answered, error) {
	d, err := s.Deny(p.ID, p.Reason)
	return Answered{ID: p.ID, Session: s.Header().ID, Title: d.Title, Outcome: d.Outcome}, err
}

func showAnswered(console *Console, a Answered) {
	if !console.InShell { // the shell shows the decision as it is logged
		console.Out.Line("%s %d: %s", a.Outcome, a.ID, view.Visible(a.Title).Fit(200))
	}
	showSaved(console.Out, a)
}

// showSaved says what rule an answer saved, or why it saved none.
func showSaved(*view.Stream, Answered) {}
