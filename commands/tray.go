package commands

import (
	"slices"
	"strings"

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
			Help: "The agent is always told to allow it once. With --always or --session, Meltemi answers the same " +
				"request itself from then on. If an ask rule, a hook or a guarded file caused the question, it is " +
				"allowed once and nothing is saved.",
			Examples: []string{
				"allow 7", "allow 7 --always", `allow 7 --always --rule "go test"`, "allow 8 PostgreSQL",
			},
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
	Session bool     `json:"session,omitzero" help:"also allow exactly this for as long as the session is open"`
	Rule    string   `json:"rule,omitzero" help:"a wider rule to keep instead: a command's leading words, a glob or a host"`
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
	runtime.Grant
}

// atAsker runs answer in the process where request id waits.
func atAsker[P any](
	c *Call, id int, p P, answer func(*Call, *sessions.Session, P) (Answered, error),
) (Answered, error) {
	if err := c.CheckPerson("answer a request"); err != nil {
		return Answered{}, err
	}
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

// allow keeps its rule before it answers, so that the agent's very next request meets the rule.
func allow(c *Call, s *sessions.Session, p allowParams) (Answered, error) {
	a := Answered{ID: p.ID, Session: s.Header().ID}
	switch {
	case p.Always && p.Session:
		return a, c.Verb.misuse("--always and --session exclude each other")
	case p.Always || p.Session:
		if err := keepGrant(c, s, p, &a.Grant); err != nil {
			return a, err
		}
	case p.Rule != "":
		return a, c.Verb.misuse("--rule needs --always or --session")
	}
	d, err := s.Allow(p.ID, p.Answers)
	a.Title = d.Title
	a.Outcome = d.Outcome
	return a, err
}

func keepGrant(c *Call, s *sessions.Session, p allowParams, grant *runtime.Grant) (err error) {
	pending := s.Pending()
	i := slices.IndexFunc(pending, func(r sessions.Request) bool { return r.ID == p.ID })
	switch {
	case i < 0:
		return sessions.NotPending(p.ID)
	case len(p.Answers) > 0 && pending[i].Call != nil:
		return c.Verb.misuse("request %d is no question; a wider rule goes after --rule", p.ID)
	}
	*grant, err = c.Daemon.PlanGrant(c.Context, s, &pending[i], p.Rule)
	if err != nil || len(grant.Rules) == 0 {
		return err
	}
	if p.Session {
		c.Daemon.GrantForSession(s, grant)
		return nil
	}
	return c.Daemon.GrantAlways(s, grant)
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
func showSaved(out *view.Stream, a Answered) {
	switch {
	case a.Unsaved != "":
		out.Line("%s %s", view.Yellow("Allowed once, and nothing was saved:"), view.Visible(a.Unsaved))
	case a.File != "":
		out.Line("Saved in %s:", a.File)
	case len(a.Rules) > 0:
		out.Line("In force until the session closes:")
	}
	for _, rule := range a.Rules {
		out.Line("%s", view.Dim(view.Visible(strings.TrimSpace(rule.TOML()))).Indent("  "))
	}
}
