package commands

import (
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
			Access:   Anyone,
		}, func(c *Call, _ Done) ([]sessions.Request, error) { return c.Daemon.Store.Pending(c.Root()) }, showPending),
		Define(Spec{
			Name: "allow", Summary: "Grant a request, or answer an agent's question",
			Help: "The agent is always told to allow it once. With --always or --session, Meltemi answers the same " +
				"request itself from then on. If an ask rule, a hook or a guarded file caused the question, it is " +
				"allowed once and nothing is saved.",
			Examples: []string{
				"allow 7", "allow 7 --always", `allow 7 --always --rule "go test"`, "allow 8 PostgreSQL",
			},
			Access: Person,
		}, allow, showAnswered),
		Define(Spec{
			Name: "deny", Summary: "Refuse a request",
			Examples: []string{"deny 7", `deny 7 --reason "not on main"`},
			Access:   Person,
		}, deny, showAnswered),
		grantVerb(),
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

func allow(c *Call, r runtime.AllowRequest) (none runtime.Answered, err error) {
	switch {
	case r.Always && r.Session:
		return none, c.Verb.misuse("--always and --session exclude each other")
	case r.Rule != "" && !r.Always && !r.Session:
		return none, c.Verb.misuse("--rule needs --always or --session")
	}
	return onAsker(c, r.ID, func(asker runtime.Handle) (runtime.Answered, error) { return asker.Allow(c.Context, r) })
}

func deny(c *Call, r runtime.DenyRequest) (runtime.Answered, error) {
	return onAsker(c, r.ID, func(asker runtime.Handle) (runtime.Answered, error) { return asker.Deny(c.Context, r) })
}

// onAsker gives answer the session on which a request waits.
func onAsker(c *Call, request int, answer func(runtime.Handle) (runtime.Answered, error)) (runtime.Answered, error) {
	asker, err := c.Daemon.FindAsker(&c.Caller, request)
	if err != nil {
		return runtime.Answered{}, err
	}
	return runtime.Use(asker, answer)
}

func showAnswered(console *Console, a runtime.Answered) {
	shownAsLogged := console.Follows != nil && console.Follows(a.Session)
	if !shownAsLogged {
		console.Out.Line("%s %d: %s", a.Outcome, a.ID, view.Visible(a.Title).Fit(200))
	}
	showSaved(console.Out, a)
}

// showSaved says what rule an answer saved, or why it saved none.
func showSaved(out *view.Stream, a runtime.Answered) {
	if len(a.Things) > 0 && a.Always {
		out.Line("Every session of this project may now %s.", view.Things(a.Things))
	}
	switch {
	case a.Unsaved != "" && len(a.Things) > 0:
		out.Line("%s %s", view.Yellow("No rule was saved:"), view.Visible(a.Unsaved))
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
