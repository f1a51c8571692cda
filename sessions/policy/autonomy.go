package policy

import (
	"strings"

	"meltemi/fleet/autonomy"
	"meltemi/sessions/dialect"
)

// The sources of verdicts that no rule or hook gave, beside "autonomy LEVEL".
const (
	SourceReadOnly    = "autonomy " + string(autonomy.ReadOnly)
	SourceRead        = "built-in read"
	SourceBookkeeping = "bookkeeping"
	SourceGuarded     = "guarded file"
	SourceSecret      = "secret file"
	SourceCarried     = "uncommitted files"
	SourceOpaque      = "cannot be analysed"
)

// Reads reports whether the action changes nothing: a read, a built-in read command or bookkeeping.
func (a *Action) Reads() bool {
	switch a.Kind {
	case Execute:
		return !a.Opaque && a.cmd != nil && a.cmd.reads
	case Other:
		return dialect.IsBookkeeping(a.Tool)
	}
	return a.Kind == Read
}

// mayEdit reports whether the action could change its path.
func (a *Action) mayEdit() bool {
	givenToWriter := a.role >= mention && a.cmd != nil && !a.cmd.reads
	return a.Kind == Edit || (a.Kind == Read && givenToWriter)
}

// floor is the verdict that holds whatever allows the action.
func (s *Subject) floor(a *Action) Opinion {
	switch {
	case s.Autonomy == autonomy.ReadOnly && a.role == direct && !a.Reads():
		return Opinion{Deny, SourceReadOnly, "the session may only read"}
	case a.Opaque && !s.contains(a):
		return Opinion{Ask, SourceOpaque, a.doubt}
	case a.mayEdit() && s.guards(a) && !s.configuresOwnGit(a):
		return Opinion{Ask, SourceGuarded, s.Shorten(a.Path) + " grants rights or runs code"}
	case a.role != direct && s.hides(a):
		return s.secret(a)
	}
	return Opinion{}
}

func (s *Subject) secret(a *Action) Opinion {
	return Opinion{Ask, SourceSecret, s.Shorten(a.Path) + " may hold secrets"}
}

// fallback is the verdict for an action that nobody spoke for.
func (s *Subject) fallback(a *Action) Opinion {
	said := Opinion{Verdict: Ask, Source: "autonomy " + string(s.Autonomy.OrSafe())}
	switch {
	case s.hides(a):
		return s.secret(a)
	case s.trustsSandbox() && !a.Reads():
		return s.containedFallback(a, said)
	case a.Path != "" && !within(s.Tree, a.Path) && !s.trustsSandbox():
		said.Reason = s.Shorten(a.Path) + " is outside the session's tree"
	case a.Kind == Execute && a.Reads():
		return Opinion{Verdict: Allow, Source: SourceRead}
	case a.Kind == Other && a.Reads():
		return Opinion{Verdict: Allow, Source: SourceBookkeeping}
	case a.Kind == Execute && a.cmd.elevated:
		said.Reason = "it runs as another user"
	case a.Kind == Read, a.Kind == Edit && s.Autonomy.Exceeds(autonomy.Safe), s.Autonomy == autonomy.Autonomous:
		said.Verdict = Allow
	case a.Kind == Execute && len(a.cmd.env) > 0:
		name, _, _ := strings.Cut(a.cmd.env[0], "=")
		said.Reason = name + " may change what runs"
	}
	return said
}
