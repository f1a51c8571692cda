package sandbox

import (
	"strings"

	"meltemi/internal/prose"
)

// briefing tells an agent what it would otherwise have to find out by failing.
func (r *Run) briefing() string {
	lines := []string{
		"You work in Meltemi's sandbox, on your own copy of the project and its git repository, at the usual path.",
		"Only the project and /tmp keep what you write. Elsewhere, files are read-only or your changes stay private, " +
			"and the user's keys and logins are hidden. sudo does not work.",
		"Programs reach the network through the proxy in HTTPS_PROXY, or at ports 80 and 443. The user is asked " +
			"about a new host, and about a port of theirs on localhost. A server that you start is yours alone, " +
			"and the user is shown its address.",
		"If the sandbox blocks something that you need, do not work around it. Tell the user, who can run `" +
			r.GrantCommand() + " THING` with a path, write:PATH, a host, :PORT, env:NAME, or a tool's login, such " +
			"as git, gh, ssh, docker or aws.",
	}
	if len(r.withheld) > 0 {
		lines = append(lines, "These variables are withheld: "+prose.List(r.withheld)+".")
	}
	return strings.Join(lines, "\n")
}
