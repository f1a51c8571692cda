package commands

import (
	"strings"

	"meltemi/commands/view"
	"meltemi/runtime"
	"meltemi/sessions"
	"meltemi/sessions/grant"
)

func grantVerb() *Verb {
	return Define(Spec{
		Name: "grant", Summary: "Widen a session's sandbox, or list what it has been granted", Yields: true,
		Help: "A grant holds at once, and is kept on resume. A THING is a path that starts with /, ~/ or ./, a host, " +
			":PORT for a port of yours, env:NAME, tool:NAME, agent:NAME, or a bundle: " +
			strings.Join(grant.BundleNames(), ", ") + ".",
		Examples: []string{
			"grant api", "grant api :5432", "grant api ~/data --write", "grant api gh --always",
			"grant api example.com --revoke",
		},
		Access: Person,
	}, onSession(func(c *Call, s runtime.Handle, p grantParams) (runtime.Grants, error) {
		return s.Grant(c.Context, p.GrantRequest)
	}), showGrants)
}

type grantParams struct {
	SessionArg
	runtime.GrantRequest
}

func showGrants(console *Console, g runtime.Grants) {
	out := console.Out
	switch {
	case len(g.Added) > 0:
		showAdded(out, g)
	case len(g.Revoked) > 0:
		out.Line("%s may no longer %s.", view.Bold(g.Name), view.Things(g.Revoked))
		out.Line("%s", view.Dim("What it has open already stays open until it is closed."))
	case len(g.Granted)+len(g.Standing) == 0:
		out.Line("%s has been granted nothing beyond its sandbox.", view.Bold(g.Name))
	default:
		var rows [][]any
		for _, thing := range g.Granted.Without(g.Standing...) {
			rows = append(rows, []any{view.Visible(string(thing)), "this session", view.Visible(thing.Describe())})
		}
		for _, thing := range g.Standing {
			rows = append(rows, []any{view.Visible(string(thing)), "every session", view.Visible(thing.Describe())})
		}
		out.Table([]string{"GRANT", "FOR", "IT MAY"}, rows)
	}
	if len(g.Added)+len(g.Revoked) == 0 {
		out.Line("%s", view.Dim(view.Sprintf("Its /tmp is %s", view.ShortPath(g.Temporary))))
	}
}

func showAdded(out *view.Stream, g runtime.Grants) {
	things := sessions.Things(g.Added)
	out.Line("%s may now %s.", view.Bold(g.Name), view.Things(things))
	if warnings := view.WaysOut(g.Added); warnings != "" {
		out.Line("%s", warnings)
	}
	if len(things.Values(grant.Variable)) > 0 {
		out.Line("%s", view.Dim("A running agent's bash and zsh get it at once, and all else on resume."))
	}
}
