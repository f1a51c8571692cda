package policy

import (
	"cmp"
	"slices"
	"strings"
)

// The autonomy levels. An empty level is Safe.
const (
	ReadOnly   = "read-only"
	Safe       = "safe"
	Edits      = "edits"
	Autonomous = "autonomous"
)

// Levels lists the autonomy levels, from the strictest.
var Levels = []string{ReadOnly, Safe, Edits, Autonomous}

// Exceeds reports whether level is more permissive than limit.
func Exceeds(level, limit string) bool {
	return slices.Index(Levels, cmp.Or(level, Safe)) > slices.Index(Levels, cmp.Or(limit, Safe))
}

// The sources of verdicts that no rule or hook gave, beside "autonomy LEVEL".
const (
	SourceReadOnly    = "autonomy " + ReadOnly
	SourceRead        = "built-in read"
	SourceBookkeeping = "bookkeeping"
	SourceGuarded     = "guarded file"
	SourceSecret      = "secret file"
	SourceOpaque      = "cannot be analysed"
)

// Bookkeeping lists the tools that touch nothing but an agent's own notes, without case or punctuation.
var Bookkeeping = []string{
	"todowrite", "todoread", "writetodos", "updatetodo", "updatetodolist", "updateplan", "toolsearch",
	"taskcreate", "taskupdate", "tasklist", "taskget", "reportintent", "updatetopic", "enterplanmode", "think",
}

// plain drops case and punctuation from a tool's name, which each agent spells in its own way.
func plain(tool string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(tool))
}

// Reads reports whether the action changes nothing: a read, a built-in read command or bookkeeping.
func (a *Action) Reads() bool {
	switch a.Kind {
	case Execute:
		return !a.Opaque && a.cmd != nil && a.cmd.reads
	case Other:
		return slices.Contains(Bookkeeping, plain(a.Tool))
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
	case s.Autonomy == ReadOnly && a.role == direct && !a.Reads():
		return Opinion{Deny, SourceReadOnly, "the session may only read"}
	case a.Opaque:
		return Opinion{Ask, SourceOpaque, a.doubt}
	case a.mayEdit() && s.guards(a):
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
	said := Opinion{Verdict: Ask, Source: "autonomy " + cmp.Or(s.Autonomy, Safe)}
	switch {
	case s.hides(a):
		return s.secret(a)
	case a.Path != "" && !within(s.Tree, a.Path):
		said.Reason = s.Shorten(a.Path) + " is outside the session's tree"
	case a.Kind == Execute && a.Reads():
		return Opinion{Verdict: Allow, Source: SourceRead}
	case a.Kind == Other && a.Reads():
		return Opinion{Verdict: Allow, Source: SourceBookkeeping}
	case a.Kind == Execute && a.cmd.elevated:
		said.Reason = "it runs as another user"
	case a.Kind == Read, a.Kind == Edit && s.Autonomy == Edits, s.Autonomy == Autonomous:
		said.Verdict = Allow
	case a.Kind == Execute && len(a.cmd.env) > 0:
		name, _, _ := strings.Cut(a.cmd.env[0], "=")
		said.Reason = name + " may change what runs"
	}
	return said
}
